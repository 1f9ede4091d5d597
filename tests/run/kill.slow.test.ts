import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { build } from "esbuild";
import PQueue from "p-queue";
import { beforeAll, expect, test, vi } from "vitest";
import { checkout, start } from "../support/cli.js";
import { sendJson, startServer } from "../support/server.js";

// Bundled, because it is started over a hundred times and would spend most of that finding its modules.
const script = join(mkdtempSync(join(tmpdir(), "troupe-kill-")), "killable-team.mjs");
beforeAll(async () => {
  const entryPoints = [join(checkout, "tests/support/killable-team.mjs")];
  const external = ["openai", "ollama", "undici", "node-llama-cpp", "proper-lockfile", "@pydantic/*"];
  await build({
    entryPoints,
    outdir: dirname(script),
    outExtension: { ".js": ".mjs" },
    bundle: true,
    splitting: true,
    format: "esm",
    platform: "node",
    external,
  });
  return () => rmSync(dirname(script), { recursive: true });
});

const answersInAll = 7;
const linesOf = (file) => (existsSync(file) ? readFileSync(file, "utf8").split("\n").slice(0, -1) : []);

/** One saved run, and the server that answers and counts for every process that works on it. */
async function trial(name, schedule, delayOf = () => 0) {
  const folder = resolve(name);
  const asked = [];
  const server = await startServer(async ({ url, body, number }, response) => {
    const life = Number(url.slice(1));
    asked[life]++;
    await (delayOf(life) ?? sleep(body.question === "xy"[life % 2] ? 25 : 0));
    sendJson(response, 200, `${body.question}#${number}`);
  });
  const journal = () => linesOf(join(folder, "journal.jsonl")).map((line) => JSON.parse(line));
  const recorded = () => journal().filter(({ kind }) => kind === "call" || kind === "answer").length;
  async function live(options = {}) {
    const life = asked.push(0) - 1;
    const before = recorded();
    const given = { url: `${server.url}/${life}`, folder, schedule, resume: life > 0, ...options };
    const { stdout, signal, stderr } = await start(process.execPath, [script, JSON.stringify(given)]);
    expect(stderr).toBe("");
    return {
      signal,
      result: stdout && JSON.parse(stdout),
      asked: asked[life],
      unrecordedBefore: answersInAll - before,
    };
  }
  return { folder, asked, journal, recorded, live };
}

// The chain that is slow changes with each life, so the two "same" prompts are asked in the other order.
const otherLatencies = () => undefined;

test.each(["rounds", "eager"])(
  "a kill at every line of the journal repeats no recorded call (%s)",
  async (schedule) => {
    const undisturbed = await trial("undisturbed", schedule, otherLatencies);
    const { result: expected } = await undisturbed.live();
    expect(expected).toMatchObject({ reason: "done", usage: { calls: 6 } });
    expect(expected.history.at(-2).content).toBe("built plan x>same,y>same 1 true");

    const killAt = (line) => async () => {
      const run = await trial(`killed-${line}`, schedule, otherLatencies);
      const lives = [await run.live({ killAfter: line, tear: line % 4 === 0 })];
      expect(lives[0].signal).toBe("SIGKILL");
      // Some are killed a second time, in the middle of the resume.
      if (line % 3 === 1) lives.push(await run.live({ killAfter: 1 + (line % 4) }));
      lives.push(await run.live());

      expect(lives.at(-1).result, `killed after line ${line}`).toEqual(expected);
      for (const life of lives) expect(life.asked).toBeLessThanOrEqual(life.unrecordedBefore);
      expect([lives.at(-1).asked, run.recorded()]).toEqual([lives.at(-1).unrecordedBefore, answersInAll]);
      // Each place in the code has only ever seen one answer, and no two places the same one.
      const seen = [...new Set(linesOf(`${run.folder}.seen`))].map((entry) => entry.split(" "));
      expect([seen.length, new Set(seen.map(([, serial]) => serial)).size]).toEqual([answersInAll, answersInAll]);
    };
    const lines = undisturbed.journal().length;
    await new PQueue({ concurrency: 3 }).addAll(Array.from({ length: lines }, (_, line) => killAt(line)));
  },
  120_000,
);

test("of two resumes at once, one runs and the other is refused", async () => {
  for (const name of ["first", "second", "third"]) {
    let isRefused = false;
    const run = await trial(name, "rounds", (life) => life > 0 && vi.waitUntil(() => isRefused, { timeout: 30_000 }));
    await run.live({ killAfter: 5 });
    const left = answersInAll - run.recorded();
    const resumers = [run.live(), run.live()];
    expect((await Promise.race(resumers)).result).toEqual({ error: "STORAGE_IN_USE" });
    isRefused = true;
    const both = await Promise.all(resumers);
    expect(both.map(({ result, asked }) => [result.reason, asked]).sort()).toEqual([
      [undefined, 0],
      ["done", left],
    ]);
  }
});
