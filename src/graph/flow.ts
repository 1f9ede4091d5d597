import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { Action, type ActionOptions } from "../agent/action.js";
import type { ActionContext, Runnable } from "../agent/context.js";
import type { Caller } from "../agent/loop.js";
import type { MessageInput } from "../agent/message.js";
import { type RunOptions, Runtime, runOptionsSchema } from "../agent/services.js";
import type { ConfiguredRole } from "../config/precedence.js";
import type { Diagram } from "../diagram/diagram.js";
import { mermaidOf } from "../diagram/mermaid.js";
import type { OpenQuestion } from "../human/question.js";
import type { RunResult } from "../run/run.js";
import { Step } from "../run/step.js";
import { defaultStorage, FolderStore, storeFor } from "../store/folder-store.js";
import { TroupeError } from "../util/errors.js";
import { describeFinding, type Finding } from "../util/finding.js";
import { copyJson, isRecord } from "../util/json.js";
import { hasConcealed } from "../util/secrets.js";
import { check, checkOptions, functionOf, listOf } from "../util/validate.js";
import { GraphContext } from "./graph-context.js";
import { graphFileOf, type RunInput, restoreGraph } from "./graph-file.js";
import { contentOf, type Fields, fieldsSchema, pick } from "./keys.js";

export interface GraphResult<Output> extends RunResult {
  /** Unless the reason is "done", only what there is of it so far. */
  readonly output: Output;
  /** What people have yet to answer. */
  readonly questions: readonly OpenQuestion[];
}

export interface AsActionOptions<Input, Output> extends Pick<ActionOptions, "name" | "send_to" | "config"> {
  /** By default the newest message's `data` if that has the input's fields, and else the news as text. */
  readonly input?: (ctx: ActionContext) => Input;
  /** By default a message with the output as its `data`. */
  readonly message?: (output: Output) => MessageInput | undefined;
}

/** @internal One run's state, apart from the journal. */
export interface Performance {
  readonly findings: readonly Finding[];
  /** Raises mistakes in configs and tools. */
  check(play: GraphContext): Promise<unknown>;
  play(play: GraphContext): Promise<void>;
  /** The output, and any further fields of the result, as they stand. */
  result(): { readonly output: unknown };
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
const mostListed = 20;
const resultSchema = z.object({ output: z.union([fieldsSchema, z.string()]) });

export function refuseErrors(name: string, findings: readonly Finding[]): void {
  const errors = findings.filter(({ severity }) => severity === "error");
  if (errors.length === 0) return;
  const list = errors.slice(0, mostListed).map((error) => `\n- ${describeFinding(error)}`);
  if (errors.length > mostListed) list.push(`\n"troupe validate" lists ${errors.length - mostListed} more.`);
  throw new TroupeError("INVALID_GRAPH", `${name} cannot run:${list.join("")}`, { node: errors[0]?.node, findings });
}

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
    const {
      storage,
      recoverPath,
      answers = {},
      signal,
      onEvent,
      attributes,
      maxSteps,
      n_round,
    } = checked as z.output<typeof runOptionsSchema> & Partial<RunInput>;
    const runtime = new Runtime();
    runtime.name = this.name;
    runtime.configure(checked as z.output<typeof runOptionsSchema>);
    if (onEvent) runtime.reporter.events$.subscribe(onEvent);
    runtime.reporter.startLog();

    let given: RunInput;
    if (recoverPath === undefined)
      given = {
        input: this.inputFrom(input ?? {}),
        attributes: attributes && copyJson(attributes, "The attributes", { freeze: true }),
        ...this.givenBy(checked as Options),
      };
    else {
      runtime.store = new FolderStore(recoverPath, { name: this.name });
      given = copyJson(restoreGraph(runtime, await runtime.store.load(), this.name), "The saved input", {
        freeze: true,
      });
      given = await this.#withKeys(runtime, given, options);
      const isOther =
        (input !== undefined && !isDeepStrictEqual(this.inputFrom(input), given.input)) ||
        (attributes && !isDeepStrictEqual(attributes, given.attributes));
      if (isOther)
        runtime.reporter.warn({}, "RECOVERY", "A saved run keeps its own input, so the one given now is not used.");
    }
    given = { ...given, maxSteps: maxSteps ?? given.maxSteps, n_round: n_round ?? given.n_round };
    for (const [id, answer] of Object.entries(answers)) runtime.desk.answer(answer, id);
    if (storage !== undefined || !runtime.store)
      runtime.moveTo(storeFor(storage ?? defaultStorage(this.name), this.name, runtime.store));
    return this.playOn(runtime, given, options, signal);
  }

  /** The saved input with its keys back. Checking the nodes reads their configs, which have the keys. */
  async #withKeys(runtime: Runtime, given: RunInput, options?: Options): Promise<RunInput> {
    if (!runtime.hasConcealedKeys || !hasConcealed(JSON.stringify(given))) return given;
    void runtime.models;
    await this.#sound(runtime, given, options).check(GraphContext.in(runtime, new Step(runtime)));
    return copyJson(runtime.revealed(given), "The saved input", { freeze: true });
  }

  /** @internal Runs alone, in a runtime that is set up. */
  async playOn(
    runtime: Runtime,
    saved: RunInput,
    options?: Options,
    signal?: AbortSignal,
  ): Promise<GraphResult<Output> & More> {
    const given = await this.#withKeys(runtime, saved, options);
    const performance = this.#sound(runtime, given, options);
    // Once before the run, where it reads only the configs: their keys must be known before anything is saved.
    void runtime.models;
    await performance.check(GraphContext.in(runtime, new Step(runtime)));
    const play = async (scope: Step): Promise<"done"> => {
      await this.#play(performance, GraphContext.in(runtime, scope));
      return "done";
    };
    let diagram: Diagram | undefined;
    const snapshot = (): string => {
      diagram ??= this.diagram();
      return graphFileOf(runtime, this.name, given, diagram);
    };
    const result = await runtime.drive({ begin: () => ({}), play, snapshot }, signal);
    const failure = result.reason === "done" ? this.failureOf(performance.result().output as Output) : undefined;
    // A copy, since what nodes share is frozen.
    return {
      ...result,
      ...(failure && { failure }),
      ...structuredClone(performance.result()),
      questions: runtime.desk.open,
    } as GraphResult<Output> & More;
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
    action.findings = () => this.validate();
    action.checkWithin = (asker) => this.checkWithin(asker);
    return action;
  }

  /** @internal */
  async checkWithin({ runtime, scope, role, action }: Caller): Promise<void> {
    for (let host: ConfiguredRole["host"] = [role, action], depth = 0; host; host = host[0].host) {
      if (++depth > 100)
        throw new TroupeError("INVALID_GRAPH", `${this.name} lies inside itself, through a role. Take it out of one.`, {
          node: this.name,
          role: role.name,
        });
    }
    await this.#sound(runtime).check(GraphContext.in(runtime, scope, [role, action]));
  }

  /** @internal */
  async runWithin({ runtime, scope, role, action }: Caller, input: Input): Promise<Output> {
    const given = { input: this.inputFrom(input) };
    const performance = this.#sound(runtime, given);
    const name = scope.numbered(`run ${this.name} ${runtime.secrets.hashOf(JSON.stringify(given.input))}`);
    const { output } = await scope.step({ kind: "graph", name, schema: resultSchema }, async (step) => {
      await this.#play(performance, GraphContext.in(runtime, step, [role, action]));
      return { output: performance.result().output as Fields | string };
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

  #sound(runtime: Runtime, given?: RunInput, options?: Options): Performance {
    const performance = this.perform(given, options);
    refuseErrors(this.name, performance.findings);
    for (const finding of given ? performance.findings : [])
      runtime.reporter.warn({}, "GRAPH", describeFinding(finding));
    return performance;
  }

  async #play(performance: Performance, play: GraphContext): Promise<void> {
    await performance.check(play);
    await performance.play(play);
  }
}
