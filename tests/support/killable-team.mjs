// A team in a process that kills itself at a chosen line of its journal. Its model and its person are the test.
import fs from "node:fs";
import { request } from "node:http";
import { Action, Role, registerProvider, Team } from "troupe";

const { url, folder, schedule, resume, killAfter, tear } = JSON.parse(process.argv[2]);

let linesWritten = 0;
const { writeSync } = fs;
fs.writeSync = (descriptor, line, offset, length, position) => {
  if (!String(line).includes('"crc":')) return writeSync(descriptor, line, offset, length, position);
  if (linesWritten === killAfter) {
    if (tear) writeSync(descriptor, line, offset, length >> 1, position);
    process.kill(process.pid, "SIGKILL");
  }
  const written = writeSync(descriptor, line, offset, length, position);
  if (++linesWritten === killAfter && !tear) process.kill(process.pid, "SIGKILL");
  return written;
};

const post = (question) =>
  new Promise((resolve, reject) => {
    const outgoing = request(url, { method: "POST" }, async (response) =>
      resolve(JSON.parse((await response.toArray()).join(""))),
    );
    outgoing.on("error", reject).end(JSON.stringify({ question }));
  });
registerProvider("test", {
  async complete({ messages }, call) {
    call.text(await post(messages.at(-1).content));
    return { usage: { inputTokens: 1, outputTokens: 1 } };
  },
});

/** An answer is "<question>#<serial>". Which serial each place in the code was given is noted outside the run. */
async function ask(ctx, place, question) {
  const [echo, serial] = (await ctx.ask(question)).split("#");
  fs.appendFileSync(`${folder}.seen`, `${place} ${serial}\n`);
  return echo;
}

const doing = (name, run) => Object.assign(new Action({ name }), { run });
const chains = doing("Chains", async (ctx) => {
  const chain = async (name) => `${await ask(ctx, `${name}1`, name)}>${await ask(ctx, `${name}2`, "same")}`;
  return (await Promise.all(["x", "y"].map(chain))).join();
});
const plan = doing("Plan", async (ctx) => {
  ctx.role.state.plans = (ctx.role.state.plans ?? 0) + 1;
  ctx.publish({ content: "note", send_to: "Ann", cause_by: "Note" });
  return ask(ctx, "plan", `plan ${ctx.news[0].content}`);
});
const build = doing("Build", async (ctx) => {
  const luck = ctx.random();
  const isSame = (await ask(ctx, "build", `${luck}`)) === `${luck}`;
  return `built ${ctx.history.at(-1).content} ${ctx.role.state.plans} ${isSame}`;
});

const team = new Team({
  storage: folder,
  schedule,
  config: { llm: { api_type: "test", input_price: 1, output_price: 1 } },
  human: ({ prompt }) => post(prompt),
}).hire([
  new Role({ name: "Cy", actions: [chains] }),
  new Role({ name: "Ann", watch: [], actions: [doing("Listen", () => undefined)] }),
  new Role({ name: "Bo", mode: "by_order", actions: [plan, build], watch: [chains] }),
  new Role({
    name: "Hu",
    is_human: true,
    watch: [build],
    actions: [doing("Approve", (ctx) => ask(ctx, "person", `ok? ${ctx.history.length}`))],
  }),
]);

try {
  const { reason, history, usage } = await team.run({ idea: "go", recoverPath: resume ? folder : undefined });
  const memories = team.roles.map(({ memory }) => memory.get().map(({ content }) => content));
  console.log(JSON.stringify({ reason, usage, memories, history: history.map(({ id: _, ...message }) => message) }));
} catch (error) {
  console.log(JSON.stringify({ error: error.code }));
}
