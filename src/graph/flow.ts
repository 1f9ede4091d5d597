import { z } from "zod";
import { Action, type ActionContext, type ActionOptions, type Runnable } from "../agent/action.js";
import type { Caller } from "../agent/caller.js";
import { launch } from "../agent/launch.js";
import type { MessageInput } from "../agent/message.js";
import { type CheckedRunOptions, type RunOptions, runOptionsSchema } from "../agent/run-options.js";
import { type GraphChecks, graphChecks, protocol, type RunnableProtocol } from "../agent/runnable.js";
import type { ConfigScope } from "../config/precedence.js";
import type { Diagram } from "../diagram/diagram.js";
import { mermaidOf } from "../diagram/mermaid.js";
import { TroupeError } from "../util/errors.js";
import type { Finding } from "../util/finding.js";
import { copyJson, isRecord } from "../util/json.js";
import { check, checkOptions, functionOf, listOf } from "../util/validate.js";
import {
  checkAndRun,
  compile,
  GraphExecution,
  type GraphInput,
  type GraphResult,
  type Performance,
} from "./execution.js";
import { GraphContext } from "./graph-context.js";
import type { RunInput } from "./graph-file.js";
import { contentOf, type Fields, fieldsSchema, pick } from "./keys.js";

export interface AsActionOptions<Input, Output> extends Pick<ActionOptions, "name" | "send_to" | "config"> {
  /** By default the newest message's `data` if that has the input's fields, and else the news as text. */
  readonly input?: (ctx: ActionContext) => Input;
  /** By default a message with the output as its `data`. */
  readonly message?: (output: Output) => MessageInput | undefined;
}

/** Step names are joined by dots and counted by #, so neither may be in a name. */
export const nameSchema = z
  .string()
  .regex(
    /^[\p{L}\p{M}\p{N}\p{Join_Control}_-]+( [\p{L}\p{M}\p{N}\p{Join_Control}_-]+)*$/u,
    "expected a name of letters, digits, _, - and spaces",
  );
export const functionSchema = functionOf<(...args: never[]) => unknown>();

const actionOptionsSchema = z.object({
  name: z.string().optional(),
  send_to: z.unknown().optional(),
  config: z.unknown().optional(),
  input: functionSchema.optional(),
  message: functionSchema.optional(),
});
const resultSchema = z.object({ output: z.union([fieldsSchema, z.string()]) });

/** What graphs, workflows and patterns share: each runs alone, as a role's action, or inside another. None holds run state. */
export abstract class Flow<Input, Output, Options = unknown, More = unknown> implements Runnable<Input, Output> {
  declare readonly "~runs": { readonly input: Input; readonly output: Output };
  readonly name: string;
  #isValidating = false;

  constructor(name: string) {
    this.name = check(nameSchema, name, "The name of a graph");
  }

  /** @internal The fields that its input needs, as far as they are known. */
  abstract get inputKeys(): readonly string[] | undefined;

  /** @internal The fields that it would take, those that it needs included. Undefined if it takes any. */
  get takenKeys(): readonly string[] | undefined {
    return this.inputKeys;
  }

  /** @internal */
  get outputKeys(): readonly string[] | undefined {
    return undefined;
  }

  /** @internal The run options that this kind has besides the usual ones. */
  get ownOptions(): z.ZodRawShape {
    return {};
  }

  /** @internal What a new run keeps of its own options. */
  givenBy(_options: Options): Partial<RunInput> {
    return {};
  }

  /** @internal Without `given`, it is only to be checked. */
  abstract perform(given?: RunInput, options?: Options): Performance;

  /** @internal Its nodes have the ids that their events carry. */
  abstract diagram(): Diagram;

  /** Its shape, as Mermaid source. */
  toMermaid(): string {
    return mermaidOf(this.diagram());
  }

  /** @internal The output as a message's content. */
  textOf(output: Output): string {
    return contentOf(output as Fields);
  }

  /** Why an output is a failure, if it is one. That is the result's `failure`. */
  failureOf(_output: Output): string | undefined {
    return undefined;
  }

  /** Finds mistakes, with no model call. `run` makes the same checks, and refuses to start over an error. */
  validate(): Finding[] {
    // A graph may hold a team that holds the graph.
    if (this.#isValidating) return [];
    this.#isValidating = true;
    try {
      return [...this.perform().findings];
    } finally {
      this.#isValidating = false;
    }
  }

  /** Text stands for the input's one field. With `recoverPath`, the input may be left out. */
  async run(input?: Input | string, options?: RunOptions & Options): Promise<GraphResult<Output> & More> {
    if (options === undefined && isRecord(input)) this.#refuseOptionsIn(input);
    const checked = checkOptions(runOptionsSchema.extend(this.ownOptions), options ?? {}, `${this.name}.run()`);
    const launched = { input, options: { ...options, ...checked } } as GraphInput<Options>;
    const execution = new GraphExecution<Options, Output>(this);
    return launch(execution, launched, checked as CheckedRunOptions) as Promise<GraphResult<Output> & More>;
  }

  /** @internal */
  get [protocol](): RunnableProtocol<Input, Output, GraphExecution<Options, Output>> {
    return {
      kind: "graph",
      execution: () => new GraphExecution(this),
      check: (caller) => this.#check(caller),
      runInside: (caller, input) => this.#runInside(caller, input),
    };
  }

  /** This as an action. A graph can also stand in a role's `actions` as it is. */
  asAction(options: AsActionOptions<Input, Output> = {}): Action<Output> {
    checkOptions(actionOptionsSchema, options, `${this.name}.asAction()`);
    const {
      input = (ctx) => this.#inputOf(ctx) as Input,
      message = (output) => ({ content: this.textOf(output), ...(isRecord(output) && { data: output }) }),
      ...rest
    } = options;
    const action = new Action<Output>({ name: this.name, ...rest });
    action.run = async (ctx) => message(await ctx.run(this, input(ctx)));
    // A message of the user's own making need not hold the output.
    if (!options.message) action.failureOf = ({ data, content }) => this.failureOf((data ?? content) as Output);
    const checks: GraphChecks = { validate: () => this.validate(), check: (caller) => this.#check(caller) };
    return Object.assign(action, { [graphChecks]: checks });
  }

  async #check(caller: Caller): Promise<void> {
    for (let scope: ConfigScope | undefined = caller, depth = 0; scope; scope = scope.outer) {
      if (++depth > 100)
        throw new TroupeError("INVALID_GRAPH", `${this.name} lies inside itself, through a role. Take it out of one.`, {
          node: this.name,
          role: caller.role.name,
        });
    }
    await compile(this, caller.step.run).check(GraphContext.in(caller.step, caller));
  }

  async #runInside(caller: Caller, input: Input): Promise<Output> {
    const { step: parent } = caller;
    const given = { input: this.inputFrom(input) };
    const performance = compile(this, parent.run, given);
    const name = parent.numbered(`run ${this.name} ${parent.run.secrets.hashOf(JSON.stringify(given.input))}`);
    const { output } = await parent.child({ kind: "graph", name, schema: resultSchema }, async (step) => {
      await checkAndRun(performance, GraphContext.in(step, caller));
      return { value: { output: performance.result().output as Fields | string } };
    });
    return structuredClone(output) as Output;
  }

  /** @internal */
  inputFrom(input: unknown): Fields {
    const keys = typeof input === "string" ? this.inputKeys : undefined;
    if (keys?.length === 0)
      throw new TroupeError(
        "INVALID_ARGUMENT",
        `${this.name} needs no input, but was given a text. Run it without one.`,
      );
    if (typeof input === "string" && keys?.length !== 1) {
      const needed = keys ? `the fields ${listOf(keys)}` : "named fields";
      throw new TroupeError(
        "INVALID_ARGUMENT",
        `${this.name} takes ${needed}, so one text is not enough. Give them as an object; in a role, with asAction({ input }).`,
      );
    }
    const fields = keys ? { [keys[0] as string]: input } : check(fieldsSchema, input, `The input of ${this.name}`);
    return copyJson(fields, `The input of ${this.name}`, { freeze: true });
  }

  /** A team takes its options beside its idea. Ignored here, a `budget` or a `recoverPath` would cost money. */
  #refuseOptionsIn(input: Fields): void {
    const fields = this.takenKeys;
    // Where any field goes, `config` or `answers` may well be one.
    const suspects = fields ? Object.keys(runOptionsSchema.shape) : ["recoverPath", "budget", "storage", "signal"];
    const misplaced = suspects.find((name) => Object.hasOwn(input, name) && !fields?.includes(name));
    if (misplaced === undefined) return;
    throw new TroupeError(
      "INVALID_ARGUMENT",
      `The input of ${this.name} has "${misplaced}". Options come second: run(input, { ${misplaced} }). If it is a field, give {} there.`,
    );
  }

  #inputOf({ news }: ActionContext): unknown {
    const keys = this.inputKeys;
    const data = news.at(-1)?.data;
    if (keys?.length === 0) return {};
    if (isRecord(data) && (keys ?? []).every((key) => key in data))
      return this.takenKeys ? pick(data, this.takenKeys) : data;
    return news.map(({ content }) => content).join("\n\n");
  }
}
