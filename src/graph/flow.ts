import { z } from "zod";
import { Action, type ActionContext, type ActionOptions, type ActionResult, type Runnable } from "../agent/action.js";
import type { Caller } from "../agent/caller.js";
import { launch } from "../agent/launch.js";
import type { MessageInput } from "../agent/message.js";
import { setMiddleware } from "../agent/middleware/use.js";
import { type CheckedRunOptions, type RunOptions, runOptionsSchema } from "../agent/run-options.js";
import { type GraphChecks, graphChecks, protocol, type RunnableProtocol } from "../agent/runnable.js";
import type { ConfigScope } from "../config/precedence.js";
import { renderMermaid } from "../diagram/mermaid.js";
import { TroupeError } from "../util/errors.js";
import type { Finding } from "../util/finding.js";
import { cloneJson, isRecord } from "../util/json.js";
import { check, checkOptions } from "../util/validate.js";
import { type FlowDefinition, flowKey, parseInput, replyNodeKey } from "./definition.js";
import { checkAndRun, GraphExecution, type GraphInput, type GraphResult, instantiate } from "./execution.js";
import { GraphContext } from "./graph-context.js";
import { type Fields, fieldsSchema, pick } from "./keys.js";
import { ResultPatcher } from "./result-patcher.js";
import { functionSchema, nameSchema } from "./schemas.js";

/** The options of `asAction`. */
export interface AsActionOptions<Input, Output> extends Pick<ActionOptions, "name" | "send_to" | "config" | "use"> {
  /**
   * Builds the graph's input. By default the newest message's `data` if that has the input's fields, and otherwise the
   * new messages as text.
   */
  readonly input?: (ctx: ActionContext) => Input;
  /** Builds the message to publish. By default a message with the output as its `data`. */
  message?(output: Output): MessageInput | undefined;
}

const maxDepth = 100;
const actionOptionsSchema = z.object({
  name: z.string().optional(),
  send_to: z.unknown().optional(),
  config: z.unknown().optional(),
  use: z.unknown().optional(),
  input: functionSchema.optional(),
  message: functionSchema.optional(),
});
const resultSchema = z.object({ output: z.union([fieldsSchema, z.string()]) });
const runSchemas = new WeakMap<z.ZodRawShape, z.ZodObject>();

/** Cached, since zod compiles each new schema at its first use. */
function runSchemaWith(ownOptions: z.ZodRawShape): z.ZodObject {
  const schema = runSchemas.get(ownOptions) ?? runOptionsSchema.extend(ownOptions);
  runSchemas.set(ownOptions, schema);
  return schema;
}

/** Any graph, workflow or pattern. It runs by itself, as a role's action or as a node, and holds no run state. */
export abstract class Flow<Input = unknown, Output = unknown, Options = unknown, Details = unknown>
  implements Runnable<Input, Output>
{
  declare readonly "~runs": { readonly input: Input; readonly output: Output };
  readonly name: string;
  #isValidating = false;

  constructor(name: string, use?: ActionOptions["use"], isSubclass = false) {
    this.name = check(nameSchema, name, "The name of a graph");
    setMiddleware(this, use, `The graph ${name}`, isSubclass);
  }

  /** @internal */
  abstract get [flowKey](): FlowDefinition<Options, Output>;

  /** Its diagram, as Mermaid source. */
  toMermaid(): string {
    return renderMermaid(this[flowKey].diagram());
  }

  /** Why an output counts as a failure, if it does. This becomes the result's `failure`. */
  failureOf(_output: Output): string | undefined {
    return undefined;
  }

  /** Finds problems without calling a model. `run` makes the same checks, and does not start if there is an error. */
  validate(): Finding[] {
    // A graph may contain a team that contains the graph.
    if (this.#isValidating) return [];
    this.#isValidating = true;
    try {
      return [...this[flowKey].instantiate().findings];
    } finally {
      this.#isValidating = false;
    }
  }

  /**
   * Runs it, or resumes a saved run. If the input has one field, you can pass its text alone. With `recoverPath`, the
   * input may be left out.
   */
  async run(input?: Input | string, options?: RunOptions & Options): Promise<GraphResult<Output> & Details> {
    if (options === undefined && isRecord(input)) this.#refuseOptionsIn(input);
    const checked = checkOptions(runSchemaWith(this[flowKey].ownOptions), options ?? {}, `${this.name}.run()`);
    const launched = { input, options: { ...options, ...checked } } as GraphInput<Options>;
    const execution = new GraphExecution<Options, Output>(this);
    return launch(execution, launched, checked as CheckedRunOptions) as Promise<GraphResult<Output> & Details>;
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

  /** Wraps it in an action. A graph can also be put into a role's `actions` directly. */
  asAction(options: AsActionOptions<Input, Output> = {}): Action<Output> {
    checkOptions(actionOptionsSchema, options, `${this.name}.asAction()`);
    const {
      input = (ctx) => this.#inputFromNews(ctx) as Input,
      message = (output: Output) => ({
        content: this[flowKey].toText(output),
        ...(isRecord(output) && { data: output }),
      }),
      ...rest
    } = options;
    const action = new Action<Output>({ name: this.name, ...rest });
    action.run = async (ctx) => message(await ctx.run(this, input(ctx))) as ActionResult;
    // A custom message may not contain the output.
    if (!options.message) action.failureOf = ({ data, content }) => this.failureOf((data ?? content) as Output);
    const checks: GraphChecks = { validate: () => this.validate(), check: (caller) => this.#check(caller) };
    const replyNode = options.message ? undefined : () => this[flowKey].replyNode;
    return Object.assign(action, { [graphChecks]: checks, [replyNodeKey]: replyNode });
  }

  async #check(caller: Caller): Promise<void> {
    for (let scope: ConfigScope | undefined = caller, depth = 0; scope; scope = scope.outer) {
      if (++depth > maxDepth)
        throw new TroupeError("INVALID_GRAPH", `${this.name} lies inside itself, through a role. Take it out of one.`, {
          node: this.name,
          role: caller.role.name,
        });
    }
    await instantiate(this, caller.step.run).check(GraphContext.in(caller.step, caller));
  }

  async #runInside(caller: Caller, input: Input): Promise<Output> {
    const { step: parent } = caller;
    const given = { input: parseInput(this, input) };
    const instance = instantiate(this, parent.run, given);
    const name = parent.numbered(`run ${this.name} ${parent.run.secrets.hashOf(JSON.stringify(given.input))}`);
    // The name has the input's hash, so the output can be saved as a change to the input.
    const patcher = new ResultPatcher<{ output: unknown }>(resultSchema, Object.freeze({ output: given.input }));
    const saved = await parent.child({ kind: "graph", name, schema: patcher.schema }, async (step) => {
      await checkAndRun(instance, GraphContext.in(step, caller).withMiddlewareOf(this));
      return { value: patcher.encode({ output: instance.result().output }, parent.run.secrets) };
    });
    return cloneJson(patcher.decode(saved).output) as Output;
  }

  /** A team takes options and idea in one object, so users mix them here too. An ignored `budget` would cost money. */
  #refuseOptionsIn(input: Fields): void {
    const fields = this[flowKey].acceptedKeys;
    // If any field is accepted, `config` or `answers` may well be a field.
    // `context`, `services` and `store` are common names of fields, so they are never taken for options.
    const known = Object.keys(runOptionsSchema.omit({ context: true, services: true, store: true }).shape);
    const optionNames = fields ? known : ["recoverPath", "budget", "storage", "signal"];
    const misplaced = optionNames.find((name) => Object.hasOwn(input, name) && !fields?.includes(name));
    if (misplaced === undefined) return;
    throw new TroupeError(
      "INVALID_ARGUMENT",
      `The input of ${this.name} has "${misplaced}". Options come second: run(input, { ${misplaced} }). If it is a field, give {} there.`,
    );
  }

  #inputFromNews({ news }: ActionContext): unknown {
    const { inputKeys: keys, acceptedKeys } = this[flowKey];
    const data = news.at(-1)?.data;
    if (keys?.length === 0) return {};
    if (isRecord(data) && (keys ?? []).every((key) => key in data))
      return acceptedKeys ? pick(data, acceptedKeys) : data;
    return news.map(({ content }) => content).join("\n\n");
  }
}
