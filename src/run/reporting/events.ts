import type { ErrorCode, StopReason } from "../../util/errors.js";
import type { Charge, Usage } from "../budget/ledger.js";

/** Where in a run something happens. */
export interface Place {
  /** The name of the role that is acting. */
  readonly role?: string;
  /** The name of the action that is running. */
  readonly action?: string;
  /** The number of the team's round, from 1. */
  readonly round?: number;
  /** In a graph: the node, after the names of the graphs that it lies in. */
  readonly node?: string;
  /** The same for all events of one model call, and the path of that call in the journal. */
  readonly call?: string;
  /** The tool within whose call it happens. */
  readonly tool?: string;
  /** The `label` of the `ctx.ask` within which it happens. */
  readonly label?: string;
}

/** The kind of a warning, for code that filters or handles warnings. */
export type WarningCode =
  | "CONFIG"
  | "GRAPH"
  | "UNKNOWN_ADDRESS"
  | "NOBODY_WOKE"
  | "EMPTY_MESSAGE"
  | "NO_CHOICE"
  | "UNKNOWN_PRICE"
  | "OUTPUT_CUT_OFF"
  | "JSON_REPAIRED"
  | "PLAN_REPAIRED"
  | "TASK_DROPPED"
  | "HISTORY_TRIMMED"
  | "PROMPT_TRUNCATED"
  | "PROVIDER"
  | "FALLBACK"
  | "TOOL_FAILED"
  | "TOOL_LIMIT"
  | "UNSANDBOXED"
  | "REQUEST_CHANGED"
  | "SECRET_REDACTED"
  | "BLOCKED"
  | "ALSO_FAILED"
  | "LISTENER_FAILED"
  | "RECOVERY";

/** A problem that did not stop the run. */
export interface Warning {
  /** The kind of problem. */
  readonly code: WarningCode;
  readonly message: string;
}

/** Why a role did or did not take a message. "addressed" and "watched" trigger the role. */
export type Delivery = "addressed" | "watched" | "remembered" | "known" | "elsewhere";

/** The fields that are specific to each `type` of `RunEvent`. */
export type EventBody =
  | { type: "runStart"; storage: string | false }
  | { type: "runEnd"; reason: StopReason | "failed"; error?: ErrorCode; usage: Usage }
  | { type: "turnStart"; news: readonly string[] }
  | { type: "turnEnd" }
  /** `step` is the same for the start and the end of one execution of a node, and is its path in the journal. */
  | { type: "nodeStart"; step: string; from?: readonly string[] }
  | { type: "nodeEnd"; step: string }
  | { type: "delivery"; messageId: string; outcome: Delivery }
  /** With `returned`, the action has returned the promise of this `ctx.ask`, so the last answer's text is its result. */
  | { type: "callStart"; model: string; returned?: true }
  | { type: "token"; text: string }
  | { type: "reasoning"; text: string }
  /** The call's text and reasoning so far are void: drop them. */
  | { type: "reset" }
  | { type: "retry"; reason: string; wait: number }
  /** `usage` is this call's, and is absent if it failed. `total` is the run's. */
  | { type: "callEnd"; model: string; usage?: Charge; total: Usage }
  /** `step` is the same for the start and the end of one call, and is its path in the journal. */
  | { type: "toolStart"; step: string; tool: string; arguments: string }
  /** With `paused`, the run is stopping, as for an approval, and the call starts again on resume. */
  | { type: "toolEnd"; step: string; tool: string; result: string; failed: boolean; paused?: true }
  | { type: "recall"; memories: readonly string[] }
  | {
      type: "plan";
      tasks: readonly { id: number; instruction: string; status: "open" | "review" | "done" | "failed" }[];
    }
  | { type: "question"; questionId: string; prompt: string }
  | { type: "notice"; message: string; progress?: number }
  | ({ type: "warning" } & Warning);

/** Something that happened in a run, and where. `run` is the run's id, and `time` is in milliseconds since 1970. */
export type RunEvent = Readonly<EventBody> & Place & { readonly run: string; readonly time: number };
