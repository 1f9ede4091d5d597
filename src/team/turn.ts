import type { Action, ActionResult } from "../agent/action.js";
import { StepContext } from "../agent/action-context.js";
import { keepMemories, recall } from "../agent/effects/recall.js";
import { logOf } from "../agent/memory.js";
import type { Message } from "../agent/message.js";
import type { AgentStep } from "../agent/services.js";
import type { OwnChanges } from "../agent/state/own-changes.js";
import { readRoleData, watchOwnChanges } from "../agent/state/role-data.js";
import type { CurrentTask } from "../agent/state/task.js";
import type { HandoffOffer } from "../agent/tool-calls/handoff-offer.js";
import type { PromptPart } from "../llm/chat.js";
import type { EntryValues } from "../run/entries.js";
import type { Place } from "../run/reporting/events.js";
import { nodeSpan } from "../run/reporting/tracing.js";
import type { StepResult } from "../run/step.js";
import { teamEntries } from "./entries.js";
import { type Member, overrides } from "./member.js";
import { rollBack } from "./persistence/roll-back.js";
import { ownAction } from "./planning/choose-action.js";
import { advancePlan, type Move, reportPlan } from "./planning/planner.js";
import type { RoleState, Turn } from "./role-state.js";
import type { TeamState } from "./team-state.js";
import { skipBlockedTurn } from "./validation/blocked-turn.js";

type ActionStepResult = StepResult<EntryValues["action"]>;

/** Runs a role's open turn to its end, from wherever it had got to. */
export function runTurn(
  team: TeamState,
  parent: AgentStep,
  member: RoleState,
  afterAction?: () => unknown,
): Promise<void> {
  const { reporter, tracer } = team.run;
  const turn = member.turn as Turn;
  if (turn.finished) return Promise.resolve();
  const place = team.placeOf({ role: member.role.name, round: turn.round });
  if (reporter.listening) reporter.emit(place, { type: "turnStart", news: turn.news.map(({ id }) => id) });
  async function takeActions(): Promise<void> {
    try {
      while (!turn.finished) {
        const attempt = new ActionAttempt(team, member);
        try {
          await attempt.start(parent, place);
        } catch (error) {
          throw attempt.fail(error);
        } finally {
          logOf(member.role.memory).author = undefined;
        }
        if (afterAction && !turn.finished) await afterAction();
      }
    } finally {
      reporter.emit(place, { type: "turnEnd" });
    }
  }
  return tracer ? tracer.span(nodeSpan({ place }), takeActions) : takeActions();
}

/** One action of a turn. Thinking and acting are one step, so that all they change is committed or rolled back together. */
class ActionAttempt {
  readonly #team: TeamState;
  readonly #member: RoleState;
  readonly #role: Member;
  readonly #turn: Turn;
  readonly #news: readonly Message[];
  /** One for `think`, if that was called, and one for the action. */
  #contexts: readonly StepContext[] = [];
  readonly #ownChanges: OwnChanges | undefined;
  #action: Action | undefined;
  #recalled: PromptPart | undefined;
  #handoffs: HandoffOffer | undefined;

  constructor(team: TeamState, member: RoleState) {
    this.#team = team;
    this.#member = member;
    this.#role = member.role;
    this.#turn = member.turn as Turn;
    this.#news = team.handoffs.newsFor(this.#turn.news);
    this.#ownChanges = watchOwnChanges(member.role, member.data.value);
  }

  start(parent: AgentStep, place: Place): Promise<unknown> {
    keepMemories(parent.run, this.#role);
    const spec = { kind: "action", name: this.#member.nextStep, schema: teamEntries.action, place } as const;
    return parent.child(spec, (step) => this.#thinkAndAct(step));
  }

  /** Rolls the role back, and gives the error to throw. */
  fail(error: unknown): unknown {
    rollBack(this.#team.run, this.#member, error, this.#ownChanges);
    return this.#team.run.withLocation(error, { role: this.#role.name, action: this.#action?.name });
  }

  async #thinkAndAct(step: AgentStep): Promise<ActionStepResult> {
    const role = this.#role;
    const committedLength = role.memory.size;
    this.#member.committedLength = committedLength;
    this.#handoffs = this.#team.handoffs.offerTo(this.#member, step);
    try {
      if (role.mode === "plan_and_act") return this.#resultOf(step, await this.#advancePlan(step), committedLength);
      const action = fixedAction(role, this.#turn) ?? (await this.#think(step));
      const reply = action && (await this.#perform(step, action, (ctx) => role.act(ctx, action)));
      const maxActions = role.mode === "by_order" ? role.actions.length : role.maxSteps;
      return this.#resultOf(step, { reply, isOver: !action || this.#turn.taken + 1 >= maxActions }, committedLength);
    } catch (error) {
      if (this.#handoffs?.reply && !step.run.isPause(error)) return this.#resultOf(step, {}, committedLength);
      return skipBlockedTurn(step, this.#member, error, this.#ownChanges);
    }
  }

  #advancePlan(step: AgentStep): Promise<Move> {
    const isFirst = this.#turn.taken === 0;
    const { scrub } = step.run.secrets;
    return advancePlan(this.#role, this.#news, isFirst, (...args) => this.#perform(step, ...args), scrub);
  }

  #resultOf(step: AgentStep, move: Move, committedLength: number): ActionStepResult {
    const { reply, plan, isOver }: Move = this.#handoffs?.reply ? { reply: this.#handoffs.reply, isOver: true } : move;
    const member = this.#member;
    const { role } = member;
    // MetaGPT's habit is to remember a reply and then return it. It is remembered once.
    const remembered = logOf(role.memory)
      .after(committedLength)
      .filter((message) => message !== this.#contexts.at(-1)?.returned);
    const sent = this.#contexts.reduce<Message[]>((all, ctx) => all.concat(ctx.sent), []);
    const value = {
      role: role.name,
      action: this.#action?.name,
      reply,
      sent: sent.length > 0 ? sent : undefined,
      remembered: remembered.length > 0 ? remembered : undefined,
      state: member.data.changeTo(readRoleData(role)),
      plan: plan && member.plan.changeTo(plan),
      more: !isOver || undefined,
    };
    return { value, onRecorded: plan && !isOver ? () => reportPlan(step, plan) : undefined };
  }

  async #think(step: AgentStep): Promise<Action | undefined> {
    if (this.#mustRecall) await this.#recall(step);
    const ctx = this.#newContext(step);
    const choice = Promise.resolve(this.#callUserCode(() => this.#role.think(ctx, this.#turn.taken)));
    return ownAction(this.#role, await step.cancellation.unlessAborted(choice));
  }

  #perform(
    step: AgentStep,
    action: Action,
    body: (ctx: StepContext) => ActionResult | Promise<ActionResult>,
    task?: CurrentTask,
  ): Promise<Message | undefined> {
    this.#action = action;
    step.setAction(action.name);
    const perform = (): Promise<Message | undefined> => {
      const ctx = this.#newContext(step, task);
      if (action.output) this.#noteParsedData(ctx, action);
      return ctx.perform(() => this.#callUserCode(() => body(ctx)));
    };
    return this.#mustRecall ? this.#recall(step, task).then(perform) : perform();
  }

  #callUserCode<T>(code: () => T): T {
    return this.#ownChanges ? this.#ownChanges.during(code) : code();
  }

  get #mustRecall(): boolean {
    return this.#role.longTermMemory !== undefined && !this.#role.is_human && this.#contexts.length === 0;
  }

  async #recall(step: AgentStep, task?: CurrentTask): Promise<void> {
    const about = [...this.#news.map(({ content }) => content), task?.instruction ?? ""];
    this.#recalled = await recall(step, this.#role, about.join("\n"));
  }

  #newContext(step: AgentStep, task?: CurrentTask): StepContext {
    const { role, committedLength } = this.#member;
    const outer = this.#team.nesting?.outer;
    const [team, news] = [this.#team, this.#news];
    const [action, recalled, ownChanges] = [this.#action, this.#recalled, this.#ownChanges];
    // Not in `think`, whose answer must name an action.
    const handoffs = action && this.#handoffs;
    const caller = { step, role, action, outer, committedLength, task, news, team, handoffs, recalled, ownChanges };
    const ctx = new StepContext(caller, news);
    logOf(role.memory).author = ctx.author;
    this.#contexts = this.#contexts.concat(ctx);
    return ctx;
  }

  /** The action may pass on data that another action's schema has already transformed. */
  #noteParsedData(ctx: StepContext, action: Action): void {
    for (const { sent_from, cause_by, data } of [...this.#news, ...this.#role.memory.get(1)]) {
      const source = this.#team.members.get(sent_from)?.role.actions.find(({ name }) => name === cause_by);
      if (cause_by !== action.name) ctx.parsed.add(source?.output, data, 1);
    }
  }
}

/** What `think` would pick, where that is sure without calling it. */
function fixedAction(role: Member, { next, taken }: Turn): Action | undefined {
  const settled = next === undefined ? undefined : role.actions.find(({ name }) => name === next);
  if (settled || overrides(role, "think")) return settled;
  return role.mode === "by_order" ? role.actions[taken] : role.actions.length === 1 ? role.actions[0] : undefined;
}
