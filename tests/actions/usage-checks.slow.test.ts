import { once } from "node:events";
import { createServer } from "node:http";
import { describe, expect, onTestFinished, test } from "vitest";
import { hasBrowser } from "../support/browser.js";
import { hasSandbox } from "../support/sandbox.js";
import { runTrialOn } from "../support/trial.js";

/** A server outside the sandbox, which notes what it is asked. */
async function neighbour() {
  const asked = [];
  const server = createServer((request, response) => response.end(String(asked.push(request.url))));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close());
  return { port: server.address().port, asked };
}

describe.runIf(hasSandbox)("a library", () => {
  test("is imported with no model call, and one that cannot be fails", async () => {
    const add = "def add(a, b):\n    return a + b\n";
    const sound = await runTrialOn({
      "calc.py": add,
      "app.js": "export const one = 1;",
      "package.json": '{"type":"module"}',
    });
    expect(sound).toMatchObject({ verdicts: ["command passed"], calls: [], start: undefined });
    const demo = await runTrialOn({ "calc.py": `${add}if __name__ == "__main__":\n    print(add(1, 2))` });
    expect(demo).toMatchObject({ verdicts: ["command passed"], calls: [] });
    const { evidence } = await runTrialOn({
      "src/calc/__init__.py": "from .sums import plus",
      "src/calc/sums.py": add,
    });
    expect(evidence[0]).toMatchObject({
      status: "failed",
      summary: expect.stringContaining("cannot import name 'plus'"),
    });
  });

  test("a package that is listed and not installed is unverified, and one that is not listed fails", async () => {
    const files = { "calc.py": "import absent_package" };
    expect((await runTrialOn(files)).verdicts).toEqual(["command failed"]);
    const { evidence } = await runTrialOn({ ...files, "requirements.txt": "absent-package==1.0\r\n" });
    expect(evidence).toMatchObject([{ status: "unverified", summary: expect.stringContaining("is not installed") }]);
  });
});

describe.runIf(hasSandbox)("a command", () => {
  const main = `import argparse
from count import top_words
if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("file")
    parser.add_argument("--top", type=int, default=3)
    args = parser.parse_args()
    print(top_words(open(args.file).read(), args.top))`;
  const sound = { "main.py": main, "count.py": "def top_words(text, top):\n    return text.split()[:top]" };
  const disagreeing = "def top_words(text):\n    return text.split()";
  const lines = (...commands) => ({ commands, input: "", files: [{ path: "a b.txt", text: "x y z" }] });
  const answer = lines('python main.py "a b.txt" --top 2');

  test("whose two files disagree crashes on valid arguments, and the sound one passes", async () => {
    const { evidence, calls, start } = await runTrialOn({ ...sound, "count.py": disagreeing }, { answer });
    expect([calls.length, start]).toEqual([1, "python3 main.py"]);
    expect(evidence).toMatchObject([
      { status: "failed", command: "python3 main.py 'a b.txt' --top 2", output: expect.stringContaining("TypeError") },
    ]);
    expect((await runTrialOn(sound, { answer })).verdicts).toEqual(["command passed"]);
  });

  test("a bug that the program catches and prints is still a crash", async () => {
    const catching =
      "import sys, count\nif __name__ == '__main__':\n    try: count.top_words(sys.argv[1], 2)\n    except Exception as e: print('Error:', e)";
    expect((await runTrialOn({ "main.py": catching, "count.py": disagreeing }, { answer })).verdicts).toEqual([
      "command failed",
    ]);
  });

  test.each([
    ["arguments that it refuses", lines("python3 main.py --most 2"), "refused"],
    ["a file that the model did not give", lines("python3 main.py other.txt"), "may be invalid"],
    ["lines that do not start it", lines("echo fine", "python3 main.py --help"), "no usable arguments"],
    ["no usable answer", "I cannot.", "no usable arguments"],
  ])("is unverified after %s", async (_, answer, why) => {
    expect((await runTrialOn(sound, { answer })).evidence).toMatchObject([
      { status: "unverified", summary: expect.stringContaining(why) },
    ]);
  });

  test("a model's line gives arguments and input, and nothing in it is run", async () => {
    const answer = lines("echo 'x y' | python3 main.py $(touch) 'it'\\''s' ; touch made", "main --top 1 < in.txt");
    const { trial } = await runTrialOn(sound, { answer, planOnly: true });
    expect(trial.programs[0].runs).toEqual([
      { args: ["$(touch)", "it's"], input: "x y\n" },
      { args: ["--top", "1"], input: "", inputFile: "in.txt" },
    ]);
  });

  test("one that talks is given its input, and one that needs a terminal is unverified", async () => {
    const answer = { commands: ["python3 game.py"], input: "4\n5", files: [] };
    const { evidence } = await runTrialOn(
      { "game.py": "while True:\n    print(int(input('Guess: ')) > 4)" },
      { answer },
    );
    expect(evidence).toMatchObject([{ status: "passed", summary: expect.stringContaining("asked for more") }]);
    const screen = await runTrialOn({
      "game.py": "import curses\nif __name__ == '__main__':\n    curses.wrapper(print)",
    });
    expect(screen).toMatchObject({
      calls: [],
      evidence: [{ status: "unverified", summary: expect.stringContaining("terminal") }],
    });
  });

  test("those past the limit are named, and leave the result unverified", async () => {
    const script = 'import sys\nif __name__ == "__main__":\n    print(sys.argv[1:])\n';
    const { evidence } = await runTrialOn({ "a.py": script, "b.py": script, "c.py": script });
    expect(evidence.at(-1)).toMatchObject({
      status: "unverified",
      summary: expect.stringMatching(/yourself: .*c\.py$/),
    });
  });

  test("in an existing project, it is run only if the change reaches it, and an old crash is not the change's", async () => {
    const apart = await runTrialOn({ "other.py": "ONE = 1" }, { base: sound, planOnly: true });
    expect(apart).toMatchObject({ trial: { programs: [], modules: ["other.py"] }, calls: [] });
    expect((await runTrialOn({ "count.py": disagreeing }, { base: sound, answer })).verdicts).toEqual([
      "command failed",
    ]);
    const old = await runTrialOn({ "main.py": `\n\n${main}` }, { base: { ...sound, "count.py": disagreeing }, answer });
    expect(old.evidence).toMatchObject([
      { status: "unverified", summary: expect.stringContaining("without the change") },
    ]);
  });
});

describe.runIf(hasSandbox)("a server", () => {
  const app = `import { createServer } from "node:http";
const notes: string[] = [];
export const app = createServer((request, response) => {
  if (request.method === "POST") notes.push("note");
  response.writeHead(request.url === "/notes" ? 200 : 404).end(JSON.stringify(notes));
});
`;
  const sound = {
    "package.json": '{"type":"module"}',
    "tsconfig.json": '{"compilerOptions":{"strict":true,"module":"nodenext","types":["node"],"skipLibCheck":true}}',
    "app.ts": app,
    "server.ts": 'import { app } from "./app.js";\napp.listen(Number(process.env.PORT ?? 3000));\n',
  };
  const answer = { requests: ['POST /notes {"text": "a"}', "GET http://localhost:8080/notes"] };
  const options = { answer, typescript: true };

  test("is started by the file that listens, answers, and has no type error", async () => {
    const { evidence, verdicts, start } = await runTrialOn(sound, options);
    expect([start, verdicts]).toEqual(["node --import jiti/register server.ts", ["server passed", "types passed"]]);
    expect(evidence[0].summary).toContain("(200, 200, 404)");
  });

  test("that throws at start and has a type error fails both checks", async () => {
    const { evidence } = await runTrialOn(
      { ...sound, "app.ts": `${app}const size: number = "big";\nnotes[0].trim();` },
      options,
    );
    expect(evidence).toMatchObject([
      { check: "server", status: "failed", summary: expect.stringMatching(/ended with 1 as it started: TypeError/) },
      { check: "types", status: "failed", output: expect.stringMatching(/^app\.ts.*TS2322/) },
    ]);
  });

  test("with two listeners fails, and with no tsc its types are unverified", async () => {
    const files = {
      "package.json": '{"type":"module","scripts":{"start":"node server.js"}}',
      "app.js":
        'import { createServer } from "node:http";\nexport const make = () => createServer();\nmake().listen(3000);',
      "server.js": 'import { make } from "./app.js";\nmake().listen(process.env.PORT ?? 3000);',
      "note.ts": "export type Note = string;",
    };
    const { evidence, start } = await runTrialOn(files, { answer });
    expect(start).toBe("npm start");
    expect(evidence[0]).toMatchObject({ status: "failed", summary: expect.stringContaining("EADDRINUSE") });
    expect(evidence.at(-1)).toMatchObject({
      check: "types",
      status: "unverified",
      summary: expect.stringContaining("no tsc"),
    });
  });

  const answering = (status, port = 0) =>
    `const server = require("node:http").createServer((_, response) => response.writeHead(${status}).end()).listen(process.env.PORT ?? ${port}, "127.0.0.1");\n`;

  test.each([
    [500, "server failed"],
    [404, "server unverified"],
  ])("that answers %d to everything is %s", async (status, verdict) => {
    expect((await runTrialOn({ "main.cjs": answering(status) }, { answer })).verdicts).toEqual([verdict]);
  });

  test("whose port another program has is moved, and that program gets no request", async () => {
    const { port, asked } = await neighbour();
    const { verdicts } = await runTrialOn(
      { "main.cjs": answering(200, port) },
      { answer, sandbox: { allow_network: true } },
    );
    expect([verdicts, asked]).toEqual([["server passed"], []]);
  });

  test("in an existing project, only new type errors count", async () => {
    const wrong = (name) => `export const ${name}: number = "";\n`;
    const base = { "tsconfig.json": "{}", "package.json": sound["package.json"], "a.ts": wrong("a") };
    const moved = await runTrialOn({ "a.ts": `export const b = 1;\n${wrong("a")}` }, { base, typescript: true });
    expect(moved.evidence.at(-1)).toMatchObject({ status: "passed", summary: expect.stringContaining("no new error") });
    const more = await runTrialOn({ "a.ts": wrong("a") + wrong("b") }, { base, typescript: true });
    expect(more.evidence.at(-1)).toMatchObject({ status: "failed", summary: expect.stringContaining("1 new error") });
  });
});

describe.runIf(hasSandbox && hasBrowser)("a page", () => {
  const html = (script) => `<!doctype html><div id="board"></div><button id="new">New game</button>${script}`;
  const game = "export const slide = (row) => row.filter(Boolean);";
  const ui = `import { slide } from "./game.js";
const board = document.getElementById("board");
board.textContent = "2 0 2";
addEventListener("keydown", ({ key }) => { if (key === "ArrowLeft") board.textContent = slide([2, 0, 2]).join(" "); });
document.getElementById("new").onclick = () => confirm("Sure?");`;
  const sound = { "index.html": html('<script type="module" src="ui.js"></script>'), "ui.js": ui, "game.js": game };
  const answer = { keys: ["left", "ArrowUp"], clicks: ["#new"] };
  const outcome = async (files) => (await runTrialOn(files, { answer })).evidence;

  test("2048 loads, and takes keys and clicks", async () => {
    const { evidence, start, calls } = await runTrialOn(sound, { answer });
    expect(evidence).toMatchObject([
      { check: "page", status: "passed", summary: expect.stringContaining("4 keys and 1 click") },
    ]);
    expect([start, calls.length]).toEqual([expect.stringMatching(/http\.server.*index\.html$/), 1]);
  });

  test("2048 fails if the page never loads the file that was tested", async () => {
    const files = {
      "index.html": html('<!-- <script src="game.js"> --><script>board.textContent = 2;</script>'),
      "game.js": game,
    };
    const [page] = await outcome(files);
    expect(page).toMatchObject({ status: "failed", summary: expect.stringContaining("never loads game.js") });
  });

  test("2048 fails with a wrong element id", async () => {
    expect(await outcome({ ...sound, "ui.js": ui.replace('"board"', '"grid"') })).toMatchObject([
      { status: "failed", output: expect.stringMatching(/Uncaught TypeError.*\n.*ui\.js:3/) },
    ]);
  });

  test("a script from another host is unverified, with the remedy", async () => {
    const { port } = await neighbour();
    const files = {
      "index.html": html(`<script src="http://127.0.0.1:${port}/chart.js"></script><script>new Chart()</script>`),
    };
    expect(await outcome(files)).toMatchObject([
      { status: "unverified", summary: expect.stringContaining("--allow-network") },
    ]);
  });

  test("one that a server serves is opened too, and fails on a key, a click and a missing file", async () => {
    const files = {
      ...sound,
      "index.html": `${sound["index.html"]}<img src="tile.png">`,
      "ui.js": ui.replace('confirm("Sure?")', 'console.error("No new game")'),
      "game.js": game.replace("filter", "philter"),
      "serve.py":
        "from http.server import *\nif __name__ == '__main__':\n    ThreadingHTTPServer(('', 8000), SimpleHTTPRequestHandler).serve_forever()",
    };
    const { evidence, verdicts } = await runTrialOn(files, { answer: { ...answer, requests: ["GET /"] } });
    expect(verdicts).toEqual(["server passed", "page failed"]);
    expect(evidence[1].output).toMatch(/tile\.png: 404.*philter is not a function.*No new game/s);
  });
});
