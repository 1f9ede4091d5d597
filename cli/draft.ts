import { existsSync } from "node:fs";
import type { GraphResult } from "../src/graph/index.js";
import { type DraftState, draftDefaults, draftGraph, maxAttempts, sentenceSchema } from "../src/studio/draft/draft.js";
import { draftFolder, saveDraft } from "../src/studio/draft/save.js";
import { isYamlName } from "../src/studio/project.js";
import { check } from "../src/util/validate.js";
import type { AnyGraph } from "./load.js";
import { commandLine, say, usageError } from "./print.js";
import { runCommand } from "./run.js";
import type { RunFlags } from "./run-flags.js";
import { type RunTarget, toRunTarget } from "./run-target.js";

interface DraftFlags extends RunFlags {
  readonly output?: string;
  readonly attempts?: number;
}

/** `troupe draft`. It prints the path of the new file, and returns the exit code. */
export function draft(sentence: string | undefined, given: DraftFlags): Promise<number> {
  // A saved run has its own budget.
  const flags = given.recoverPath === undefined ? { maxTokens: draftDefaults.tokens, ...given } : given;
  return runCommand(
    async () => draftTarget(sentence, flags),
    ["draft", ...(flags.output ? ["--output", flags.output] : [])],
    flags,
  );
}

function draftTarget(sentence: string | undefined, flags: DraftFlags): RunTarget {
  const { output, attempts, recoverPath } = flags;
  if (output !== undefined && !isYamlName(output)) throw usageError("--output takes a name that ends in .yaml.");
  if (output && existsSync(output))
    throw usageError(`${output} exists, and a draft never replaces a file. Choose another --output.`);
  if (attempts && attempts > maxAttempts) throw usageError(`--attempts may be ${maxAttempts} at most.`);
  if (recoverPath === undefined) check(sentenceSchema, sentence ?? "", 'The sentence of troupe draft "..."');
  const target = toRunTarget(
    { graph: draftGraph() as unknown as AnyGraph, idea: { sentence, ...(attempts && { attempts }) } },
    undefined,
    flags,
  );
  return {
    ...target,
    summarize(result) {
      if (result.reason !== "done") return { result, text: "" };
      const file = saveDraft((result as GraphResult<DraftState>).output, draftFolder, output);
      say(`\nThe draft has no mistakes, and has not been run. Read it first: ${commandLine(["studio", file])}`);
      return { result: Object.assign(result, { file }), text: file };
    },
  };
}
