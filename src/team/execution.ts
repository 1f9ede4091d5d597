import { z } from "zod";
import { keepMemories } from "../agent/effects/recall.js";
import type { RunExecution } from "../agent/launch.js";
import { type Message, type MessageInput, type Named, outsideMessage } from "../agent/message.js";
import { asTranscript } from "../agent/messages/transcript.js";
import { type AgentStep, createRun } from "../agent/services.js";
import type { OpenQuestion } from "../human/question.js";
import type { RunResult, StartOptions } from "../run/lifecycle.js";
import type { StoredRun } from "../store/store.js";
import { type StopReason, TroupeError } from "../util/errors.js";
import { check, listOf } from "../util/validate.js";
import type { TeamSettings } from "./entries.js";
import { isRole, type Member } from "./member.js";
import { ChangeTracker } from "./persistence/change-tracker.js";
import { formerIdeasOf } from "./persistence/edited-idea.js";
import type { Rebuild } from "./persistence/match-roles.js";
import { isSameIdea, readIdea } from "./persistence/repeated-idea.js";
import { restoreTeam } from "./persistence/restore.js";
import { revealKeys } from "./persistence/reveal-keys.js";
import { saveRole } from "./persistence/saved-role.js";
import { teamSnapshot } from "./persistence/team-file.js";
import { defaultRounds, roundsDone, runSchedule, type ScheduleOptions } from "./scheduler.js";
import { TeamState } from "./team-state.js";
import { checkRole, claimRole, prepareRoles, warnOfUnsavedFields } from "./validation/check-roles.js";
import { resolveClassFields } from "./validation/class-fields.js";
import { findFailure } from "./validation/failure.js";
import { checkMinifiedNames } from "./validation/minified-names.js";
import { Routing } from "./validation/routing.js";

/** A role that still had messages to answer when the run stopped. */
export interface PendingWork {
  /** The role's name. */
  readonly role: string;
  /** The messages that it has yet to answer. */
  readonly news: readonly Message[];
}

/** What `team.run` returns. */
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

/** What one launch of a team is given. */
export interface TeamInput extends Pick<ScheduleOptions, "beforeTurn">, Pick<TeamSettings, "thread"> {
  readonly idea?: MessageInput;
  readonly send_to?: Named | readonly Named[];
  readonly n_round?: number;
  /** Wakes a role with a message that is not published. */
  readonly direct?: { readonly role: Member; readonly message: Message };
  /** Set if being idle is not the end, so that a role that has had no turn is no mistake. */
  readonly mayGoOn?: boolean;
}

const rolesSchema = z.array(z.custom<Member>(isRole, "expected an instance of Role, such as new Coder()"));

/** A team's run: it checks the roles, publishes the idea, counts the rounds and sums up. */
export class TeamExecution implements RunExecution<TeamInput, TeamResult> {
  readonly run = createRun();
  readonly state = new TeamState(this.run);
  /** The schedule that the program chose, which replaces that of a saved run. */
  chosenSchedule: TeamState["schedule"] | undefined;
  /** Set once a worker runs copies of this team. */
  isCopied = false;
  readonly #rebuild: Rebuild;
  readonly #changes = new ChangeTracker(this.state);
  /** Of a loaded fork: what its idea was before it was edited. */
  #formerIdeas: readonly string[] = [];

  /** `rebuild` makes the saved roles that were not hired. */
  constructor(rebuild: Rebuild) {
    this.#rebuild = rebuild;
  }

  hire(given: Member | readonly Member[]): void {
    this.#assertNotCopied();
    const { state, run } = this;
    const roles = check(rolesSchema, [given].flat(), "The roles to hire");
    const names = new Set<string>();
    for (const { name } of roles) {
      const what = `The name "${name}" is repeated: two roles have it. Give each its own name.`;
      if (state.members.has(name) || names.has(name)) throw new TroupeError("INVALID_ARGUMENT", what, { role: name });
      names.add(name);
    }
    for (const role of roles) {
      const member = state.add(resolveClassFields(role));
      member.joined = run.status !== "new";
      if (!run.isRunning) continue;
      state.trackFields();
      member.readFromRole();
      void state.record("hire", {
        role: saveRole(role),
        state: JSON.stringify(member.data.value),
        remembered: role.memory.get(),
      });
    }
  }

  publish(input: MessageInput): Message {
    this.#assertNotCopied();
    const { state } = this;
    const message = outsideMessage(input);
    // Under the eager schedule a message from outside begins a chain of its own.
    const round = state.schedule === "eager" ? roundsDone(state) : state.round;
    if (!state.roundOf.has(message)) void state.record("message", { round, message });
    return message;
  }

  /** Takes in what the user has done to `role.state` since the last stop. */
  captureRoles(): void {
    if (this.state.loadError) throw this.state.loadError;
    this.state.trackFields();
    for (const member of this.state.members.values()) member.readFromRole();
  }

  restore(stored: StoredRun): void {
    const { state } = this;
    const { isSnapshotCurrent } = restoreTeam(state, stored, this.#rebuild);
    this.#changes.noteLoaded(isSnapshotCurrent);
    this.#formerIdeas = formerIdeasOf(stored, state);
    state.schedule = this.chosenSchedule ?? state.schedule;
  }

  begin({ idea, send_to, n_round, direct, thread }: TeamInput): StartOptions {
    const { state, run } = this;
    const wasInterrupted = !["new", "done", "limit"].includes(run.status);
    if (wasInterrupted) run.services.forgetConfig();
    checkMinifiedNames(run, state.roles);
    for (const role of state.roles) {
      claimRole(run, role);
      checkRole(run, role);
    }
    state.handoffs.check();
    this.captureRoles();
    revealKeys(state);
    if (idea !== undefined) this.#publishIdea(idea, send_to);
    if (direct) state.members.get(direct.role.name)?.load({ inbox: [direct.role.memory.add(direct.message)] });
    const left = n_round === undefined && wasInterrupted ? state.limit : undefined;
    const limit = left ?? { round: roundsDone(state) + (n_round ?? defaultRounds), chosen: n_round !== undefined };
    const absent = state.absent.size > 0 ? [...state.absent.keys()] : undefined;
    const { isSnapshotCurrent, changedRoles } = this.#changes.noteStart();
    return { settings: { schedule: state.schedule, limit, cast: changedRoles, absent, thread }, isSnapshotCurrent };
  }

  snapshot(): Iterable<string> {
    return teamSnapshot(this.state);
  }

  async schedule(root: AgentStep, { beforeTurn, mayGoOn }: TeamInput): Promise<StopReason> {
    const { state, run } = this;
    run.onStop(() => {
      this.#changes.noteStop();
      for (const role of state.roles) keepMemories(run, role);
    });
    for (const role of run.store ? state.roles : []) warnOfUnsavedFields(run, role);
    if (!state.isIdle) await prepareRoles(root, state.roles);
    const reason = await runSchedule(state, root, { lastRound: state.limit?.round ?? 0, beforeTurn });
    // At the end, since until then a message from outside or a new hire might bring what is watched.
    for (const { role, message } of reason === "done" && !mayGoOn ? new Routing(state).deadWatches() : [])
      run.reporter.warn({ role }, "NOBODY_WOKE", `${role} never had a turn. ${message}`);
    return reason;
  }

  result(stop: RunResult): TeamResult {
    const { state, run } = this;
    if (run.store) this.#changes.noteSaved();
    const pending = [...state.members.values()].flatMap(({ role, turn, inbox }) => {
      const news = (turn && !turn.finished ? turn.news : []).concat(inbox);
      return news.length > 0 ? [{ role: role.name, news }] : [];
    });
    const history = asTranscript([...state.history]);
    const failure = stop.reason === "done" ? findFailure(history, state.roles) : undefined;
    const output = history.at(-1)?.content ?? "";
    return { ...stop, ...(failure && { failure }), output, history, pending, questions: run.services.questions.open };
  }

  #publishIdea(idea: MessageInput, send_to: TeamInput["send_to"]): void {
    const { state, run } = this;
    if (state.members.size === 0)
      throw new TroupeError("INVALID_ARGUMENT", "The team has no roles. Call hire([...]) before run().");
    const latest = state.isIdeaFinished ? undefined : state.ideas.at(-1);
    const message = readIdea(idea, send_to, latest);
    if (message.content.trim() === "" && !message.images && !message.files)
      throw new TroupeError("INVALID_ARGUMENT", "The idea is empty. Say what the team should do.");
    // A script that runs again from its top passes the idea as it was. While a fork works on the edited one, that is no news.
    if (this.#formerIdeas.includes(message.content) && !state.isIdle) return;
    if (latest && isSameIdea(run, latest, message)) return;
    run.services.user.beginIdea();
    state.isIdeaFinished = false;
    state.ideas.push(message);
    this.publish(message);
    if (!state.isIdle) return;
    const remedy = `Have a role watch ${message.cause_by}, or pass send_to with one of: ${listOf(state.members.keys())}.`;
    run.reporter.warn({}, "NOBODY_WOKE", `The idea woke no role. ${remedy}`);
  }

  #assertNotCopied(): void {
    if (!this.isCopied) return;
    const what = "A worker runs copies of this team, so nothing that is hired or published here would reach a run.";
    throw new TroupeError(
      "INVALID_ARGUMENT",
      `${what} Serve a function that makes a new team, and new roles, for each run.`,
    );
  }
}
