import { z } from "zod";
import type { GraphContext } from "../graph/graph-context.js";
import type { Step } from "../run/step.js";
import { shortHash } from "../util/ids.js";

/** Returns the result of `read`. On a resume, it returns the recorded result. */
export type RecordInput = <T>(name: string, schema: z.ZodType<T>, read: () => T) => T;

const hashSchema = z.string();

/**
 * Records what a workflow's nodes read from outside, such as an attachment. A node's step records only a hash.
 * The content is a step of the workflow itself, so it is stored once and is kept after that node has finished.
 */
export class InputRecorder {
  #workflow: Step | undefined;

  /** Call it before any node runs. */
  begin(workflow: GraphContext): void {
    this.#workflow = workflow.step;
    const { journal } = workflow.run;
    // A finished node does not read its content again, which must not count as a changed request.
    for (const { kind, path } of journal.finishedWithin(workflow.path)) if (kind === "content") journal.useResult(path);
  }

  recorderFor(execution: GraphContext): RecordInput {
    const [workflow, step] = [this.#workflow as Step, execution.step];
    return (name, schema, read) => {
      const content = (hash: string, value: typeof read): ReturnType<typeof read> =>
        workflow.recordValue({ kind: "content", name: `content ${hash}`, schema }, value);
      const hash = step.recordValue({ kind: "input", name: step.numbered(name), schema: hashSchema }, () => {
        const value = read();
        const newHash = shortHash(JSON.stringify(value), 32);
        content(newHash, () => value);
        return newHash;
      });
      // A fork may have left the content out, and then it is read again.
      return content(hash, read);
    };
  }
}
