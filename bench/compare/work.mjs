// What every contender shares: the payload, the clock, the checks and the stand-in model.
import assert from "node:assert/strict";
import { fork } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

export const payload = 1024;
export const textFor = (index) => `${index} `.padEnd(payload, "lorem ipsum ");
export const range = (length) => Array.from({ length }, (_, index) => index);

/** The milliseconds of each stage. The slower chain is the critical path. */
export const chains = { a: [20, 200, 20, 200, 20], b: [200, 20, 200, 20, 200] };
export const criticalPath = chains.b.reduce((sum, wait) => sum + wait);

export function assertTexts(texts, count) {
  assert.equal(texts.length, count, "The number of messages is wrong.");
  for (const index of range(count)) assert.equal(texts[index], textFor(index));
}

/** In bytes. On Linux, `maxRSS` would start from the peak of the parent process. */
function peakMemory() {
  const status = existsSync("/proc/self/status") ? readFileSync("/proc/self/status", "utf8") : "";
  return Number(/VmHWM:\s*(\d+)/.exec(status)?.[1] ?? process.resourceUsage().maxRSS) * 1024;
}

/** Gives the way to stop the profiler and save what it saw. */
async function startProfile(file) {
  const { Session } = await import("node:inspector/promises");
  const session = new Session();
  session.connect();
  await session.post("Profiler.enable");
  await session.post("Profiler.setSamplingInterval", { interval: 250 });
  await session.post("Profiler.start");
  return async () => writeFileSync(file, JSON.stringify((await session.post("Profiler.stop")).profile));
}

/** The result of the work, and its figures: `cpu` and `wall` in milliseconds, `rss` in bytes. */
export async function measure(work) {
  const saveProfile = process.env.PROFILE_TO && (await startProfile(process.env.PROFILE_TO));
  const [before, start] = [process.cpuUsage(), performance.now()];
  const result = await work();
  const wall = performance.now() - start;
  const { user, system } = process.cpuUsage(before);
  if (saveProfile) await saveProfile();
  return [result, { cpu: (user + system) / 1000, wall, rss: peakMemory() }];
}

/** Call it last, after the checks. Some contenders leave timers behind, so it also ends the process. */
export function report(figures) {
  process.stdout.write(`${JSON.stringify(figures)}\n`, () => process.exit(0));
}

export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), "troupe-bench-"));
  process.once("exit", () => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export function bytesIn(folder) {
  const sizes = readdirSync(folder, { recursive: true }).map((name) => statSync(join(folder, name)));
  return sizes.reduce((sum, stats) => sum + (stats.isFile() ? stats.size : 0), 0);
}

/** Starts the stand-in model, which ends with this process. `seen()` tells what it received since the last time. */
export async function startModel() {
  const child = fork(new URL("./model.mjs", import.meta.url), { execArgv: [] });
  const [port] = await once(child, "message");
  const seen = async () => {
    child.send("seen");
    return (await once(child, "message"))[0];
  };
  return { baseURL: `http://127.0.0.1:${port}/v1`, apiKey: "stand-in-key", model: "gpt-4o-mini", seen };
}

/** 200 calls, one after another. `askAll(prompts)` gives the replies. */
export async function benchCalls(model, askAll) {
  const prompts = range(200).map((index) => `Write text ${index}`);
  await askAll(prompts.slice(0, 1));
  await model.seen();
  const [replies, figures] = await measure(() => askAll(prompts));
  assertTexts(replies, prompts.length);
  const { calls } = await model.seen();
  assert.equal(calls, prompts.length);
  report(figures);
}

export const lookup = { name: "lookup", description: "Gives the text with this index." };

/** The model calls `lookup` 200 times, and then answers. `ask(prompt)` gives that answer. */
export async function benchToolLoop(model, ask) {
  await ask("Look up 1");
  await model.seen();
  const [answer, figures] = await measure(() => ask("Look up 200"));
  assert.equal(answer, "Found 200");
  const { calls } = await model.seen();
  assert.equal(calls, 201);
  report(figures);
}

/** `prepare(stage)` gives the work. It must pass each chain's stages, in order, to `stage(chain, index)`. */
export async function benchChains(prepare) {
  let [scale, done] = [0, { a: [], b: [] }];
  const stage = async (chain, index) => {
    assert.equal(done[chain].length, index, "A stage ran out of turn.");
    await new Promise((resolve) => setTimeout(resolve, chains[chain][index] * scale));
    done[chain].push(index);
  };
  await (await prepare(stage))();
  [scale, done] = [1, { a: [], b: [] }];
  const [, figures] = await measure(await prepare(stage));
  assert.deepEqual(done, { a: range(5), b: range(5) });
  report({ ...figures, paths: figures.wall / criticalPath });
}

/**
 * Work of some size that ends with that many texts, in memory or, with the argument "durable", in a folder.
 * `prepare(size, folder)` gives `run()` and `readBack()`, which opens the folder again. Both give the texts.
 */
export async function benchTexts(defaultSize, prepare) {
  const [mode = "memory", size = defaultSize] = process.argv.slice(2);
  assert.match(`${mode} ${size}`, /^(memory|durable) [1-9]\d*$/, "The arguments are: memory or durable, and a size.");
  const newFolder = () => (mode === "durable" ? scratchFolder() : undefined);
  await (await prepare(2, newFolder())).run();
  const [count, folder] = [Number(size), newFolder()];
  const { run, readBack, close } = await prepare(count, folder);
  const [texts, figures] = await measure(run);
  assertTexts(texts, count);
  await close?.();
  const disk = folder && bytesIn(folder) / (count * payload);
  if (folder) assertTexts(await readBack(), count);
  report({ ...figures, cpuEach: figures.cpu / count, disk });
}

/**
 * A saved list of 1,000 items, of which each step marks the next as done. `prepare(items, steps, folder)` gives `run()`
 * and `readBack()`, which opens the folder again. Both give the list.
 */
export async function benchLargeState(prepare) {
  const steps = Number(process.argv[2] ?? 500);
  const listWith = (done) => range(1000).map((id) => ({ id, text: textFor(id).slice(0, 200), done: id < done }));
  await (await prepare(listWith(0).slice(0, 2), 2, scratchFolder())).run();
  const folder = scratchFolder();
  const { run, readBack, close } = await prepare(listWith(0), steps, folder);
  const [items, figures] = await measure(run);
  assert.deepEqual(items, listWith(steps));
  await close?.();
  const bytes = bytesIn(folder);
  assert.deepEqual(await readBack(), listWith(steps));
  report({ ...figures, cpuEach: figures.cpu / steps, bytes });
}

/**
 * Troupe fills between half and all of 6,000 tokens of this context, since it drops history in large steps. The peers
 * fill their limit, and count tokens differently, so each has the limit that sends as many bytes. They are given only
 * the newest messages to trim, which saves them time.
 */
export const windowLimits = { contextLength: 8000, langgraphTokens: 4500, mastraTokens: 3000, peerMessages: 40 };

/** One conversation that far outgrows the window. `converse(prompts)` sends each in turn, and gives the replies. */
export async function benchWindow(model, converse) {
  const prompts = range(Number(process.argv[2] ?? 1000)).map((index) => `Write text ${index}`);
  await converse(prompts.slice(0, 2));
  await model.seen();
  const [replies, figures] = await measure(() => converse(prompts));
  assertTexts(replies, prompts.length);
  const { calls, promptBytes } = await model.seen();
  assert.equal(calls, prompts.length);
  const bytes = promptBytes / calls;
  assert.ok(bytes > 15_000 && bytes < 20_000, `The mean prompt has ${bytes} bytes, which is not what the others send.`);
  report({ ...figures, cpuEach: figures.cpu / calls, bytes });
}
