import { isByMiddleware } from "../../agent/answers/ask-model.js";
import { launch, type RunExecution } from "../../agent/launch.js";
import { followRenames } from "../../agent/renames/renamed-steps.js";
import type { AgentRequest } from "../../agent/request-key.js";
import type { AgentRun } from "../../agent/services.js";
import type { Rerun } from "../../agent/tool-calls/delegate.js";
import { withHashes } from "../../llm/chat.js";
import type { ToolSpec } from "../../llm/provider.js";
import { isContainer } from "../../run/entries.js";
import { type RunResult, resultOfRun } from "../../run/lifecycle.js";
import { parentOf } from "../../run/paths.js";
import type { Place } from "../../run/reporting/events.js";
import { parseResult } from "../../run/saved-result.js";
import type { Step, StepInterceptor, StepResult, StepSpec, ValueSpec } from "../../run/step.js";
import { isRecord } from "../../util/json.js";
import { redacted } from "../../util/secrets.js";
import { type Change, ChangeFinder, readableName } from "./changes.js";
import { matchesSaved, promptText } from "./compare.js";
import type { RecordedEvent, RecordedSession, Recording } from "./recording.js";
import { Sequencer } from "./sequencer.js";
import { ReplayServices } from "./services.js";

/** An effect that today's code asks for. */
export interface EffectRequest {
  readonly path: string;
  readonly kind: string;
  readonly place: Place;
  readonly text: string;
  readonly tools?: readonly ToolSpec[];
}

/** Answers a run's effects from a recording, and collects the differences from it. */
export class Playback implements StepInterceptor {
  readonly sequencer: Sequencer;
  readonly services: ReplayServices;
  readonly findChange: ChangeFinder;
  /** The requests of the latest session that the saved run lacks. */
  readonly unexpected: EffectRequest[] = [];
  readonly changes = new Map<RecordedEvent, Change>();
  /** The role or node of each container that has run, by its path. */
  readonly places = new Map<string, Place>();
  /** The paths of the effects that were asked for. */
  readonly requested = new Set<string>();
  /** The paths of the tool calls whose role, team or graph has run again. */
  readonly delegated = new Set<string>();
  /** What the steps of the latest session threw, and at "" what ended it. */
  readonly errors = new Map<string, unknown>();
  readonly #recording: Recording;
  readonly #run: AgentRun;
  /** The saved effects that have been asked for in this session. */
  readonly #claimed = new Set<RecordedEvent>();

  constructor(recording: Recording, run: AgentRun) {
    this.#recording = recording;
    this.#run = run;
    this.sequencer = new Sequencer(recording, run);
    this.services = new ReplayServices(recording, run);
    const { renames, history } = recording;
    const namesIn = (path: string): string[] => recording.namesIn(path);
    if (renames) followRenames(run, { renamesAt: () => renames, namesIn, roles: () => history.team.roles });
    this.findChange = new ChangeFinder(
      recording.history.prompts,
      (text) => this.services.asSaved(text),
      this.services.isServerTool,
      renames,
    );
  }

  /** Launches the run for one session. If the run fails, the error goes into `errors`. */
  runSession<Input, Result extends RunResult>(
    session: RecordedSession,
    execution: RunExecution<Input, Result>,
    input: Input,
    publish?: Parameters<Sequencer["runSession"]>[2],
  ): Promise<Result> {
    this.unexpected.length = 0;
    this.errors.clear();
    this.#claimed.clear();
    const { run } = execution;
    const start = async (signal: AbortSignal): Promise<Result> => {
      const entries = run.journal.length;
      try {
        return await launch(execution, input, { signal, interceptor: this });
      } catch (error) {
        if (run.status !== "failed" || run.journal.length === entries) throw error;
        this.errors.set("", error);
        return execution.result(resultOfRun(run, "aborted"));
      }
    };
    return this.sequencer.runSession(session, start, publish);
  }

  perform<T>(step: Step, spec: StepSpec<T>, body: () => Promise<StepResult<T>>): Promise<StepResult<T>> {
    this.services.assertOpen();
    if (spec.kind === "tool" && spec.input && this.#recording.delegations.has(step.path))
      return this.sequencer.runStep(step.path, "part", () => this.#runDelegation(step, spec));
    return this.sequencer.runStep(step.path, spec.kind, async () =>
      isContainer(spec.kind) ? this.#runContainer(step, spec, body) : { value: await this.#serveEffect(step, spec) },
    );
  }

  valueAt<T>(path: string, { kind, schema }: ValueSpec<T>): T | undefined {
    // A replay must show a change in today's tools, and it spends nothing.
    if (kind === "specs" || kind === "spent") return undefined;
    // A value is never held, so its event is matched here.
    for (const event of this.#recording.stepsAt(path)) if (!isContainer(event.kind)) this.sequencer.matched.add(event);
    const entry = this.#recording.resultAt(path);
    if (!entry) return kind === "again" ? schema.parse(false) : undefined;
    let { value } = entry;
    // An image or a file may be stored in an earlier step.
    if ((kind === "image" || kind === "document") && isRecord(value) && typeof value.at === "string")
      value = this.#recording.resultAt(value.at)?.value;
    // A resume refuses calls whose order was a race. Here the sequencer gives them their saved order.
    if (kind === "order" && isRecord(value)) value = { ...value, raced: undefined };
    return parseResult({ ...entry, path, value }, schema);
  }

  #nextEventAt(path: string): RecordedEvent | undefined {
    return this.#recording.stepsAt(path).find((event) => !this.sequencer.matched.has(event));
  }

  async #runContainer<T>(step: Step, spec: StepSpec<T>, body: () => Promise<StepResult<T>>): Promise<StepResult<T>> {
    const { path } = step;
    if (this.#recording.isOfRetiredRole(path)) {
      // Its placeholder has no state for the saved changes to apply to.
      return { value: { ...(await this.#serveEffect(step, spec)), state: undefined, plan: undefined } };
    }
    try {
      const recorded = spec.readsOutside ? this.valueAt(path, spec) : undefined;
      const result = recorded === undefined ? await body() : { value: recorded };
      const event = this.#nextEventAt(path);
      if (!event || event.error) return result;
      await this.sequencer.hold(path, event);
      const change = this.findChange.inOutput(event, result.value, spec.schema);
      if (change) this.changes.set(event, change);
      if (change || !this.#recording.renames || event.entry.kind !== "action") return result;
      // A text may have an old name in it, and the later requests have that text.
      const { reply, sent } = event.entry.value;
      return { ...result, value: { ...result.value, reply, sent } };
    } catch (error) {
      if (this.#run.isPause(error)) throw error;
      this.errors.set(path, error);
      await this.sequencer.holdFailure(path);
      throw error;
    } finally {
      this.places.set(path, step.place);
    }
  }

  /** Runs the role, team or graph of a tool call again. The rest of the call is served as any effect is. */
  async #runDelegation<T>(step: Step, spec: StepSpec<T>): Promise<StepResult<T>> {
    this.delegated.add(step.path);
    try {
      await this.#recording.delegations.rerun(step, spec.input as Rerun);
    } catch (error) {
      // If the saved call ended all the same, its result says what came of this error.
      if (this.#run.isPause(error) || !this.#nextEventAt(step.path)) throw error;
    }
    return { value: await this.#serveEffect(step, spec) };
  }

  async #serveEffect<T>(step: Step, { kind, input, schema }: StepSpec<T>): Promise<T> {
    const { path, place } = step;
    const inputText = typeof input === "string" ? input : readableName(path, kind);
    const request = kind === "call" || kind === "answer" ? (input as AgentRequest) : undefined;
    const describe = (): EffectRequest => {
      const parts = request?.parts.map(withHashes);
      const text = this.services.asSaved(parts ? promptText(parts) : inputText);
      return { path, kind, place, text, tools: request?.tools };
    };
    const found = this.#nextEventAt(path) ?? this.#findByText(describe(), inputText);
    this.requested.add(path).add(found?.path ?? path);
    if (found) this.#claimed.add(found);
    else this.unexpected.push(describe());
    await this.sequencer.hold(path, found);
    // Only a step that has an event is ever released.
    const event = found as RecordedEvent;
    const { entry, error } = event;
    if (kind === "call" && request && entry.prompt && !isByMiddleware(entry.prompt)) {
      const change = this.findChange.inTools(event, request.tools) ?? this.findChange.inCorrection(event, request);
      if (change) this.changes.set(event, change);
    }
    return parseResult({ ...entry, path, ...(error && { kind: "failure", value: error }) }, schema);
  }

  /** The hash of a request cannot be made again if it held a key or the workspace's path, or its model never answered. */
  #findByText({ path, kind, text }: EffectRequest, inputText: string): RecordedEvent | undefined {
    const namesWorkspace = this.services.withRealPaths(inputText) !== inputText;
    return this.#recording.effectsIn(parentOf(path)).find((event) => {
      if (event.kind !== kind || this.sequencer.matched.has(event) || this.#claimed.has(event)) return false;
      const saved = this.findChange.savedInput(event);
      if (kind === "file")
        return (
          (namesWorkspace && text === saved) ||
          ((namesWorkspace || text.includes(redacted)) && text.startsWith(`${saved}\n`))
        );
      return (namesWorkspace || event.error !== undefined || saved.includes(redacted)) && matchesSaved(saved, text);
    });
  }
}
