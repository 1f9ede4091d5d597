// The workloads of one long thread, and of many idle ones.
import assert from "node:assert/strict";
import { existsSync, readdirSync } from "node:fs";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { measure, range, report, scratchFolder, textFor } from "./work.mjs";

export const promptFor = (index) => `Write text ${index}`;
/** What a stand-in model in the same process answers to the newest text of its prompt. */
export const replyTo = (text) => textFor(Number(/(\d+)\D*$/.exec(text)?.[1] ?? 0));
/** How many of the newest messages the peers give their model. That is as many bytes as Troupe's window holds on average. */
export const peerWindow = 32;

/** Each figure is the mean over so many sends, which includes several of Troupe's summaries. */
const timedSends = 50;

/**
 * A thread of 10,000 messages, of which half are the user's and half replies of 1 KB. `open(folder)` gives
 * `send(thread, text)`, which gives the reply, and `readBack(thread)`, which gives all the texts. With `fill(thread, texts)`,
 * the messages before the timed ones are saved at once instead of being sent.
 */
export async function benchThread(open) {
  const sends = Number(process.argv[2] ?? 10_000) / 2;
  const { send, fill, readBack } = await open(scratchFolder());
  const textsOf = (count) => range(count).flatMap((index) => [promptFor(index), textFor(index)]);
  async function converse(thread, from, to) {
    for (let index = from; index < to; index++) assert.equal(await send(thread, promptFor(index)), textFor(index));
  }
  /** The CPU for each of the sends around this one. */
  async function cpuAround(thread, middle) {
    const [from, to] = [middle - timedSends / 2, middle + timedSends / 2];
    await (fill ? fill(thread, textsOf(from)) : converse(thread, 0, from));
    const [, { cpu }] = await measure(() => converse(thread, from, to));
    if (readBack) assert.deepEqual(await readBack(thread), textsOf(to));
    return cpu / timedSends;
  }
  // Long enough for V8 to compile all of them. One that has no `fill` would otherwise be the only one that is warm.
  for (const thread of range(5)) await converse(`warm-up ${thread}`, 0, 200);
  const late = await cpuAround("long", sends);
  // Afterwards, or the 100th message would pay for compiling the code that the 10,000th uses.
  const early = await cpuAround("short", 50);
  report({ cpuEach: late, growth: late / early });
}

/** What 10,000 threads of one exchange each still hold once they are idle. `open(folder)` gives `send(thread, text)`. */
export async function benchIdleThreads(open) {
  const count = Number(process.argv[2] ?? 10_000);
  const send = await open(scratchFolder());
  setFlagsFromString("--expose-gc");
  const collectGarbage = runInNewContext("gc");
  async function heldAfter(prefix, threads) {
    // Many at once, so that they share their waits for the disk.
    for (let first = 0; first < threads; first += 50) {
      const ids = range(Math.min(50, threads - first)).map((index) => `${prefix} ${first + index}`);
      for (const reply of await Promise.all(ids.map((id) => send(id, promptFor(0))))) assert.equal(reply, textFor(0));
    }
    // Twice, since what a native object holds is freed only after its finalizer has run.
    for (const wait of [300, 50]) {
      await new Promise((resolve) => setTimeout(resolve, wait));
      collectGarbage();
    }
    const { heapUsed, external } = process.memoryUsage();
    return { bytes: heapUsed + external, files: existsSync("/dev/fd") ? readdirSync("/dev/fd").length : 0 };
  }
  const before = await heldAfter("warm-up", 500);
  const after = await heldAfter("idle", count);
  report({ bytes: Math.max(after.bytes - before.bytes, 0), files: after.files - before.files });
}
