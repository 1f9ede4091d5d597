// What the studio sends to the page about starting runs, and about their files, threads and evals.

import type { EvalRow, SavedEvalReport } from "../evals/report/schema.js";
import type { Caps, Usage } from "../run/budget/ledger.js";

/** A `${NAME}` of a workflow. No value from the environment or the command line is sent. */
export interface VariableView {
  readonly name: string;
  /** Where its value comes from if none is given. */
  readonly from?: "file" | "outside";
  readonly default?: string;
  readonly isSecret: boolean;
}

/** What a file gives when it is loaded. A "chat" is a role or a `Threads`, which has no runs of its own. */
export interface Target {
  readonly kind: "team" | "graph" | "workflow" | "chat";
  /** The JSON Schema of a graph's input. */
  readonly schema?: Record<string, unknown>;
  /** The module's export named `idea`. */
  readonly idea?: unknown;
  /** A workflow's hint on what task to give. */
  readonly instruction?: string;
  readonly variables?: readonly VariableView[];
  /** Its own budget. */
  readonly caps?: Caps;
}

/** While a file is loaded again, it keeps the last `target` or `error`. */
export interface TargetView {
  readonly path: string;
  readonly isLoading?: boolean;
  readonly target?: Target;
  readonly error?: string;
}

/** How a start stands. With neither field, the file is still being loaded. */
export interface StartView {
  /** The key of the run. */
  readonly run?: string;
  readonly error?: string;
}

/** What the studio can do with a run. */
export interface ControlView {
  /** Set while a process of this studio has it. */
  readonly job?: "running" | "stopping";
  /** From its last process in this studio. */
  readonly error?: string;
  readonly warnings: readonly string[];
  /** Set for an exchange of one of the studio's threads. */
  readonly thread?: { readonly file: string; readonly id: string };
}

/** The values that the form for a resume starts with. */
export interface ResumeView {
  readonly file?: string;
  readonly vars: Readonly<Record<string, string>>;
  readonly caps: Caps;
  readonly rounds?: number;
  readonly maxSteps?: number;
}

/** One of a file's threads. */
export interface ListedThreadView {
  readonly id: string;
  readonly updated: number;
}

/** The latest messages of a thread. */
export interface ThreadView {
  readonly messages: readonly {
    readonly id: string;
    /** Empty for the user. */
    readonly from: string;
    readonly content: string;
    readonly attachments: readonly string[];
  }[];
  /** Set if it has earlier ones. */
  readonly isPartial: boolean;
  readonly usage?: Usage;
  /** The key of its latest exchange. */
  readonly run?: string;
}

/** The files of a run, as they are now. */
export interface WorkspaceView {
  /** Absent if the run has used no files. */
  readonly folder?: string;
  /** Set if other runs may have changed them since. */
  readonly isShared?: boolean;
  readonly files: readonly { readonly path: string; readonly size: number; readonly isLink?: boolean }[];
  /** Set if there are more files than these. */
  readonly isPartial?: boolean;
}

/** The start of a text, or an image as a `data:` URL. Any other file has neither. */
export interface FileView {
  readonly size: number;
  readonly text?: string;
  readonly isCut?: boolean;
  readonly image?: string;
}

/** The files that differ between two runs. */
export interface ChangesView {
  readonly changes: readonly { readonly path: string; readonly change: "added" | "removed" | "changed" }[];
  /** Why the list may not be the whole truth. */
  readonly note?: string;
}

/** A saved eval. One that cannot be read has only `error`. */
export interface EvalView {
  readonly folder: string;
  readonly report?: SavedEvalReport;
  readonly error?: string;
}

/** One side of a row. Its texts are shortened. */
export interface EvalResultView extends Pick<EvalRow, "status" | "scores" | "reasons" | "scorerErrors"> {
  readonly output: string;
  readonly error?: string;
  /** The folder of its run. */
  readonly run?: string;
}

/** One repetition of a case, beside the baseline's. */
export interface EvalRowView extends Pick<EvalRow, "id" | "repetition"> {
  readonly input: string;
  readonly expected?: string;
  readonly result?: EvalResultView;
  readonly baseline?: EvalResultView;
  /** Set if the case differs from the baseline's, so that the two are not compared. */
  readonly isChanged?: boolean;
}

/** One page of an eval's table. */
export interface EvalTableView {
  readonly report: SavedEvalReport;
  readonly baseline?: string;
  /** Why the baseline's rows are not shown. */
  readonly baselineError?: string;
  readonly rows: readonly EvalRowView[];
  /** How many rows the filter lets through. */
  readonly total: number;
}
