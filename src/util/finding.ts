/** A mistake in a team, a graph or a workflow that can be seen without running it. */
export interface Finding {
  /** A warning is something that may be intended, or that code may fix at run time. */
  readonly severity: "error" | "warning";
  /** The kind of mistake. */
  readonly code:
    | "NEVER_PUBLISHED"
    | "NEVER_WOKEN"
    | "REPEATED_NAME"
    | "UNKNOWN_ADDRESS"
    | "UNKNOWN_TOOL"
    | "NO_ACTIONS"
    | "NO_ROLES"
    | "NO_ENTRY"
    | "UNKNOWN_NODE"
    | "UNREACHABLE"
    | "DEAD_END"
    | "CYCLE"
    | "MISSING_FIELD"
    | "AMBIGUOUS_FIELD"
    | "INVALID_FILE"
    | "INVALID_VALUE"
    | "UNKNOWN_KEY"
    | "UNKNOWN_NAME"
    | "UNDEFINED_VARIABLE"
    | "UNSUPPORTED"
    | "NEEDS_CONSENT"
    | "KEY_EXPOSED";
  /** The name of the role that it concerns. */
  readonly role?: string;
  /** The name of the node that it concerns. */
  readonly node?: string;
  /** In a workflow: the file, which may be a subgraph's. */
  readonly file?: string;
  /** The line in `file`, from 1. */
  readonly line?: number;
  readonly message: string;
}

/** Its message, after its file and line if it has them. */
export function describeFinding({ file, line, message }: Finding): string {
  return file === undefined ? message : `${file}${line === undefined ? "" : `:${line}`}: ${message}`;
}
