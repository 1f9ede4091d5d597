import { type Action, actionRefSchema, instantiate } from "../agent/action.js";
import { StepContext } from "../agent/action-context.js";
import type { ActionRef } from "../agent/context.js";
import { keepMemories, recall } from "../agent/effects/recall.js";
import type { Message } from "../agent/message.js";
import type { Runtime } from "../agent/services.js";
import type { CurrentTask } from "../agent/task.js";
import type { PromptPart } from "../llm/chat.js";
import { nodeSpan, traced } from "../run/reporting/tracing.js";
import type { Step } from "../run/step.js";
import { messageOf } from "../util/errors.js";
import { editBetween } from "../util/text-diff.js";
import { check } from "../util/validate.js";
import { type TeamEntries, teamEntries } from "./entries.js";
import { advancePlan, type Move, type Perform } from "./planning/planner.js";
import type { Role } from "./role.js";
import type { RoleState, Turn } from "./role-state.js";

/** Plays a seat's open turn to its end, from wherever it had got to. */
export async function runTurn(
  runtime: Runtime,
  scope: Step,
  seat: RoleState,
  afterAction?: () => unknown,
): Promise<void> {
  const { role } = seat;
  const turn = seat.turn as Turn;
  if (turn.finished) return;
  const place = { ...scope.inherited, role: role.name, round: turn.round };
  if (runtime.reporter.listening)
    runtime.reporter.emit(place, { type: "turnStart", news: turn.news.map(({ id }) => id) });
  async function takeActions(): Promise<void> {
    while (!turn.finished) {
      await takeAction(runtime, scope, seat);
      if (afterAction && !turn.finished) await afterAction();
    }
  }
  try {
    await traced(scope, () => nodeSpan({ place }), takeActions);
  } finally {
    runtime.reporter.emit(place, { type: "turnEnd" });
  }
}

/** Thinking and acting are one step, so that all they change is committed together or taken back together. */
async function takeAction(runtime: Runtime, scope: Step, seat: RoleState): Promise<void> {
  const { role } = seat;
  const turn = seat.turn as Turn;
  const lasting = role.memory.size;
  let action: Action | undefined;

  async function thinkAndAct(step: Step): Promise<TeamEntries["action"]> {
    seat.committedLength = lasting;
    step.place = { ...scope.inherited, role: role.name, round: turn.round };
    let sent: Message[] = [];
    let returned: unknown;
    let recalling: Promise<PromptPart | undefined> | undefined;
    const contextFor = async (chosen?: Action, task?: CurrentTask): Promise<StepContext> => {
      if (role.longTermMemory && !role.is_human)
        recalling ??= recall(
          runtime,
          step,
          role,
          [...turn.news.map(({ content }) => content), task?.instruction ?? ""].join("\n"),
        );
      const recalled = recalling && (await recalling);
      const ctx = new StepContext({ runtime, scope: step, role, action: chosen, lasting, task, recalled }, turn.news);
      role.memory.author = ctx.author;
      return ctx;
    };
    const perform: Perform = async (chosen, body, task) => {
      action = chosen;
      step.place = { ...step.place, action: chosen.name };
      const ctx = await contextFor(chosen, task);
      // The action may hand on data that another action's schema has already transformed.
      for (const { sent_from, cause_by, data } of chosen.output
        ? [...turn.news, ...role.memory.messages.slice(-1)]
        : []) {
        const source = seat.roleNamed(sent_from)?.actions.find(({ name }) => name === cause_by);
        if (cause_by !== chosen.name) ctx.parsed.add(source?.output, data, 1);
      }
      const reply = await ctx.perform(async () => {
        const result = await body(ctx);
        returned = result;
        return result;
      });
      sent = sent.concat(ctx.sent);
      return reply;
    };
    async function think(): Promise<Action | undefined> {
      const thinking = await contextFor();
      sent = thinking.sent;
      return ownAction(
        role,
        await runtime.cancellation.unlessAborted(Promise.resolve(role.think(thinking, turn.taken))),
      );
    }
    async function react(): Promise<Move> {
      const chosen =
        role.actions.find(({ name }) => name === turn.next) ?? role.foregoneAction(turn.taken) ?? (await think());
      const reply = chosen && (await perform(chosen, (ctx) => role.act(ctx, chosen)));
      return {
        reply,
        isOver: !chosen || turn.taken + 1 >= (role.mode === "by_order" ? role.actions.length : role.maxSteps),
      };
    }

    const { reply, plan, isOver } =
      role.mode === "plan_and_act"
        ? await advancePlan(role, turn.news, turn.taken === 0, perform, runtime.secrets.scrub)
        : await react();
    if (plan && !isOver) {
      const tasks = plan.tasks.map(({ id, instruction, status }) => ({
        id,
        instruction: runtime.secrets.scrub(instruction),
        status,
      }));
      step.afterwards = () => step.emit({ type: "plan", tasks });
    }
    // MetaGPT's habit is to remember a reply and then return it. It is remembered once.
    const remembered = role.memory.after(lasting).filter((message) => message !== returned);
    const state = runtime.stateTextOf(role);
    const planned = plan ? runtime.asSaved(JSON.stringify(plan)) : seat.plan;
    return {
      role: role.name,
      action: action?.name,
      reply,
      sent: sent.length > 0 ? sent : undefined,
      remembered: remembered.length > 0 ? remembered : undefined,
      state: state === seat.state ? undefined : editBetween(seat.state, state),
      plan: planned === seat.plan ? undefined : editBetween(seat.plan, planned),
      more: !isOver || undefined,
    };
  }

  try {
    keepMemories(runtime, role);
    await scope.step({ kind: "action", name: seat.nextStep, schema: teamEntries.action }, thinkAndAct);
  } catch (error) {
    rollBack(runtime, seat, error);
    throw runtime.withLocation(error, { role: role.name, action: action?.name });
  } finally {
    role.memory.author = undefined;
  }
}

function rollBack(runtime: Runtime, seat: RoleState, error: unknown): void {
  seat.rollBackMemory();
  try {
    runtime.stateTextOf(seat.role);
  } catch (fault) {
    // It would fail the next try too, so the user hears of it now, beside the error at hand.
    if (messageOf(fault) !== messageOf(error))
      runtime.reporter.warn({ role: seat.role.name }, "RECOVERY", messageOf(fault));
  }
  seat.showCommitted({ isRollBack: true });
}

function ownAction(role: Role, choice: ActionRef | null | undefined): Action | undefined {
  if (choice === undefined || choice === null) return undefined;
  if (role.actions.includes(choice as Action)) return choice as Action;
  return (
    role.actions.find((action) => action.constructor === choice) ??
    instantiate(check(actionRefSchema, choice, "What think() returned"))
  );
}
