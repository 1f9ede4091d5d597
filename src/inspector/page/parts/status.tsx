import { Box, CircleDot, Play, Sparkles, User, Wrench } from "lucide-react";
import type { RunSummary, StepView } from "../../view.js";

type Tone = "live" | "good" | "attention" | "bad" | "quiet";
export type Status = readonly [tone: Tone, label: string, why?: string];

const stops: Record<NonNullable<RunSummary["reason"]>, Status> = {
  done: ["good", "Done", "Nothing is left to do."],
  limit: ["attention", "At its limit", "It reached its limit with work pending."],
  budget: ["attention", "Out of budget", "Its budget is spent."],
  waiting: ["attention", "Waiting", "It needs a person's answer, and nobody was there."],
  aborted: ["quiet", "Cancelled", "It was cancelled."],
  failed: ["bad", "Failed"],
};

export function runStatus({ state, reason, questions, isNewFork }: RunSummary): Status {
  if (state === "running") return questions > 0 ? ["attention", "Needs an answer"] : ["live", "Running"];
  if (state === "queued") return ["quiet", "Queued", "It waits for a worker."];
  if (state === "killed") return ["bad", "Killed", "Its process ended before the run could stop. It can be resumed."];
  if (state === "damaged") return ["bad", "Damaged"];
  if (isNewFork) return ["quiet", "Forked", "It has not been started."];
  if (reason === "waiting" && questions === 0) return ["quiet", "Answered", "No question is open. It can be resumed."];
  return reason ? stops[reason] : ["quiet", "Stopped"];
}

export const stepStatus: Record<StepView["state"], Status> = {
  running: ["live", "Running"],
  waiting: ["attention", "Waiting"],
  done: ["good", "Done"],
  failed: ["bad", "Failed"],
  unfinished: ["quiet", "Unfinished"],
};

export const kinds = {
  action: [Play, "Action"],
  node: [Box, "Node"],
  call: [Sparkles, "Model call"],
  answer: [User, "Person's answer"],
  tool: [Wrench, "Tool call"],
  other: [CircleDot, "Step"],
} as const;

export function Badge({ status: [tone, label] }: { status: Status }) {
  return <span className={`badge ${tone}`}>{label}</span>;
}
