// What the routes of the workflow editor and of drafting send to the page.

/** A workflow file at one time. */
export interface FileVersion {
  /** The same for as long as the file is in the same place. */
  readonly id: string;
  /** With line feeds, and no byte-order mark. */
  readonly text: string;
  /** A hash of its content. Empty if there is no such file. */
  readonly version: string;
}

/** The latest draft of a studio. */
export interface DraftView {
  readonly sentence: string;
  readonly state: "running" | "done" | "failed" | "cancelled";
  /** The key of its run, once that has begun. */
  readonly run?: string;
  /** For each attempt that was checked, the mistakes that were found in it. */
  readonly attempts: readonly (readonly string[])[];
  /** The new file, when it is done. */
  readonly file?: string;
  readonly error?: string;
}
