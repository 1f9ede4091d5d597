import { z } from "zod";
import { instantiate } from "../agent/action.js";
import { keepMemories } from "../agent/effects/recall.js";
import { actionName, everyone, type Message, type MessageInput, type Named, toMessage } from "../agent/message.js";
import type { OpenQuestion } from "../human/question.js";
import type { Run, RunResult, Schedule } from "../run/run.js";
import { TroupeError } from "../util/errors.js";
import { check, listOf } from "../util/validate.js";
import type { TeamEntries } from "./entries.js";
import { failureIn } from "./failure.js";
import { watchUnsavedFields } from "./fields/tracked-fields.js";
import { revealKeys } from "./persistence/reveal-keys.js";
import { saveRole } from "./persistence/saved-role.js";
import type { Role } from "./role.js";
import type { RoleState } from "./role-state.js";
import { defaultRounds, roundsDone, runSchedule } from "./scheduler.js";
import { TeamState } from "./team-state.js";
import { checkRole, prepareRoles } from "./validation/check-roles.js";

export interface PendingWork {
  readonly role: string;
  /** The messages that it has yet to answer. */
  readonly news: readonly Message[];
}

export interface TeamResult extends RunResult {
  /** The content of the last message published. */
  readonly output: string;
  /** Every message published, oldest first. */
  readonly history: readonly Message[];
  /** What is left to do. Empty if the reason is "done". */
  readonly pending: readonly PendingWork[];
  /** What people have yet to answer. */
  readonly questions: readonly OpenQuestion[];
}

export interface PlayOptions {
  readonly idea?: MessageInput;
  readonly send_to?: Named | readonly Named[];
  readonly n_round?: number;
  readonly signal?: AbortSignal;
  /** Called when nothing is left to do, while a warning still reaches the result. */
  readonly onDone?: () => void;
}

const workplaces = new WeakMap<Role, Run>();
const rolesSchema = z.array(
  z.custom<Role>(
    (given) => typeof (given as Role)?.think === "function",
    "expected an instance of Role, such as new Coder()",
  ),
);

/** Runs a stage: checks the roles, publishes the idea, counts the rounds and sums up. */
export class TeamExecution {
  readonly state = new TeamState();
  /** The ideas of all calls so far, oldest first. */
  ideas: Message[] = [];
  limit: TeamEntries["start"]["limit"] | undefined;
  /** Whether the run has once come to its end since the latest idea. Until then, the same idea is that one again. */
  isIdeaFinished = false;
  isCopied = false;
  /** Makes the snapshot of a run that has a store. */
  snapshot: (() => string) | undefined;
  #savedOutline: string | undefined;
  readonly #atLastStop = new WeakMap<RoleState, [memory: number, state: string]>();

  constructor() {
    this.state.runtime.journal.follow(({ kind, value }) => {
      if (kind === "start") ({ limit: this.limit, schedule: this.state.schedule } = value as TeamEntries["start"]);
      // An end that only the journal has is that of a process which died before it could give the result.
      if (kind === "stop" && !this.state.isRecovering) this.isIdeaFinished ||= Object(value).reason === "done";
    });
  }

  /** Notes that the store has the team as it now is. */
  markSaved(): void {
    this.#savedOutline = this.#outline();
  }

  /** All that a user can change between runs without the journal's seeing it. */
  #outline(): string {
    const roles = [...this.state.members.values()].map(({ role, state }) => [role.name, role.memory.size, state]);
    return JSON.stringify([this.state.history.length, roles]);
  }

  /** With these, the journal alone tells how the team stood at any point, which a fork needs. */
  #changedSeats(): TeamEntries["start"]["cast"] {
    const changed = [...this.state.members.values()].flatMap((seat) => {
      const { role, state, inbox } = seat;
      const [memory, lastState] = this.#atLastStop.get(seat) ?? [];
      if (memory === role.memory.size && lastState === state) return [];
      const ids = inbox.map(({ id }) => id);
      return { name: role.name, state: lastState === state ? undefined : state, memory: role.memory.size, inbox: ids };
    });
    return changed.length > 0 ? changed : undefined;
  }

  #assertNotCopied(): void {
    if (!this.isCopied) return;
    const what = "A worker runs copies of this team, so nothing that is hired or published here would reach a run.";
    throw new TroupeError(
      "INVALID_ARGUMENT",
      `${what} Serve a function that makes a new team, and new roles, for each run.`,
    );
  }

  hire(given: Role | readonly Role[]): void {
    this.#assertNotCopied();
    const { state: stage } = this;
    const roles = check(rolesSchema, [given].flat(), "The roles to hire");
    const names = new Set<string>();
    for (const { name } of roles) {
      if (stage.members.has(name) || names.has(name)) {
        throw new TroupeError(
          "INVALID_ARGUMENT",
          `The name "${name}" is repeated: two roles have it. Give each its own name.`,
          { role: name },
        );
      }
      names.add(name);
    }
    for (const role of roles) {
      // A subclass may set these as fields, past the constructor that turns classes into instances and names.
      const seat = stage.add(
        Object.assign(role, { actions: role.actions.map(instantiate), watch: role.watch.map(actionName) }),
      );
      seat.joined = stage.runtime.status !== "new";
      if (!stage.runtime.isRunning) continue;
      stage.trackFields();
      seat.state = stage.runtime.stateTextOf(role);
      void stage.record("hire", { role: saveRole(role), state: seat.state, remembered: role.memory.get() });
    }
  }

  publish(input: MessageInput): Message {
    this.#assertNotCopied();
    const { state: stage } = this;
    const message = toMessage(input);
    // Under the eager schedule a message from outside begins a chain of its own.
    const round = stage.schedule === "eager" ? roundsDone(stage) : stage.round;
    if (!stage.roundOf.has(message)) void stage.record("message", { round, message });
    return message;
  }

  /** Takes in what the user has done to `role.state` since the last stop. */
  captureStates(): void {
    const { runtime, members: seats } = this.state;
    this.state.trackFields();
    for (const seat of seats.values()) seat.state = runtime.stateTextOf(seat.role);
  }

  async play({ idea, send_to, n_round, signal, onDone }: PlayOptions, prepare?: () => void): Promise<TeamResult> {
    const { state: stage } = this;
    const { runtime } = stage;
    const begin: Schedule["begin"] = () => {
      const wasInterrupted = !["new", "done", "limit"].includes(runtime.status);
      if (wasInterrupted) runtime.reloadConfig();
      runtime.reporter.startLog();
      this.#checkRoles();
      this.captureStates();
      this.ideas = revealKeys(stage, this.ideas);
      if (idea !== undefined) this.#publishIdea(idea, send_to);
      prepare?.();
      const left = n_round === undefined && wasInterrupted ? this.limit : undefined;
      const limit = left ?? { round: roundsDone(stage) + (n_round ?? defaultRounds), chosen: n_round !== undefined };
      const isSaved = this.#savedOutline !== undefined && this.#savedOutline === this.#outline();
      this.#savedOutline = undefined;
      const absent = stage.absent.size > 0 ? [...stage.absent.keys()] : undefined;
      const cast = runtime.store && this.#changedSeats();
      return { settings: { schedule: stage.schedule, limit, cast, absent }, isSaved };
    };
    const play: Schedule["play"] = async (scope) => {
      runtime.onStop(() => {
        for (const seat of stage.members.values()) this.#atLastStop.set(seat, [seat.role.memory.size, seat.state]);
        for (const role of stage.roles) keepMemories(runtime, role);
      });
      for (const role of runtime.store ? stage.roles : []) this.#warnOfUnsavedFields(role);
      if (!stage.isIdle) await prepareRoles(runtime, scope, stage.roles);
      const reason = await runSchedule(stage, scope, this.limit?.round ?? 0);
      if (reason === "done") onDone?.();
      return reason;
    };
    const result = await runtime.drive({ begin, snapshot: this.snapshot, play }, signal);
    if (runtime.store) this.markSaved();
    const pending = [...stage.members.values()].flatMap(({ role, turn, inbox }) => {
      const news = (turn && !turn.finished ? turn.news : []).concat(inbox);
      return news.length > 0 ? [{ role: role.name, news }] : [];
    });
    const history = [...stage.history];
    const failure = result.reason === "done" ? failureIn(history, stage.roles) : undefined;
    if (failure) Object.assign(result, { failure });
    return { ...result, output: history.at(-1)?.content ?? "", history, pending, questions: runtime.desk.open };
  }

  #warnOfUnsavedFields(role: Role): void {
    const { runtime } = this.state;
    const changed = watchUnsavedFields(role);
    runtime.onStop(() => {
      for (const field of changed()) {
        const what = `${role.name} has changed its field ${field}, which JSON cannot hold, so a resumed run will not have the change.`;
        runtime.reporter.warn(
          { role: role.name },
          "RECOVERY",
          `${what} Unless it is a cache, use arrays and plain objects.`,
        );
      }
    });
  }

  /** Finds what can be found before any money is spent. */
  #checkRoles(): void {
    const { runtime, roles } = this.state;
    for (const role of roles) {
      const other = workplaces.get(role);
      if (other && other !== runtime && other.isRunning) {
        const remedy = "A role has one memory, so make a new one for each run that goes on at the same time.";
        throw new TroupeError("INVALID_ARGUMENT", `${role.name} is already working in another run. ${remedy}`, {
          role: role.name,
        });
      }
      workplaces.set(role, runtime);
      checkRole(runtime, role);
    }
  }

  #publishIdea(idea: MessageInput, send_to: PlayOptions["send_to"]): void {
    const { state: stage } = this;
    if (stage.members.size === 0)
      throw new TroupeError("INVALID_ARGUMENT", "The team has no roles. Call hire([...]) before run().");
    const fields = typeof idea === "string" ? { content: idea } : idea;
    const message = toMessage(send_to === undefined ? idea : { ...fields, send_to });
    if (message.content.trim() === "")
      throw new TroupeError("INVALID_ARGUMENT", "The idea is empty. Say what the team should do.");
    const { secrets } = stage.runtime;
    const latest = this.isIdeaFinished ? undefined : this.ideas.at(-1);
    // By hash, since a saved idea may have a blank in place of a key.
    const hashOf = ({ content, data, send_to }: Message): string =>
      secrets.hashOf(JSON.stringify([content, data, message.send_to.includes(everyone) || send_to]));
    if (latest && hashOf(latest) === hashOf(message)) return;
    this.isIdeaFinished = false;
    this.ideas.push(message);
    this.publish(message);
    if (!stage.isIdle) return;
    const remedy = `Have a role watch ${message.cause_by}, or pass send_to with one of: ${listOf(stage.members.keys())}.`;
    stage.runtime.reporter.warn({}, "NOBODY_WOKE", `The idea woke no role. ${remedy}`);
  }
}
