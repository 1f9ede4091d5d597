// Serves calls on threads for its parent process, and logs every model call and refund to calls.log.
import { appendFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Action, Role, Team, Threads, tool } from "troupe";
import { postgresStore, sqliteStore } from "troupe/stores";
import { scriptedModel, toolCall } from "troupe/testing";
import { z } from "zod";

const [location] = process.argv.slice(2);
const store = (location.startsWith("postgres") ? postgresStore : sqliteStore)(location, { lockTimeout: 3 });
const log = (...words) => appendFileSync("calls.log", `${JSON.stringify([...words, process.pid])}\n`);

const { config } = scriptedModel(async ({ messages, signal }) => {
  const { content, toolCalls } = messages.at(-1);
  const text = toolCalls ? JSON.parse(toolCalls[0].arguments).text : content.split("User:\n").at(-1).split("\n")[0];
  log("asked", toolCalls ? `after ${text}` : text);
  await sleep(text.startsWith("forever") ? 60_000 : text.startsWith("slow") ? 60 : 2, undefined, { signal });
  return !toolCalls && text.startsWith("refund") ? toolCall("refund", { text }) : `re ${text}`;
});
const refund = tool({
  name: "refund",
  description: "Refunds.",
  input: z.object({ text: z.string() }),
  approval: true,
  run: ({ text }) => log("ran", text),
});
const reply = new Action({ name: "Reply", instruction: "Reply.", tools: [refund] });
const threads = new Threads(() => new Team({ config }).hire(new Role({ name: "Bot", actions: [reply] })), { store });

// Each step that is in the journal. A kill may keep one from being logged, and never logs one that is not there.
const run = store.run;
store.run = (name) => {
  const handle = run(name);
  const append = handle.append.bind(handle);
  handle.append = async (record) => {
    await append(record);
    const { kind, value } = JSON.parse(record);
    const [call] = value?.toolCalls ?? [];
    if (kind === "call")
      log(
        "recorded",
        call ? JSON.parse(call.arguments).text : value.text.replace(/^re (?=refund)/, "after ").replace(/^re /, ""),
      );
    if (kind === "message") log("taken", value.message.content);
    if (kind === "tool") log("toolRecorded", name);
  };
  return handle;
};

process.on("message", async ({ number, method, args }) => {
  const outcome = await threads[method](...args).then(
    (result) => ({ result }),
    ({ code, message }) => ({ error: { code, message } }),
  );
  process.send({ number, ...outcome });
});
await threads.list();
await threads.send(`warm-up ${process.pid}`, "warm-up");
process.send("ready");
