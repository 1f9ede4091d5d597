import { spawnSync } from "node:child_process";
import { readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, describe, expect, test, vi } from "vitest";
import { parse } from "yaml";
import { checkout, start, troupe, tsx } from "../support/cli.js";
import { blocksIn } from "../support/doc-blocks.js";
import { serve, startServer } from "../support/server.js";
import { write } from "../support/teams.js";

const read = (path) => readFileSync(join(checkout, path), "utf8");
const codeIn = (language, page = "docs/cluster.md") => blocksIn(language, [page]).map(({ code }) => code);
const wordsOf = (line) =>
  line
    .replace(/ #.*/, "")
    .match(/"[^"]*"|[^\s\\]+/g)
    .map((word) => word.replaceAll('"', "").replace("$VALKEY_DATA", ".").replace(/^\$.*/, "secret"));
const until = (running, stream, text) =>
  vi.waitFor(() => expect(running.seen[stream]).toContain(text), { timeout: 30_000 });

/** Runs a documented command, on loopback and a free port. */
async function startValkey([program, ...args]) {
  const { url, close } = await serve();
  close();
  const { port } = new URL(url);
  await until(start(program, [...args, "--bind", "127.0.0.1", "--port", port]), "stdout", "Ready to accept");
  vi.stubEnv("TROUPE_REDIS", `redis://${args.includes("--requirepass") ? ":secret@" : ""}127.0.0.1:${port}`);
}

async function startWorker(args) {
  const worker = troupe(args);
  await until(worker, "stderr", "Serving");
  expect(worker.seen.stderr).not.toContain("warning");
}

describe.skipIf(!process.env.TROUPE_REQUIRE_VALKEY && spawnSync("valkey-server", ["-v"]).error)(
  "docs/cluster.md",
  () => {
    const [quickStart, production] = codeIn("sh");

    beforeEach(async () => {
      write("config2.yaml", JSON.stringify((await startServer(() => "a reply")).config()));
      symlinkSync(join(checkout, "examples"), "examples", "junction");
    });

    test("its quick start takes a run to its end", async () => {
      const lines = quickStart.split("\n");
      const [worker, submit, answer, runs] = lines
        .filter((line) => line.startsWith("npx troupe"))
        .map((line) => wordsOf(line).slice(2));
      await startValkey(wordsOf(lines[0]));
      await startWorker(worker);
      expect(await troupe(submit)).toMatchObject({ code: 3, stderr: expect.stringContaining("Cleo is asked") });
      expect(await troupe(answer)).toMatchObject({ code: 0 });
      expect((await troupe(runs)).stdout).toMatch(/sum .*done/);
      expect(readFileSync("workspace/sum/solution.py", "utf8")).toContain("a reply");
    });

    test("its program runs on the Valkey that it recommends", async () => {
      await startValkey(wordsOf(production));
      expect(await tsx([write("poems.mts", codeIn("ts")[0])])).toMatchObject({
        code: 0,
        stdout: "A poem about the tide\na reply\ndone Yes\n",
        stderr: "",
      });
    });

    test("so does the program of docs/threads.md", async () => {
      await startValkey(wordsOf(production));
      const program = codeIn("ts", "docs/threads.md").find((code) => code.includes("troupe/cluster"));
      expect(await tsx([write("chat.mts", program)])).toMatchObject({ code: 0, stdout: "a reply\n", stderr: "" });
    });

    test("the commands of its compose file work together", async () => {
      const { valkey, worker } = parse(read("examples/cluster/compose.yaml")).services;
      await startValkey(valkey.command.map((word) => word.replace(/^\$.*/, "secret")));
      await startWorker(worker.command);
      const { stdout } = await troupe(["submit", "Sum a list", "--wait", "--json"]);
      expect(JSON.parse(stdout)).toMatchObject({ reason: "waiting", usage: { calls: 2 } });
    });
  },
);
