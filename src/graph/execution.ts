import { isDeepStrictEqual } from "node:util";
import type { RunExecution } from "../agent/launch.js";
import { type AgentRun, type AgentStep, createRun } from "../agent/services.js";
import type { Diagram } from "../diagram/diagram.js";
import type { OpenQuestion } from "../human/question.js";
import type { RunResult, StartOptions } from "../run/lifecycle.js";
import { Step } from "../run/step.js";
import { defaultStorage } from "../store/folder-store.js";
import { selectRunStore } from "../store/select-store.js";
import type { StoredRun } from "../store/store.js";
import { refuseMinifiedName } from "../util/class-names.js";
import { TroupeError } from "../util/errors.js";
import { describeFinding, type Finding } from "../util/finding.js";
import { cloneJson, copyJson } from "../util/json.js";
import { hasConcealed } from "../util/secrets.js";
import { type DefinedFlow, type FlowInstance, flowKey, parseInput, servicesKey } from "./definition.js";
import { GraphContext } from "./graph-context.js";
import { graphSnapshot, type RunInput, restoreGraph } from "./graph-file.js";

/** What the `run` of a graph, workflow or pattern returns. */
export interface GraphResult<Output> extends RunResult {
  /** The graph's output. It is partial unless the reason is "done". */
  readonly output: Output;
  /** The questions that are still waiting for a person's answer. */
  readonly questions: readonly OpenQuestion[];
}

/** What one launch of a graph is given. */
export interface GraphInput<Options> {
  readonly input?: unknown;
  /** The run options that are specific to this kind of graph. */
  readonly options: Options & Pick<RunInput, "attributes" | "maxSteps" | "n_round">;
}

const maxListed = 20;

export function throwIfInvalid(name: string, findings: readonly Finding[]): void {
  const errors = findings.filter(({ severity }) => severity === "error");
  if (errors.length === 0) return;
  const list = errors.slice(0, maxListed).map((error) => `\n- ${describeFinding(error)}`);
  if (errors.length > maxListed) list.push(`\n"troupe validate" lists ${errors.length - maxListed} more.`);
  throw new TroupeError("INVALID_GRAPH", `${name} cannot run:${list.join("")}`, { node: errors[0]?.node, findings });
}

/** Throws if the graph has an error. Without `given`, the instance is only for validation. */
export function instantiate<Options>(
  graph: DefinedFlow<Options>,
  run: AgentRun,
  given?: RunInput,
  options?: Options,
): FlowInstance {
  if (run.store) refuseMinifiedName(graph, "A graph");
  const instance = graph[flowKey].instantiate(given, options);
  throwIfInvalid(graph.name, instance.findings);
  for (const finding of given ? instance.findings : []) run.reporter.warn({}, "GRAPH", describeFinding(finding));
  return instance;
}

export async function checkAndRun(instance: FlowInstance, context: GraphContext): Promise<void> {
  await instance.check(context);
  await instance.run(context);
}

/** A graph's own run. It has no state but its steps: a resumed one runs again from its start. */
export class GraphExecution<Options, Output> implements RunExecution<GraphInput<Options>, GraphResult<Output>> {
  readonly run: AgentRun;
  readonly #graph: DefinedFlow<Options>;
  #given: RunInput | undefined;
  #instance: FlowInstance | undefined;
  #diagram: Diagram | undefined;

  constructor(graph: DefinedFlow<Options>) {
    this.#graph = graph;
    this.run = createRun(graph.name);
    this.run.services.user.graph = graph;
    this.run.services.user.configure({ services: Reflect.get(graph, servicesKey) });
    this.run.store = selectRunStore(defaultStorage(graph.name), graph.name);
  }

  restore(stored: StoredRun): void {
    this.continueFrom(restoreGraph(this.run, stored));
  }

  /** Uses a saved run's input instead of a new one. */
  continueFrom(saved: RunInput): void {
    this.#given = copyJson(saved, "The saved input", { freeze: true });
  }

  async prepare(launched: GraphInput<Options>): Promise<void> {
    const { options } = launched;
    const mayMeanResume = !this.#given && launched.input === undefined && "storage" in Object(options);
    const given = this.#given ? await this.#savedInput(this.#given, launched) : this.#newInput(launched);
    this.#given = { ...given, maxSteps: options.maxSteps ?? given.maxSteps, n_round: options.n_round ?? given.n_round };
    this.#instance = await this.#check(this.#given, options).catch((error) => {
      if (mayMeanResume && error?.code === "INVALID_ARGUMENT")
        error.message += " No input was given. To resume a saved run, give recoverPath.";
      throw error;
    });
  }

  begin(): StartOptions {
    return {};
  }

  snapshot(): Iterable<string> {
    this.#diagram ??= this.#graph[flowKey].diagram();
    return graphSnapshot(this.run, this.#graph.name, this.#given as RunInput, this.#diagram);
  }

  async schedule(root: AgentStep): Promise<"done"> {
    await checkAndRun(this.#instance as FlowInstance, GraphContext.in(root).withMiddlewareOf(this.#graph));
    return "done";
  }

  result(stop: RunResult): GraphResult<Output> {
    // A copy, because the values that nodes share are frozen.
    const own = cloneJson((this.#instance as FlowInstance).result());
    const failure = stop.reason === "done" ? this.#graph.failureOf(own.output as never) : undefined;
    return {
      ...stop,
      ...(failure && { failure }),
      ...own,
      questions: this.run.services.questions.open,
    } as GraphResult<Output>;
  }

  #newInput({ input, options }: GraphInput<Options>): RunInput {
    return {
      input: parseInput(this.#graph, input ?? {}),
      attributes: options.attributes && copyJson(options.attributes, "The attributes", { freeze: true }),
      ...this.#graph[flowKey].optionsToSave?.(options),
    };
  }

  async #savedInput(saved: RunInput, { input, options }: GraphInput<Options>): Promise<RunInput> {
    const { run } = this;
    let given = saved;
    if (run.hasConcealedKeys && hasConcealed(JSON.stringify(saved))) {
      // Checking the nodes reads their configs, which have the keys.
      await this.#check(saved, options);
      given = copyJson(run.reveal(saved), "The saved input", { freeze: true });
    }
    const differs =
      (input !== undefined && !isDeepStrictEqual(parseInput(this.#graph, input), given.input)) ||
      (options.attributes && !isDeepStrictEqual(options.attributes, given.attributes));
    if (differs)
      run.reporter.warn({}, "RECOVERY", "A saved run keeps its own input, so the one given now is not used.");
    return given;
  }

  /** Before the run starts, this reads only the configs. Their keys must be known before anything is saved. */
  async #check(given: RunInput, options: Options): Promise<FlowInstance> {
    const instance = instantiate(this.#graph, this.run, given, options);
    this.run.services.loadConfig();
    await instance.check(GraphContext.in(new Step(this.run)));
    this.run.services.models.precedence.roleEntries.assertNoneLost();
    return instance;
  }
}
