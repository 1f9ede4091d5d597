// The embedded provider against node-llama-cpp driven directly, on the same prompts, in turns.
//   npm run bench:embedded -- [MODEL] [THREADS] [ROUNDS]
// docs/embedded-model.md holds the figures.
import { getLlama, LlamaChatSession } from "node-llama-cpp";
import { Action, type ActionContext, Role } from "../src/index.js";
import { resolveSource } from "../src/llm/providers/embedded/source.js";

const [model = "granite", ...counts] = process.argv.slice(2);
const [threads = 1, rounds = 3] = counts.map(Number);
const maxTokens = 32;
const passage =
  "The keeper climbed the stairs at dusk, trimmed the wick, wound the clockwork and wrote the weather in the log. ";

// As in a role's work: one system prompt, and a new request each time.
const system = passage.repeat(3);
const promptFor = (round: number): string => `${round}. ${passage.repeat(3)}Tell a long story about this lighthouse.`;

type Arm = (prompt: string, onText: () => void) => Promise<string>;

class Write extends Action {
  constructor(readonly prompt: string) {
    super();
  }

  override run(ctx: ActionContext): Promise<string> {
    return ctx.ask(this.prompt, { system, partial: true });
  }
}

const viaTroupe: Arm = async (prompt, onText) => {
  const reply = await new Role({ name: "Writer", actions: [new Write(prompt)] }).run("go", {
    config: { llm: { api_type: "embedded", model, threads, max_token: maxTokens } },
    onEvent: (event) => event.type === "token" && onText(),
  });
  return reply?.content ?? "";
};

async function directly(): Promise<Arm> {
  const llama = await getLlama({ build: "never", maxThreads: 0 });
  const weights = await llama.loadModel({ modelPath: resolveSource(model).path });
  const contextSequence = (await weights.createContext({ contextSize: 8192, threads })).getSequence();
  const session = new LlamaChatSession({ contextSequence });
  return (prompt, onText) => {
    session.setChatHistory([{ type: "system", text: system }]);
    return session.prompt(prompt, { maxTokens, repeatPenalty: false, onTextChunk: onText });
  };
}

function clocks(): { wall: number; cpu: number } {
  const { user, system } = process.cpuUsage();
  return { wall: performance.now() / 1000, cpu: (user + system) / 1e6 };
}

async function measure(arm: Arm, round: number): Promise<{ text: string; seconds: Record<string, number> }> {
  const start = clocks();
  let first: typeof start | undefined;
  const text = await arm(promptFor(round), () => {
    first ??= clocks();
  });
  const end = clocks();
  const { cpu } = first ?? end;
  const seconds = {
    "reading, CPU": cpu - start.cpu,
    "writing, CPU": end.cpu - cpu,
    "all, CPU": end.cpu - start.cpu,
    "all, wall": end.wall - start.wall,
  };
  return { text, seconds };
}

// The first calls load the model, make a context and read the system prompt. They are not timed.
await viaTroupe("Say yes.", () => {});
const arms = { troupe: viaTroupe, direct: await directly() };
await arms.direct("Say yes.", () => {});

const totals: Record<string, Record<keyof typeof arms, number>> = {};
let sameReplies = 0;
for (let round = 1; round <= rounds; round++) {
  const replies = new Set<string>();
  for (const name of round % 2 ? (["troupe", "direct"] as const) : (["direct", "troupe"] as const)) {
    const { text, seconds } = await measure(arms[name], round);
    replies.add(text.trim());
    for (const [what, value] of Object.entries(seconds)) {
      totals[what] ??= { troupe: 0, direct: 0 };
      totals[what][name] += value / rounds;
    }
  }
  if (replies.size === 1) sameReplies++;
}

console.log(`${model}, ${threads} thread(s), mean seconds of ${rounds} rounds; ${sameReplies} had the same reply`);
for (const [what, { troupe, direct }] of Object.entries(totals))
  console.log(
    `${what.padEnd(13)} Troupe ${troupe.toFixed(2)}  direct ${direct.toFixed(2)}  ratio ${(troupe / direct).toFixed(2)}`,
  );
