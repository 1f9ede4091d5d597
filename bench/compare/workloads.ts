import type { Figures } from "./sample.js";

export const contenders = {
  troupe: "Troupe",
  langgraph: "LangGraph",
  mastra: "Mastra",
  agents: "OpenAI Agents",
  openai: "Bare client",
} as const;
export type Contender = keyof typeof contenders;

/** Each is a workload's file with its arguments, or "install" with the names of packages. */
type Jobs = Partial<Record<Contender, string>>;

export interface Target {
  /** What Troupe's figure is divided by. With none, the bound is on the figure itself. */
  readonly against?: Contender | "best peer";
  readonly relation: "at most" | "at least" | "below";
  readonly bound: number;
}

export interface Row {
  readonly work: string;
  readonly jobs: Jobs;
  readonly figure: keyof Figures;
  /** Troupe's figure is divided by that of this job. */
  readonly over?: string;
  readonly unit: "µs" | "ms" | "MB" | "×" | "%" | "files";
  readonly targets: readonly Target[];
  /** Its heading, if the chart shows it. */
  readonly chart?: string;
}

const atMost = (bound: number, against?: Target["against"]): Target => ({ relation: "at most", bound, against });
const peerJobs = (job: string): Jobs => ({ langgraph: `peers/langgraph/${job}`, mastra: `peers/mastra/${job}` });
const allJobs = (job: string): Jobs => ({
  troupe: `troupe/${job}`,
  ...peerJobs(job),
  agents: `peers/agents/${job}`,
  openai: `peers/openai/${job}`,
});
const belowBestPeer: Target = { relation: "below", bound: 1, against: "best peer" };
const largeState: Jobs = { troupe: "troupe/large-state", ...peerJobs("large-state") };
const longThread: Jobs = { troupe: "troupe/long-thread", ...peerJobs("long-thread") };
const steps = [
  ["team", "a team's turn"],
  ["graph", "a graph's node"],
] as const;

export const workloads: Record<string, readonly Row[]> = {
  turns: steps.map(([kind, step]) => ({
    work: `CPU for ${step}, in memory`,
    jobs: { troupe: `troupe/${kind}-turns`, ...peerJobs("turns") },
    figure: "cpuEach",
    unit: "µs",
    targets: [atMost(1 / 2, "mastra")],
    chart: `CPU for ${step}, in memory`,
  })),
  durable: steps.flatMap(([kind, step]): Row[] => {
    const jobs = { troupe: `troupe/${kind}-turns durable`, ...peerJobs("turns durable") };
    const chart = `CPU for ${step}, durable`;
    const targets = [atMost(1 / 15, "best peer")];
    return [
      { work: `CPU for ${step}, durable`, jobs, figure: "cpuEach", unit: "µs", targets, chart },
      { work: `On disk against the payload, ${kind}`, jobs, figure: "disk", unit: "×", targets: [atMost(3)] },
    ];
  }),
  growth: ["memory", "durable"].map((mode) => ({
    work: `A turn at 30,000 against 3,000, ${mode === "memory" ? "in memory" : mode}`,
    jobs: { troupe: `troupe/team-turns ${mode} 30000` },
    over: `troupe/team-turns ${mode} 3000`,
    figure: "cpuEach",
    unit: "×",
    targets: [atMost(1.3)],
  })),
  "large-state": [
    {
      work: "CPU to update one item of a large state, durable",
      jobs: largeState,
      figure: "cpuEach",
      unit: "µs",
      targets: [belowBestPeer],
      chart: "CPU to update one item of a large state",
    },
    { work: "On disk after 500 such updates", jobs: largeState, figure: "bytes", unit: "MB", targets: [belowBestPeer] },
  ],
  "fan-out": [
    {
      work: "Time to fan out to 1,000 and join, durable",
      jobs: { troupe: "troupe/fan-out durable", ...peerJobs("fan-out durable") },
      figure: "wall",
      unit: "ms",
      targets: [atMost(1 / 3, "best peer")],
      chart: "Time to fan out to 1,000 and join, durable",
    },
  ],
  calls: [
    {
      work: "CPU for 200 streamed calls",
      jobs: allJobs("calls"),
      figure: "cpu",
      unit: "ms",
      targets: [atMost(1.25, "openai")],
      chart: "CPU for 200 streamed calls",
    },
  ],
  "tool-loop": [
    {
      work: "CPU for a tool loop of 200 turns",
      jobs: allJobs("tool-loop"),
      figure: "cpu",
      unit: "ms",
      targets: [atMost(1.5, "openai")],
      chart: "CPU for a tool loop of 200 turns",
    },
  ],
  window: [
    {
      work: "CPU for a call in a long conversation, fixed window",
      jobs: { troupe: "troupe/window", ...peerJobs("window") },
      figure: "cpuEach",
      unit: "µs",
      targets: [belowBestPeer],
      chart: "CPU for a call in a long conversation",
    },
  ],
  thread: [
    {
      work: "CPU for a thread's 10,000th message",
      jobs: longThread,
      figure: "cpuEach",
      unit: "ms",
      targets: [atMost(1 / 3, "best peer")],
    },
    {
      work: "The same, with LangGraph's state trimmed to the prompt",
      jobs: { ...longThread, langgraph: "peers/langgraph/long-thread 10000 trimmed" },
      figure: "cpuEach",
      unit: "ms",
      targets: [atMost(1 / 3, "best peer")],
    },
    {
      work: "A thread's 10,000th message against its 100th",
      jobs: longThread,
      figure: "growth",
      unit: "×",
      targets: [atMost(1.5)],
    },
  ],
  "idle-threads": [
    {
      work: "Memory that 10,000 idle threads hold",
      jobs: { troupe: "troupe/idle-threads" },
      figure: "bytes",
      unit: "MB",
      // 100 bytes for each thread, which is within what the heap varies by.
      targets: [{ relation: "below", bound: 1e6 }],
    },
    {
      work: "Open files that they hold",
      jobs: { troupe: "troupe/idle-threads" },
      figure: "files",
      unit: "files",
      targets: [atMost(0)],
    },
  ],
  chains: ["team", "graph", "workflow"].map((kind) => ({
    work: `Uneven chains against the critical path, ${kind === "team" ? "eager team" : kind}`,
    jobs: { troupe: `troupe/${kind}-chains`, ...peerJobs("chains") },
    figure: "paths",
    unit: "×",
    targets: [atMost(1.05)],
  })),
  prefix: [
    {
      work: "Prompt bytes that repeat the start of the role's last prompt",
      jobs: { troupe: "troupe/prefix" },
      figure: "repeated",
      unit: "%",
      targets: [{ relation: "at least", bound: 0.9 }],
    },
  ],
  caching: [
    {
      work: "Price of the input with Claude's cache, against none",
      jobs: { troupe: "troupe/caching" },
      figure: "price",
      unit: "%",
      targets: [atMost(0.25)],
    },
  ],
  memory: Object.entries({ roles: "1,000 roles that all hear each other", teams: "1,000 teams at once" }).map(
    ([kind, work]) => ({
      work: `Peak memory, ${work}`,
      jobs: { troupe: `troupe/many-${kind}` },
      figure: "rss",
      unit: "MB",
      targets: [{ relation: "below", bound: 300e6 }],
    }),
  ),
  import: [
    {
      work: "Time to import",
      jobs: {
        troupe: "troupe/import",
        langgraph: "peers/import @langchain/langgraph",
        mastra: "peers/import @mastra/core/workflows",
        agents: "peers/import @openai/agents",
        openai: "peers/import openai",
      },
      figure: "wall",
      unit: "ms",
      targets: [atMost(1 / 2, "langgraph")],
      chart: "Time to import",
    },
  ],
  size: [
    {
      work: "Installed size, without optional parts",
      jobs: { troupe: "install troupe", langgraph: "install @langchain/langgraph @langchain/core" },
      figure: "bytes",
      unit: "MB",
      targets: [{ relation: "below", bound: 1, against: "langgraph" }],
    },
  ],
};
