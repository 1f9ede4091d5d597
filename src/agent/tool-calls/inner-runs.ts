import { z } from "zod";
import { PendingSaves } from "../../llm/middleware/pending-saves.js";
import { failureSchema } from "../../run/entries.js";
import { describeFailure, parseResult } from "../../run/saved-result.js";
import { type ErrorCode, messageOf, TroupeError } from "../../util/errors.js";
import { keyOf } from "../effects/effect.js";
import type { AgentStep } from "../services.js";

/** A tool may raise these over what the model asked of it. Any other error of ours is for the user to fix. */
const shownToModel: ErrorCode[] = ["TOOL_FAILED", "BAD_PATH", "INVALID_ARGUMENT"];

export function isForModel(error: unknown): boolean {
  return !(error instanceof TroupeError) || shownToModel.includes(error.code);
}

const savedSchema = z.object({ json: z.string().optional(), error: failureSchema.optional() });
type Saved = z.infer<typeof savedSchema>;

/** The runs of a tool that middleware starts within one call. Each has its own key, and a resume repeats none. */
export class InnerRuns {
  readonly #step: AgentStep;
  readonly #saves: PendingSaves;

  constructor(step: AgentStep) {
    this.#step = step;
    this.#saves = new PendingSaves(step.run);
  }

  /** Runs the middleware. */
  async around(hooks: () => Promise<unknown>): Promise<unknown> {
    try {
      const result = await hooks();
      this.#saves.drop();
      return result;
    } catch (error) {
      if (isForModel(error) && this.#step.isLive) this.#saves.drop();
      throw error;
    }
  }

  /** Call it first for each `next`, since asking for approval may pause the run. Await it before the tool runs. */
  begin(): Promise<unknown> | undefined {
    return this.#step.isLive ? this.#saves.beginCall() : undefined;
  }

  /** Gives or throws what `runTool` does, or what it did before a stop. */
  async run(args: object, runTool: (step: AgentStep, key: string) => Promise<unknown>): Promise<unknown> {
    const parent = this.#step;
    const { run } = parent;
    const name = parent.numbered(`next ${run.secrets.hashOf(jsonOf(args))}`);
    const path = parent.pathOf(name);
    const key = keyOf({ run, path });
    // Middleware did not wait for this run, and the call has its result.
    if (!parent.isLive) return runTool(parent, key);
    let live: Promise<unknown> | undefined;
    const spec = { kind: "part", name, schema: savedSchema, recordIf: () => false } as const;
    const { json, error } = await parent.child<Saved>(spec, async (step) => {
      live = runTool(step, key);
      const value = await live.then(savedResult, (thrown): Saved => {
        run.assertLive();
        parent.cancellation.signal.throwIfAborted();
        if (!isForModel(thrown)) throw thrown;
        return { error: describeFailure(thrown) };
      });
      this.#saves.add(() => run.journal.append({ kind: "next", path, value }));
      return { value };
    });
    if (live) return live;
    // A saved failure is thrown.
    if (error) return parseResult({ n: 0, kind: "failure", path, value: error }, z.never());
    return json === undefined ? undefined : JSON.parse(json);
  }
}

function savedResult(value: unknown): Saved {
  try {
    return value === undefined ? {} : { json: jsonOf(value) };
  } catch (error) {
    return { error: describeFailure(error) };
  }
}

/** Lenient, since the tool has already had its effect. */
export function jsonOf(value: unknown, indent?: number): string {
  const plain = (_: string, item: unknown): unknown => {
    if (item instanceof Error) return { error: messageOf(item) };
    if (item instanceof Map) return Object.fromEntries(item);
    return item instanceof Set ? [...item] : typeof item === "bigint" ? String(item) : item;
  };
  try {
    return JSON.stringify(value, plain, indent) ?? "null";
  } catch (cause) {
    throw new Error(`It ran, but what it returned is not JSON (${messageOf(cause).split("\n")[0]}).`, { cause });
  }
}
