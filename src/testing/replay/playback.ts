import { z } from "zod";
import { storedPromptSchema } from "../../agent/answers/prompt-log.js";
import { hashOfRequest } from "../../agent/loop.js";
import type { RecordedPorts, Runtime } from "../../agent/services.js";
import { decodeResults } from "../../graph/node-patches.js";
import type { PromptPart } from "../../llm/chat.js";
import type { ToolSpec } from "../../llm/provider.js";
import type { Place } from "../../run/events.js";
import { nameOf, parentOf } from "../../run/paths.js";
import { resultOf, type Step, type StepSpec } from "../../run/step.js";
import { isServer, prefixOf } from "../../tools/mcp-server.js";
import type { Sandbox } from "../../tools/sandbox/sandbox.js";
import { type Tool, toolDefaults } from "../../tools/tool.js";
import { nameOfChoice, type Selection, Toolbox, type ToolChoice } from "../../tools/toolbox.js";
import { TroupeError } from "../../util/errors.js";
import { shortHash } from "../../util/ids.js";
import { redacted } from "../../util/secrets.js";
import { comparable, fits, problemIn, promptText } from "./compare.js";
import { containerKinds, type RecordedStep, type Recording } from "./recording.js";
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

/** The model call or question that is about to be made. */
interface Asking {
  readonly parts: readonly PromptPart[];
  readonly tools?: readonly ToolSpec[];
  /** What the user's own check found wrong with the last answer. */
  readonly problem?: string;
}

/** Of an action, only what it publishes. Its state shows in what it does later. */
function outputOf(kind: string, value: unknown): string {
  const { reply, sent } = Object(value);
  return comparable(kind === "action" ? { reply, sent } : value);
}

/** Answers a run from a tape, and notes where today's code departs from it. */
export class Playback implements RecordedPorts {
  /** Only its paths are ever read, for programs that are not run. */
  readonly sandbox = { python: "python3", home: "" } as Sandbox;
  readonly conductor: Sequencer;
  /** The requests of the latest sitting that the saved run lacks. */
  readonly strays: Asked[] = [];
  readonly changes = new Map<RecordedStep, Change>();
  readonly places = new Map<string, Place>();
  readonly requested = new Set<string>();
  /** What the steps of the latest sitting threw, and at "" what ended it. */
  readonly errors = new Map<string, unknown>();
  readonly #tape: Recording;
  readonly #runtime: Runtime;
  readonly #models = new Set<unknown>();
  /** The saved requests, by the step that made them. */
  readonly #within = new Map<string, RecordedStep[]>();
  /** Those that have been asked for in this sitting. */
  readonly #claimed = new Set<RecordedStep>();
  #serverTools: Map<string, Tool> | undefined;
  #asking: Asking | undefined;
  #scratch: Scratch | undefined;
  #isClosed = false;

  constructor(tape: Recording, runtime: Runtime) {
    this.#tape = tape;
    this.#runtime = runtime;
    this.conductor = new Sequencer(tape, runtime);
    for (const cue of tape.steps.filter(({ kind }) => !containerKinds.has(kind))) {
      const siblings = this.#within.get(parentOf(cue.path)) ?? [];
      siblings.push(cue);
      this.#within.set(parentOf(cue.path), siblings);
    }
    for (const { kind, value } of tape.history.entries)
      if (kind === "call") this.#models.add(Object(value).insteadOf ?? Object(value).model);
    runtime.recording = this;
    runtime.moveTo(undefined);
    runtime.reloadConfig();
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

  perform<T>(step: Step, spec: StepSpec<T>, body: (scope: Step) => Promise<T>): Promise<T> {
    this.#assertOpen();
    const holdsOthers = containerKinds.has(spec.kind);
    return this.conductor.watch(step.path, holdsOthers, () =>
      holdsOthers ? this.#hold(step, spec, body) : this.#serve(step, spec),
    );
  }

  valueAt<T>(path: string, schema: z.ZodType<T>): T | undefined {
    const entry = this.#tape.results.get(path);
    // An instant is not waited for, so its cue is met here.
    for (const cue of this.#tape.byPath.get(path) ?? []) if (!containerKinds.has(cue.kind)) this.conductor.met.add(cue);
    return entry && resultOf({ ...entry, path }, { schema });
  }

  turnOfRole(role: string): Promise<void> | undefined {
    return this.conductor.turnOfRole(role);
  }

  takesFailure(error: unknown): boolean {
    this.errors.set("", error);
    return !this.#isClosed;
  }

  hashOf(scope: Step, request: readonly unknown[], parts: readonly PromptPart[], tools?: readonly ToolSpec[]): string {
    const [model, ...asked] = request;
    const [, schema, lastAnswer] = asked;
    this.#asking = { parts, tools, problem: lastAnswer === undefined ? undefined : problemIn(parts, Boolean(schema)) };
    const asReal = (_: string, value: unknown): unknown => (typeof value === "string" ? this.#asReal(value) : value);
    const rest: unknown[] = this.#scratch ? JSON.parse(JSON.stringify(asked, asReal)) : asked;
    const hashes = [model, ...this.#models].map((name) => hashOfRequest(scope, [name, ...rest]));
    const isAt = (hash: string): RecordedStep | undefined => this.#tape.byPath.get(scope.pathOf(`${hash}#1`))?.at(-1);
    // The latest, since a run that was resumed with another model asked again.
    const [known] = hashes
      .filter(isAt)
      .sort((a, b) => (isAt(b) as RecordedStep).entry.n - (isAt(a) as RecordedStep).entry.n);
    return known ?? (hashes[0] as string);
  }

  async selectTools(choices: readonly ToolChoice[]): Promise<Selection> {
    const local = new Toolbox(this.#runtime, () => new Map());
    local.registry = this.#runtime.toolbox.registry;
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

  toolsAt(path: string): Tool[] {
    return this.#standInsFor(this.#within.get(path) ?? []);
  }

  /** Never the real one, since code may write there with node:fs. */
  workspaceFor(folder: string): string {
    this.#assertOpen();
    if (this.#scratch) return this.#scratch.folder;
    this.#scratch = new Scratch(folder);
    if (this.caveat) this.#runtime.reporter.warn({}, "RECOVERY", this.caveat);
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
    return this.#asReal(this.#runtime.secrets.scrub(text));
  }

  textOf({ entry, path, kind }: RecordedStep): string {
    const request = this.#tape.history.prompts.requestOf(entry);
    if (request) return promptText(request.parts);
    return typeof entry.prompt === "string" ? entry.prompt : nameIn(path, kind);
  }

  /** The tools that a saved call offered. Runs of early versions have only their names. */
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

  async #hold<T>(step: Step, { kind, schema }: StepSpec<T>, body: (scope: Step) => Promise<T>): Promise<T> {
    const { path } = step;
    try {
      const value = await body(step);
      const cue = this.#nextAt(path);
      if (!cue || cue.failure) return value;
      await this.conductor.turnOf(path, cue);
      const texts = (was: unknown, is: unknown) => [outputOf(kind, was), this.asSaved(outputOf(kind, is))] as const;
      let [saved, today] = texts(cue.entry.value, value);
      const decoded =
        !fits(saved, today) && decodeResults(schema, [cue.entry.value, value], (json) => this.asSaved(json));
      if (decoded) [saved, today] = texts(...decoded);
      const what = kind === "action" ? "it publishes something else" : "its output differs";
      if (!fits(saved, today)) this.changes.set(cue, { what, saved, today });
      return value;
    } catch (error) {
      if (this.#runtime.isPause(error)) throw error;
      this.errors.set(path, error);
      await this.conductor.turnToFail(path);
      throw error;
    } finally {
      this.places.set(path, step.place);
    }
  }

  async #serve<T>(step: Step, spec: StepSpec<T>): Promise<T> {
    const { path, place } = step;
    const { kind, about = nameIn(path, kind) } = spec;
    const asking = kind === "call" || kind === "answer" ? this.#asking : undefined;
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
      kind === "call" && entry.prompt
        ? (this.changeOfTools(cue as RecordedStep, asking?.tools) ??
          this.#changeOfProblem(cue as RecordedStep, asking?.problem))
        : undefined;
    if (change) this.changes.set(cue as RecordedStep, change);
    return resultOf({ ...entry, path, ...(failure !== undefined && { kind: "failure", value: failure }) }, spec);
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
