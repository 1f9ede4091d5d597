// What the server sends to the page. Times are milliseconds since 1970.

import type { Diagram } from "../diagram/diagram.js";
import type { OpenQuestion } from "../human/question.js";
import type { ChatMessage } from "../llm/provider.js";
import type { Charge, Usage } from "../run/budget/ledger.js";
import type { StopReason } from "../util/errors.js";

export interface RunSummary {
  /** Names the run in routes. Safe in a URL. */
  readonly key: string;
  /** Its folder, its name in a database, or its id in Valkey. */
  readonly location: string;
  /** "team", or the name of the graph or workflow. */
  readonly name: string;
  readonly idea: string;
  /** A killed run ended with no `stop` entry, and can be resumed. A damaged one cannot be read: see `error`. */
  readonly state: "queued" | "running" | "stopped" | "killed" | "damaged";
  /** Why it stopped. */
  readonly reason?: StopReason | "failed";
  /** Set for a fork with work left that has not been started. Its `reason` then says nothing that has happened. */
  readonly isNewFork?: true;
  readonly error?: string;
  readonly usage: Usage;
  readonly started: number;
  readonly updated: number;
  /** How many questions are open. */
  readonly questions: number;
}

/** One entry of the conversation: a team's message, what a node gave, or a graph's input. */
export interface MessageView {
  readonly id: string;
  /** What `troupe fork --edit` calls it: a team's message has its number, and a node's output the path of its step. */
  readonly label?: string;
  /** The id of the role or node in the diagram. Empty if it came from outside. */
  readonly actor: string;
  /** The action that made it. */
  readonly cause?: string;
  /** Its addresses, unless it is for everyone. */
  readonly to?: readonly string[];
  readonly content: string;
  /** The names of its files, and "image" for each image. */
  readonly attachments?: readonly string[];
  /** Set if `content` is JSON and not prose. */
  readonly isData?: boolean;
  readonly round?: number;
  readonly time?: number;
  /** The step that made it. */
  readonly step?: string;
}

export interface Wait {
  readonly from: number;
  readonly to: number;
  /** For the end of the round or its own last turn; at the endpoint's limit; before a retry; for a person; while no process ran. */
  readonly on: "turn" | "endpoint" | "retry" | "person" | "stopped";
}

export interface StepView {
  /** Its path in the journal. Any text. */
  readonly id: string;
  readonly parent?: string;
  /** An "action" or a "node" is a turn of its actor, and holds the rest. An "answer" is a person's. */
  readonly kind: "action" | "node" | "call" | "answer" | "tool" | "other";
  /** The name of the action, node, model or tool. */
  readonly title: string;
  /** The id of the role or node in the diagram. One that is nested may be missing there, such as `Ann.draft`. */
  readonly actor: string;
  readonly round?: number;
  /** An "unfinished" step was running when the run stopped. */
  readonly state: "running" | "waiting" | "done" | "failed" | "unfinished";
  readonly start: number;
  /** Absent while it is running or waiting. */
  readonly end?: number;
  /** The start of its error. */
  readonly error?: string;
  /** Its own, without that of the steps inside it. */
  readonly usage?: Charge;
  /** The tries of a call that broke off, and were paid for. */
  readonly failedTries?: readonly { readonly model: string; readonly usage: Charge }[];
  /** A wait on "turn" comes before `start`, and the others after it. */
  readonly waits?: readonly Wait[];
  /** For a node: the ids of those that triggered it. A switch passes on the messages that it got. */
  readonly from?: readonly string[];
  /** For an action or node: the ids of the messages that woke it, or the first hundred of them. */
  readonly news?: readonly string[];
}

export interface StepDetail extends StepView {
  /** The messages that woke its action or node. */
  readonly wokenBy: readonly MessageView[];
  /** The request of a call, or what a person was shown. Images and the data of PDFs are given by their hashes. */
  readonly prompt?: readonly ChatMessage[];
  /** The names of the tools that were offered. */
  readonly tools?: readonly string[];
  /** The arguments of a tool. */
  readonly input?: string;
  /** The reply, the answer or the result. */
  readonly output?: string;
  /** The tools that a reply called. */
  readonly toolCalls?: readonly { readonly name: string; readonly arguments: string; readonly step?: string }[];
  readonly retries: readonly { readonly time: number; readonly reason: string; readonly wait: number }[];
  readonly error?: string;
  /** Things to know, such as that the reply was cut off. */
  readonly notes: readonly string[];
  /** The command that makes a new run from here. */
  readonly fork?: string;
}

export interface QuestionView extends OpenQuestion {
  /** The step that will hold the answer. */
  readonly step: string;
  /** Why it cannot be answered on the page, if it cannot. */
  readonly locked?: string;
  /** Set if an answer is only saved, until the user resumes the run. */
  readonly needsResume?: true;
}

/** A reply that is arriving. `text` and `reasoning` go at the end of what there is, or with `reset` in its place. */
export interface StreamChunk {
  /** The call. When that is no longer running, its stream is discarded. */
  readonly step: string;
  readonly text?: string;
  readonly reasoning?: string;
  readonly reset?: true;
}

/** One event of a run's stream. Messages and steps replace those with their ids; new messages go at the end. */
export interface Update {
  /** Set on the first of each connection: drop all that was known. */
  readonly reset?: true;
  readonly run: RunSummary;
  /** How long a process has run it, up to its latest entry and not before its fork. `since` is that entry's time, unless it has stopped. */
  readonly clock?: { readonly spent: number; readonly since?: number };
  /** For a fork: the id of the original, and the fork point in words. */
  readonly origin?: { readonly run: string; readonly at: string };
  /** Why the store cannot be read at the moment. The rest is then as it was last seen. */
  readonly outage?: string;
  readonly diagram?: Diagram;
  readonly messages?: readonly MessageView[];
  readonly steps?: readonly StepView[];
  /** All that are open. */
  readonly questions: readonly QuestionView[];
  readonly streams?: readonly StreamChunk[];
  /** All lines about the run as a whole: warnings, and how to resume it. */
  readonly notes: readonly string[];
}

export interface SearchHit {
  readonly where: "message" | "prompt" | "reply" | "tool" | "result" | "error";
  readonly message?: string;
  readonly step?: string;
  readonly actor: string;
  /** The match, with what stands before and after it. */
  readonly excerpt: readonly [before: string, match: string, after: string];
}

export interface SearchResult {
  readonly hits: readonly SearchHit[];
  /** Set if there are more than these. */
  readonly more: boolean;
}
