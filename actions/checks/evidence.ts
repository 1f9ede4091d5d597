import { z } from "zod";
import type { Execution } from "../../src/index.js";
import { cut, sections } from "../text.js";

/** What one check found. */
export const evidenceSchema = z.object({
  check: z.enum(["examples", "new tests", "project tests", "command", "server", "page", "types", "packages", "diff"]),
  /** "failed" is a bug in the code. "unverified" means that the check could not run, or was inconclusive. */
  status: z.enum(["passed", "failed", "unverified"]),
  /** One line: the result, or why there is none. */
  summary: z.string(),
  /** What was run in the project's folder. */
  command: z.string().optional(),
  /** The output that is needed to fix it. */
  output: z.string().optional(),
});
/** The result of one check of a project, such as a run of its tests. */
export type Evidence = z.infer<typeof evidenceSchema>;

/** A run's output, shortened to its start (where the first failure is) and its end. */
export function summarizeOutput({ stdout, stderr, stoppedBy }: Execution, max = 2400): string {
  const noise = /node:internal|node:async_hooks|^\s*(duration_ms|failureType|---|\.\.\.)|^[-=]{20,}$/;
  const text = `${stdout}\n${stderr}`
    .split("\n")
    .filter((line) => line.trim() !== "" && !noise.test(line))
    .join("\n");
  const shown = text.length > max ? `${cut(text, 0, max * 0.6)}\n[...]\n${cut(text, -max * 0.4)}` : text;
  return sections(shown, stoppedBy && `It was stopped at the limit on ${stoppedBy}.`);
}
