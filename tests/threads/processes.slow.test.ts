import { fork } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { checkout } from "../support/cli.js";
import { hasPostgres, usePostgres } from "../support/postgres.js";

const readLog = () =>
  existsSync("calls.log")
    ? readFileSync("calls.log", "utf8")
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line))
    : [];
const untilLogged = (kind, text) =>
  vi.waitFor(() => expect(readLog().some((line) => line[0] === kind && line[1] === text)).toBe(true), {
    timeout: 20_000,
    interval: 5,
  });

/** A process that serves threads. After a kill it is started again, and its open calls give `{ killed: true }`. */
function server(location) {
  const open = new Map();
  let [count, child, ready] = [0, undefined, undefined];
  function start() {
    child = fork(join(checkout, "tests/support/thread-process.mjs"), [location], { execArgv: [] });
    ready = once(child, "message");
    child.on("message", ({ number, ...outcome }) => open.get(number)?.(outcome));
  }
  start();
  onTestFinished(() => void child.kill("SIGKILL"));
  return {
    ready: () => ready,
    async call(method, ...args) {
      await ready;
      const number = count++;
      child.send({ number, method, args });
      return new Promise((resolve) => open.set(number, resolve));
    },
    async kill() {
      await ready;
      child.kill("SIGKILL");
      await once(child, "close");
      const lost = [...open.values()];
      open.clear();
      start();
      for (const resolve of lost) resolve({ killed: true });
    },
  };
}

const move = (...kinds) =>
  fc.record({ kind: fc.constantFrom(...kinds), at: fc.nat(1), wait: fc.nat(30), back: fc.constantFrom(0, 0, 0, 1) });
const anyMove = move("plain", "plain", "slow", "slow", "refund", "answer", "cancel", "cancel", "kill");
/** Single moves would seldom answer an approval while it is open. */
const plans = fc
  .array(
    fc.oneof(
      fc.tuple(anyMove, anyMove),
      fc.tuple(move("refund"), move("answer"), anyMove),
      fc.tuple(move("refund"), anyMove, move("answer")),
    ),
    { minLength: 4, maxLength: 6 },
  )
  .map((groups) => groups.flat());

function testProcesses(locate, numRuns) {
  test("messages wait in the order of their arrival, and a cancel or a kill frees the thread", async () => {
    const [one, two] = [server(locate()), server(locate())];
    await Promise.all([one.ready(), two.ready()]);
    const first = one.call("send", "t", "forever 1");
    await untilLogged("asked", "forever 1");
    await two.call("cancel", "t");
    expect((await first).result.reason).toBe("aborted");

    const three = server(locate());
    void three.call("send", "t", "forever 2");
    await untilLogged("asked", "forever 2");
    const waiting = [];
    for (const [index, each] of [one, two, two, one].entries()) {
      waiting.push(each.call("send", "t", `plain ${index}`));
      await sleep(150);
    }
    await three.kill();
    await Promise.all(waiting);
    const { history } = (await one.call("get", "t")).result;
    expect(history.map(({ content }) => content)).toEqual([
      "forever 1",
      "forever 2",
      ...[0, 1, 2, 3].flatMap((index) => [`plain ${index}`, `re plain ${index}`]),
    ]);
  });

  test("random sends, answers, cancels and kills from two processes", async () => {
    const servers = [server(locate()), server(locate())];
    const seen = { trials: 0, kills: 0, refunds: 0, refusals: 0, aborted: 0 };
    const property = fc.asyncProperty(plans, async (plan) => {
      await Promise.all(servers.map((each) => each.ready()));
      rmSync("calls.log", { force: true });
      const id = `thread ${seen.trials++}`;
      const [sends, answers, questions, others] = [[], [], [], []];
      let clock = 0;
      /** As a client does: after a lost connection, it calls the other server with the same key. */
      async function call(at, method, ...args) {
        const record = { at, began: clock++, tries: 0 };
        do Object.assign(record, { killed: false }, await servers[(at + record.tries++) % 2].call(method, id, ...args));
        while (record.killed);
        for (const question of record.result?.questions ?? []) questions.push(question);
        return { ...record, ended: clock++ };
      }
      for (const [index, { kind, at, wait, back }] of plan.entries()) {
        const [text, key] = [`${kind} ${index}`, { key: `key ${index}` }];
        const question = questions.at(-1 - back);
        if (kind === "kill") await servers[at].kill().then(() => seen.kills++);
        else if (kind === "cancel") others.push(call(at, "cancel"));
        else if (kind !== "answer") sends.push(call(at, "send", text, key).then((send) => ({ ...send, text, key })));
        else if (question)
          answers.push(
            call(at, "answer", question.id, "yes", key).then((answer) => ({
              ...answer,
              text: question.approval.arguments.text,
            })),
          );
        // Otherwise nearly every approval would be superseded before anyone knows of it.
        await (kind === "refund" && wait % 4 < 3 ? sends.at(-1) : sleep(wait));
      }
      const [sent, answered, cancels] = await Promise.all([sends, answers, others].map((calls) => Promise.all(calls)));
      const { history } = (await servers[0].call("get", id)).result ?? { history: [] };
      const texts = history.map(({ content }) => content);
      const log = readLog().filter(([, text]) => text !== "warm-up");
      const indexesOf = (kind, text) =>
        log.flatMap((line, index) => (line[0] === kind && line[1] === text ? index : []));

      // Every send settles once, and a reply follows its own message.
      expect([...sent, ...cancels].flatMap(({ error }) => error ?? [])).toEqual([]);
      expect(texts.filter((text) => !text.startsWith("re ")).sort()).toEqual(sent.map(({ text }) => text).sort());
      expect(texts.filter((text, index) => text.startsWith("re ") && text !== `re ${texts[index - 1]}`)).toEqual([]);
      for (const { text, result } of sent) {
        if (result.reason === "done" || result.reply)
          expect([result.reply.content, texts.includes(`re ${text}`)]).toEqual([`re ${text}`, true]);
        if (result.reason === "aborted") seen.aborted++;
      }
      // In order.
      for (const a of sent) {
        const isLater = (b) => a.ended < b.began || (a.at === b.at && a.began < b.began && a.tries + b.tries === 2);
        expect(sent.filter((b) => isLater(b) && texts.indexOf(b.text) < texts.indexOf(a.text))).toEqual([]);
      }
      // No recorded call is made again.
      for (const [index, [kind, text]] of log.entries()) {
        if (kind === "recorded") expect(indexesOf("asked", text).filter((later) => later > index)).toEqual([]);
      }
      // A refund runs only while its message is the latest, after a yes that was taken, and never once it is recorded.
      for (const [index, [kind, text]] of log.entries()) {
        if (kind !== "ran") continue;
        seen.refunds++;
        const before = log.slice(0, index);
        const taken = before.flatMap((line) => (line[0] === "taken" ? texts.indexOf(line[1]) : []));
        expect(Math.max(...taken)).toBeLessThanOrEqual(texts.indexOf(text));
        const approvals = answered.filter((answer) => answer.text === text && !answer.error);
        expect(approvals.length).toBe(1);
        expect(before.slice(indexesOf("ran", text)[0]).filter((line) => line[0] === "toolRecorded")).toEqual([]);
        const asked = sent.find((send) => send.text === text);
        expect(cancels.filter(({ began, ended }) => began > asked.ended && ended < approvals[0].began)).toEqual([]);
      }
      for (const { error } of answered.filter((answer) => answer.error)) {
        seen.refusals++;
        expect(error.message).toMatch(/^No question/);
      }
    });
    await fc.assert(property, { seed: 21, numRuns, endOnFailure: true });
    expect(Object.keys(seen).filter((name) => seen[name] === 0)).toEqual([]);
  }, 180_000);
}

describe("on SQLite", () => testProcesses(() => "threads.db", 5));

describe.runIf(hasPostgres)("on PostgreSQL", () => {
  const postgres = usePostgres();
  testProcesses(() => postgres.url, 3);
});
