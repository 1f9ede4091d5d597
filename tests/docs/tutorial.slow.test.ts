import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { checkout, install, start, troupe } from "../support/cli.js";
import { startServer } from "../support/server.js";
import { write } from "../support/teams.js";
import { freePort } from "../support/valkey.js";

const page = readFileSync(join(checkout, "docs/tutorial.md"), "utf8");
const blocks = [...page.matchAll(/^```(?:sh|ts title="(.*?)")\n(.*?)^```/gms)].map(([, file, code]) => ({
  file,
  code,
}));

/** As `npm install` leaves the project, but from this checkout's packages. */
function installTools() {
  install();
  mkdirSync("node_modules/.bin");
  symlinkSync(join(checkout, "dist/cli/main.js"), "node_modules/.bin/troupe");
  for (const name of ["tsx", "tsc"])
    symlinkSync(join(checkout, "node_modules/.bin", name), `node_modules/.bin/${name}`);
}

test("the tutorial's files and commands, in order, do what it says", { timeout: 180_000 }, async () => {
  const model = await startServer(({ body, prompt }) => {
    if (body.response_format) return JSON.stringify({ part: "chain", euros: 35 });
    const result = body.messages.find(({ role }) => role === "tool")?.content;
    if (!body.tools || result) return `It costs ${result ?? "a lot"}.`;
    return JSON.stringify({ name: "get_price", arguments: { part: /chain|brakes|tyre/.exec(prompt)[0] } });
  });
  installTools();
  expect((await troupe(["init"])).code).toBe(0);
  write("config2.yaml", JSON.stringify(model.config({ input_price: 1, output_price: 1 })));
  const port = await freePort();

  /** Writes the files up to the next block of commands, and starts that. */
  function next(input) {
    while (blocks[0].file) write(blocks[0].file, blocks.shift().code);
    const script = blocks
      .shift()
      .code.replace(/^npx (troupe .*)\n$/m, "exec $1")
      .replace("npx ", "")
      .replace(/serve .*/, `$& --port ${port}`)
      .replace(":4141", `:${port}`);
    return start("sh", ["-ec", script], {
      input,
      env: { PATH: `${process.cwd()}/node_modules/.bin:${process.env.PATH}` },
    });
  }
  const prints = (text) => ({ code: 0, stdout: expect.stringContaining(text) });
  const card = JSON.stringify({ part: "chain", euros: 35 });
  const shows = (running, text) =>
    vi.waitFor(() => expect(running.seen.stdout + running.seen.stderr).toContain(text), 30_000);

  expect(await start("npm", ["start", "--silent"], { input: "" })).toMatchObject(prints("a lot"));
  expect(await next("")).toMatchObject(prints("a lot"));
  expect(await next("")).toMatchObject(prints("35 euros"));
  expect(await next("")).toMatchObject(prints(card));
  expect(await next("yes\n")).toMatchObject(prints(card));

  const waiting = next();
  await shows(waiting, "Shall we do it?");
  waiting.child.kill("SIGKILL");
  await waiting;
  const paid = model.requests.length;
  expect(await next("yes\n")).toMatchObject(prints(card));
  expect(model.requests.slice(paid).map(({ prompt }) => prompt)).toEqual([
    expect.stringMatching(/42 euros.*job card/s),
  ]);

  expect(await next("")).toMatchObject(prints("pass 3\n"));

  await shows(next(), "http://");
  expect(await next("")).toMatchObject(prints("Shall we do it?"));
  expect(JSON.parse((await next("")).stdout).choices[0].message.content).toContain(card);
  expect(blocks).toEqual([]);
});
