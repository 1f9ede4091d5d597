import { z } from "zod";
import { isByMiddleware } from "../../agent/answers/ask-model.js";
import { storedPromptSchema } from "../../agent/answers/prompt-log.js";
import type { RunExecution } from "../../agent/launch.js";
import { launch, moveTo } from "../../agent/launch.js";
import type { AgentRequest, RequestIdentity } from "../../agent/request-key.js";
import { hashRequest } from "../../agent/request-key.js";
import type { AgentRun } from "../../agent/services.js";
import { decodeResults } from "../../graph/node-patches.js";
import type { Provider, ToolSpec } from "../../llm/provider.js";
import { isContainer } from "../../run/entries.js";
import type { RunResult } from "../../run/lifecycle.js";
import { resultOfRun } from "../../run/lifecycle.js";
import { nameOf, parentOf } from "../../run/paths.js";
import type { Place } from "../../run/reporting/events.js";
import { savedValue } from "../../run/saved-result.js";
import type { Step, StepInterceptor, StepResult, StepSpec, ValueSpec } from "../../run/step.js";
import { isServer, prefixOf } from "../../tools/mcp-server.js";
import type { Sandbox } from "../../tools/sandbox/sandbox.js";
import { type Tool, toolDefaults } from "../../tools/tool.js";
import { nameOfChoice, type Selection, Toolbox, type ToolChoice } from "../../tools/toolbox.js";
import { TroupeError } from "../../util/errors.js";
import { shortHash } from "../../util/ids.js";
import { redacted } from "../../util/secrets.js";
import { StandInModels } from "../stand-in-models.js";
import { comparable, fits, problemIn, promptText } from "./compare.js";
import type { RecordedStep, Recording } from "./recording.js";
import { Scratch } from "./scratch.js";
import { Sequencer } from "./sequencer.js";

/** A request of today's. */
export interface Asked {
  readonly path: string;
  readonly kind: string;
  readonly place: Place;
  readonly text: string;
  readonly tools?: readonly ToolSpec[];
}

/** A step that today's code also has, but with another output or other tools. */
export interface Change {
  readonly what: string;
  readonly saved: string;
  readonly today: string;
}

const neverCalled: Provider = {
  complete: () => Promise.reject(new TroupeError("UNEXPECTED_CALL", "A replay calls no model.")),
};

/** Of an action, only what it publishes. Its state shows in what it does later. */
function outputOf(kind: string, value: unknown): string {
  const { reply, sent } = Object(value);
  return comparable(kind === "action" ? { reply, sent } : value);
}

/** Answers a run from a tape, and notes where today's code departs from it. */
export class Playback implements StepInterceptor {
  readonly conductor: Sequencer;
  /** The requests of the latest sitting that the saved run lacks. */
  readonly strays: Asked[] = [];
  readonly changes = new Map<RecordedStep, Change>();
  readonly places = new Map<string, Place>();
  readonly requested = new Set<string>();
  /** What the steps of the latest sitting threw, and at "" what ended it. */
  readonly errors = new Map<string, unknown>();
  readonly #tape: Recording;
  readonly #run: AgentRun;
  readonly #models = new Set<string>();
  /** The saved requests, by the step that made them. */
  readonly #within = new Map<string, RecordedStep[]>();
  /** Those that have been asked for in this sitting. */
  readonly #claimed = new Set<RecordedStep>();
  #serverTools: Map<string, Tool> | undefined;
  #scratch: Scratch | undefined;
  #isClosed = false;

  constructor(tape: Recording, run: AgentRun) {
    this.#tape = tape;
    this.#run = run;
    this.conductor = new Sequencer(tape, run);
    for (const cue of tape.steps.filter(({ kind }) => !isContainer(kind))) {
      const siblings = this.#within.get(parentOf(cue.path)) ?? [];
      siblings.push(cue);
      this.#within.set(parentOf(cue.path), siblings);
    }
    for (const { kind, value } of tape.history.entries)
      if (kind === "call") this.#models.add(Object(value).insteadOf ?? Object(value).model);
    moveTo(run, undefined);
    run.isDryRun = true;
    this.#replaceServices();
  }

  beginSitting(): void {
    this.strays.length = 0;
    this.errors.clear();
    this.#claimed.clear();
  }

  close(): void {
    this.#isClosed = true;
    this.#scratch?.remove();
  }

  perform<T>(step: Step, spec: StepSpec<T>, body: () => Promise<StepResult<T>>): Promise<StepResult<T>> {
    this.#assertOpen();
    const holdsOthers = isContainer(spec.kind);
    return this.conductor.watch(step.path, holdsOthers, async () =>
      holdsOthers ? this.#hold(step, spec, body) : { value: await this.#serve(step, spec) },
    );
  }

  valueAt<T>(path: string, { kind, schema }: ValueSpec<T>): T | undefined {
    // A replay is there to show what today's tools change, and it spends nothing.
    if (kind === "specs" || kind === "spent") return undefined;
    const entry = this.#tape.results.get(path);
    // A value is not waited for, so its cue is met here.
    for (const cue of this.#tape.byPath.get(path) ?? []) if (!isContainer(cue.kind)) this.conductor.met.add(cue);
    if (!entry) return kind === "again" ? (false as T) : undefined;
    const { at, raced: _, ...order } = Object(entry.value);
    // An image may be stored in an earlier step. Calls whose order timing decided are given their saved order here.
    const value =
      kind === "image" && typeof at === "string"
        ? this.#tape.results.get(at)?.value
        : kind === "order"
          ? order
          : entry.value;
    return savedValue({ ...entry, path, value }, schema);
  }

  /** Launches a run. What would have failed it is the replay's to judge. */
  async launch<Input, Result extends RunResult>(
    execution: RunExecution<Input, Result>,
    input: Input,
    signal: AbortSignal,
  ): Promise<Result> {
    const { run } = execution;
    const entries = run.journal.length;
    try {
      return await launch(execution, input, { signal, interceptor: this });
    } catch (error) {
      if (run.status !== "failed" || run.journal.length === entries) throw error;
      this.errors.set("", error);
      return execution.result(resultOfRun(run, "aborted"));
    }
  }

  /** The key by which the saved run knows a request. */
  #requestKey(parent: Step, { identity }: AgentRequest): string {
    const asReal = (_: string, value: unknown): unknown => (typeof value === "string" ? this.#asReal(value) : value);
    const real: RequestIdentity = this.#scratch ? JSON.parse(JSON.stringify(identity, asReal)) : identity;
    const hashes = [identity.model, ...this.#models].map((model) => hashRequest(parent, { ...real, model }));
    const isAt = (hash: string): RecordedStep | undefined => this.#tape.byPath.get(parent.pathOf(`${hash}#1`))?.at(-1);
    // The latest, since a run that was resumed with another model asked again.
    const [known] = hashes
      .filter(isAt)
      .sort((a, b) => (isAt(b) as RecordedStep).entry.n - (isAt(a) as RecordedStep).entry.n);
    return known ?? (hashes[0] as string);
  }

  #replaceServices(): void {
    const run = this.#run;
    const { services } = run;
    const { workspace, tools } = services;
    services.requestKey = (parent, request) => this.#requestKey(parent, request);
    // A replay may have no `models:` to look a name up in.
    services.createModels = (configs) =>
      new StandInModels(
        run,
        configs.filter((config) => typeof config !== "string"),
        neverCalled,
      );
    // Only its paths are ever read, for programs that are not run.
    services.sandbox = { open: async () => ({ python: "python3", home: "" }) as Sandbox };
    services.tools = {
      registry: tools.registry,
      check() {},
      select: (choices) => this.#selectTools(choices),
      standInsAt: (path) => this.#standInsFor(this.#within.get(path) ?? []),
    };
    services.workspace = {
      given: workspace.given,
      get path() {
        return workspace.path;
      },
      open: () => this.#workspaceFor(workspace.path),
      enter: () => this.#assertOpen(),
      leave() {},
      relativePath: (path) => workspace.relativePath(this.#asReal(path)),
      savedFrom: () => undefined,
    };
    services.forgetConfig();
  }

  async #selectTools(choices: readonly ToolChoice[]): Promise<Selection> {
    const local = new Toolbox(this.#run, () => new Map());
    local.registry = this.#run.services.tools.registry;
    const isLocal = (choice: ToolChoice): boolean => {
      try {
        local.check([choice]);
        return typeof choice === "string" || !isServer(choice);
      } catch {
        return false;
      }
    };
    const selection = await local.select(choices.filter(isLocal));
    const [tools, named] = [new Map(selection.tools), new Set(selection.named)];
    for (const choice of choices.filter((each) => each === "<all>" || !isLocal(each)).map(nameOfChoice)) {
      this.#serverTools ??= new Map(this.#standInsFor(this.#tape.steps).map((tool) => [tool.name, tool]));
      for (const [name, tool] of this.#serverTools) {
        const isMeant = choice === "<all>" ? name.includes("__") : name === choice || name.startsWith(prefixOf(choice));
        if (isMeant && !tools.has(name)) tools.set(name, tool);
        if (name === choice) named.add(tool);
      }
    }
    return { tools, named };
  }

  /** Never the real one, since code may write there with node:fs. */
  #workspaceFor(folder: string): string {
    this.#assertOpen();
    if (this.#scratch) return this.#scratch.folder;
    this.#scratch = new Scratch(folder);
    if (this.caveat) this.#run.reporter.warn({}, "RECOVERY", this.caveat);
    return this.#scratch.folder;
  }

  /** Why a difference may be the replay's own doing. */
  get caveat(): string | undefined {
    const leftOut = this.#scratch?.leftOut ?? [];
    if (leftOut.length === 0) return undefined;
    const what = `The replay's copy of the workspace lacks ${leftOut.length} links, unreadable files or files over its limit, such as ${leftOut[0]}.`;
    return `${what} Read them with ctx.files.`;
  }

  /** A text of today's as it would have been saved. */
  asSaved(text: string): string {
    return this.#asReal(this.#run.secrets.scrub(text));
  }

  textOf({ entry, path, kind }: RecordedStep): string {
    const request = this.#tape.history.prompts.requestOf(entry);
    if (request) return promptText(request.parts);
    return typeof entry.prompt === "string" ? entry.prompt : nameIn(path, kind);
  }

  /** The tools that a saved call offered. */
  toolsOf({ entry }: RecordedStep): Partial<ToolSpec>[] {
    const part = storedPromptSchema.safeParse(entry.prompt).data?.find((each) => "tools" in each);
    if (!part?.specs) return part?.tools.map((name) => ({ name })) ?? [];
    const request = this.#tape.history.prompts.requestOf({ ...entry, prompt: [{ role: "user", id: part.specs.id }] });
    return JSON.parse(request?.parts[0]?.content ?? "[]");
  }

  /** How today's tools differ from those of a saved call, if they do. */
  changeOfTools(cue: RecordedStep, offered: readonly ToolSpec[] = []): Change | undefined {
    const saved = this.toolsOf(cue);
    const listed = (tools: readonly Partial<ToolSpec>[]): string =>
      tools
        .map(({ name, ...rest }) => (saved.every((tool) => tool.parameters) ? comparable(rest, name) : name))
        .sort()
        .join("\n");
    const change = { what: "only the tools differ", saved: listed(saved), today: this.asSaved(listed(offered)) };
    return fits(change.saved, change.today) ? undefined : change;
  }

  /** A correction is in no hash, so it is compared here. */
  #changeOfProblem({ entry }: RecordedStep, problem: string | undefined): Change | undefined {
    const saved = problem && problemIn(this.#tape.history.prompts.requestOf(entry)?.parts ?? [], false);
    if (!problem || !saved || fits(saved, this.asSaved(problem))) return undefined;
    return { what: "what the model is told of its unusable answer differs", saved, today: this.asSaved(problem) };
  }

  #asReal(text: string): string {
    return this.#scratch?.asReal(text) ?? text;
  }

  #assertOpen(): void {
    if (this.#isClosed)
      throw new TroupeError("INVALID_ARGUMENT", "This team was used for a replay. Make a new one to run.");
  }

  #standInsFor(cues: readonly RecordedStep[]): Tool[] {
    return cues
      .flatMap((cue) => this.toolsOf(cue))
      .map(({ name = "", description = "", parameters = {} }) => ({
        ...toolDefaults,
        name,
        description,
        parameters,
        input: z.unknown(),
        run: () => undefined,
      }));
  }

  #nextAt(path: string): RecordedStep | undefined {
    return this.#tape.byPath.get(path)?.find((cue) => !this.conductor.met.has(cue));
  }

  async #hold<T>(step: Step, spec: StepSpec<T>, body: () => Promise<StepResult<T>>): Promise<StepResult<T>> {
    const { path } = step;
    const { kind, schema } = spec;
    try {
      const recorded = spec.readsOutside ? this.valueAt(path, spec) : undefined;
      const result = recorded === undefined ? await body() : { value: recorded };
      const { value } = result;
      const cue = this.#nextAt(path);
      if (!cue || cue.failure) return result;
      await this.conductor.turnOf(path, cue);
      const texts = (was: unknown, is: unknown) => [outputOf(kind, was), this.asSaved(outputOf(kind, is))] as const;
      let [saved, today] = texts(cue.entry.value, value);
      const decoded =
        !fits(saved, today) && decodeResults(schema, [cue.entry.value, value], (json) => this.asSaved(json));
      if (decoded) [saved, today] = texts(...decoded);
      const what = kind === "action" ? "it publishes something else" : "its output differs";
      if (!fits(saved, today)) this.changes.set(cue, { what, saved, today });
      return result;
    } catch (error) {
      if (this.#run.isPause(error)) throw error;
      this.errors.set(path, error);
      await this.conductor.turnToFail(path);
      throw error;
    } finally {
      this.places.set(path, step.place);
    }
  }

  async #serve<T>(step: Step, spec: StepSpec<T>): Promise<T> {
    const { path, place } = step;
    const { kind, input } = spec;
    const about = typeof input === "string" ? input : nameIn(path, kind);
    const asking = kind === "call" || kind === "answer" ? (input as AgentRequest) : undefined;
    const problem =
      asking?.identity.rejected === undefined ? undefined : problemIn(asking.parts, Boolean(asking.identity.schema));
    const asked = (): Asked => {
      const parts = asking?.parts.map((part) => ({ ...part, images: part.images?.map((image) => shortHash(image)) }));
      const text = this.asSaved(parts ? promptText(parts) : about);
      return { path, kind, place, text, tools: asking?.tools };
    };
    const cue = this.#nextAt(path) ?? this.#byText(asked(), about);
    this.requested.add(path).add(cue?.path ?? path);
    if (cue) this.#claimed.add(cue);
    else this.strays.push(asked());
    await this.conductor.turnOf(path, cue);
    const { entry, failure } = cue as RecordedStep;
    const change =
      kind === "call" && entry.prompt && !isByMiddleware(entry.prompt)
        ? (this.changeOfTools(cue as RecordedStep, asking?.tools) ??
          this.#changeOfProblem(cue as RecordedStep, problem))
        : undefined;
    if (change) this.changes.set(cue as RecordedStep, change);
    return savedValue(
      { ...entry, path, ...(failure !== undefined && { kind: "failure", value: failure }) },
      spec.schema,
    );
  }

  /** The hash of a request cannot be made again if it held a key or the workspace's path, or its model never answered. */
  #byText({ path, kind, text }: Asked, about: string): RecordedStep | undefined {
    const namesWorkspace = this.#asReal(about) !== about;
    return this.#within.get(parentOf(path))?.find((cue) => {
      if (cue.kind !== kind || this.conductor.met.has(cue) || this.#claimed.has(cue)) return false;
      const saved = this.textOf(cue);
      if (kind === "file")
        return (
          (namesWorkspace && text === saved) ||
          ((namesWorkspace || text.includes(redacted)) && text.startsWith(`${saved}\n`))
        );
      return (namesWorkspace || cue.failure !== undefined || saved.includes(redacted)) && fits(saved, text);
    });
  }
}

/** What the name of a step says of it, without its hashes. */
function nameIn(path: string, kind: string): string {
  return (
    nameOf(path)
      .replace(/\b[\da-f]{12,16}\b(#\d+)?|#1$/g, "")
      .trim() || kind
  );
}
