/** A mistake in a team or a graph that can be seen without running it. */
export interface Finding {
  /** A warning is what may yet be right, or what code may put right as it runs. */
  readonly severity: "error" | "warning";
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
    | "AMBIGUOUS_FIELD";
  readonly role?: string;
  readonly node?: string;
  readonly message: string;
}
