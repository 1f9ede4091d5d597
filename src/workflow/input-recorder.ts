import { z } from "zod";
import type { GraphContext } from "../graph/graph-context.js";
import type { Step } from "../run/step.js";
import { shortHash } from "../util/ids.js";

/** Gives what `read` gives, and on a resume or a replay what it gave the first time. */
export type RecordInput = <T>(name: string, schema: z.ZodType<T>, read: () => T) => T;

const hashSchema = z.string();

/**
 * Records what the firings of one workflow read from outside, such as an attachment. A firing records only a hash.
 * The content is a step of the workflow itself, so it is stored once, and outlasts the firing that first read it.
 */
export class InputRecorder {
  #workflow: Step | undefined;

  /** Call it before any node fires. */
  begin(workflow: GraphContext): void {
    this.#workflow = workflow.step;
    const { journal } = workflow.run;
    // A finished firing does not ask for its content again, and that is no sign of a changed request.
    for (const { kind, path } of journal.finishedWithin(workflow.path)) if (kind === "content") journal.useResult(path);
  }

  recorderFor(execution: GraphContext): RecordInput {
    const [workflow, step] = [this.#workflow as Step, execution.step];
    return (name, schema, read) => {
      const content = (hash: string, value: typeof read): ReturnType<typeof read> =>
        workflow.recordValue({ kind: "content", name: `content ${hash}`, schema }, value);
      const hash = step.recordValue({ kind: "input", name: step.numbered(name), schema: hashSchema }, () => {
        const value = read();
        const fresh = shortHash(JSON.stringify(value), 32);
        content(fresh, () => value);
        return fresh;
      });
      // A fork may have left the content out, and then it is read again.
      return content(hash, read);
    };
  }
}
