import { Action, type ActionContext, type ActionResult } from "../../agent/action.js";
import type { StepContext } from "../../agent/action-context.js";
import type { Message } from "../../agent/message.js";
import type { CurrentTask, Plan, Task } from "../../agent/state/task.js";
import { findVerdictProblem, isYes, parseVerdict } from "../../human/verdict.js";
import type { Step } from "../../run/step.js";
import type { ReadResult } from "../../structured/reader.js";
import { TroupeError } from "../../util/errors.js";
import { clip } from "../../util/text.js";
import type { Member } from "../member.js";
import { draftSchema, inWrittenOrder, merge, withTask } from "./plan.js";

/** What one step of a turn comes to. */
export interface Move {
  readonly reply?: Message;
  readonly plan?: Plan;
  readonly isOver?: boolean;
}

/** Runs code as one action of the turn, and gives its message. */
type Perform = (
  action: Action,
  body: (ctx: StepContext) => ActionResult | Promise<ActionResult>,
  task?: CurrentTask,
) => Promise<Message | undefined>;

/** Redacts keys. A text is redacted before it is cut, since a part of a key would not be recognised. */
type Scrub = (text: string) => string;

const maxObjections = 20;
const maxResultLength = 4000;

/**
 * The next step of a "plan_and_act" turn: plan, review, do one task, revise, or conclude. Each is committed with the
 * plan that it leaves, so a stop loses none of them. Only the conclusion has a reply, and ends the turn.
 */
export async function advancePlan(
  role: Member,
  news: readonly Message[],
  isFirst: boolean,
  perform: Perform,
  scrub: Scrub,
): Promise<Move> {
  const goal = news.map(({ content }) => content).join("\n\n");
  let plan: Plan = (!isFirst && role.plan) || { goal, tasks: [], failures: [] };
  const { name, output, send_to, config } = role.actions.at(-1) as Action;
  const change = async (name: string, how: (ctx: StepContext) => Promise<Plan>): Promise<{ plan: Plan }> => {
    await perform(new Action({ name, config }), async (ctx) => {
      plan = await how(ctx);
    });
    return { plan };
  };

  const task = plan.tasks.find(({ status }) => status !== "done");
  if (plan.tasks.length === 0 || plan.feedback !== undefined || task?.status === "failed")
    return change("Plan", (ctx) => draft(ctx, role, plan));
  if (plan.inReview || task?.status === "review") return change("ReviewPlan", (ctx) => review(ctx, plan, task));
  if (task) return { plan: withTask(plan, task.id, await work(role, plan, task, perform, scrub)) };

  const reply = await perform(new Action({ name, output, send_to, config }), (ctx) => role.conclude(ctx, plan));
  return { plan, reply, isOver: true };
}

export function reportPlan(step: Step, { tasks }: Plan): void {
  const { scrub } = step.run.secrets;
  step.emit({
    type: "plan",
    tasks: tasks.map(({ id, instruction, status }) => ({ id, instruction: scrub(instruction), status })),
  });
}

async function draft(ctx: StepContext, role: Member, plan: Plan): Promise<Plan> {
  const { actions, maxTasks, maxReplans } = role;
  const failed = plan.tasks.find(({ status }) => status === "failed");
  if (failed && plan.failures.length >= maxReplans) {
    throw new TroupeError(
      "PLAN_FAILED",
      `Task ${failed.id} (${clip(ctx.redact(failed.instruction), 200)}) failed, and the plan may be revised only ${maxReplans} times. ` +
        `Raise maxReplans and resume, or reword the request. It ended with: ${clip(ctx.redact(failed.result ?? ""), 600)}`,
    );
  }
  // Once a person has had a say, or a task is done, only the model can tell what is left.
  const isFromStart = !plan.objections && !plan.tasks.some(({ status }) => status === "done");
  const given = isFromStart ? await role.firstTasks?.(ctx) : undefined;
  const failures = failed
    ? [...plan.failures, { instruction: failed.instruction, result: failed.result }]
    : plan.failures;
  if (given?.length) {
    const drafts = given.map((instruction, id) => ({ id, instruction, needs: [] }));
    return { ...plan, tasks: inWrittenOrder([], drafts), failures, inReview: role.review || undefined };
  }
  const names = [...new Set(actions.map(({ name }) => name))];
  const menu = actions.map(({ name, instruction }) => `- ${name}${instruction ? `: ${instruction}` : ""}`);
  const request = [
    await role.briefing(ctx),
    plan.tasks.length === 0
      ? `Plan how to meet the request above, in as few tasks as it takes: one for something simple, ${maxTasks} at most. Each instruction says in a sentence what to do.`
      : `Your plan so far:\n${describe(plan, ctx.redact)}\n\n${failed ? `Task ${failed.id} failed, so find another way.` : `A person asks for this change: ${plan.feedback}`}\n` +
        `Write every task that is still to do; any that you leave out is dropped. Finished tasks are kept${failed ? "" : ", unless you write one anew under its id"}. ` +
        `New ids start at ${Math.max(...plan.tasks.map(({ id }) => id)) + 1}.`,
    names.length > 1 && `Each task is done by one of your actions:\n${menu.join("\n")}`,
  ];
  const schema = draftSchema(names, maxTasks, plan.tasks, !failed);
  const { tasks } = await ctx.ask([...ctx.history, request.filter(Boolean).join("\n\n")], { schema });
  const merged = merge(plan.tasks, tasks, !failed);
  if (typeof merged === "string")
    ctx.warn(
      "PLAN_REPAIRED",
      `${role.name}'s plan was wrong twice, so its tasks run in the order in which they were written. ${merged}.`,
    );
  const revised = typeof merged === "string" ? inWrittenOrder(plan.tasks, tasks) : merged;
  if (failed && revised.every(({ status }) => status === "done"))
    ctx.warn(
      "TASK_DROPPED",
      `${role.name} found no other way after a task had failed, and goes on without it: ${failed.instruction}`,
    );
  return {
    ...plan,
    tasks: revised,
    failures,
    inReview: role.review || undefined,
    feedback: undefined,
  };
}

async function work(role: Member, plan: Plan, task: Task, perform: Perform, scrub: Scrub): Promise<Partial<Task>> {
  const action = role.actions.find(({ name }) => name === task.action) ?? (role.actions[0] as Action);
  const again =
    task.result === undefined
      ? ""
      : `\n\nA person asked for it to be done again. Your last result was:\n${clip(scrub(task.result), maxResultLength)}`;
  const prompt = `The goal: ${plan.goal}\n\nYour plan:\n${describe(plan, scrub)}\n\nNow do task ${task.id}, and no other: ${task.instruction}${again}`;
  let failure: string | undefined;
  const body = async (ctx: StepContext): Promise<ActionResult> => {
    const result = await role.act(ctx, action);
    const text = (typeof result === "string" ? result : result?.content) ?? "";
    const [mark] = /^[\s*_#]*FAILED[*_]*:[*_]*/.exec(text) ?? [];
    if (mark === undefined) return result;
    failure = text.slice(mark.length).trim();
    return undefined;
  };
  const reply = await perform(action, body, { ...task, prompt });
  if (failure !== undefined) return { status: "failed", result: failure, data: undefined };
  return { status: role.review ? "review" : "done", result: reply?.content ?? "", data: reply?.data };
}

async function review(ctx: StepContext, plan: Plan, current: Task | undefined): Promise<Plan> {
  const task = plan.inReview ? undefined : current;
  const question = task
    ? `Task ${task.id}: ${task.instruction}\n\n${task.result}\n\nAnswer "yes" to accept this, "redo" to have it done again, or say what to change.`
    : `The plan:\n${describe(plan)}\n\nAnswer "yes" to go ahead, or say what to change.`;
  const objections = (plan.objections ?? 0) + 1;
  // A program that answers for the person might object for ever, and each objection is paid for.
  const read = (text: string): ReadResult<string> => {
    const problem = findVerdictProblem(text);
    if (problem) return { problem };
    return objections > maxObjections && !isYes(text)
      ? { problem: `The plan has been sent back ${maxObjections} times. Answer "yes", or start a new run.` }
      : { value: text.trim() };
  };
  const answer = await ctx.askPerson(question, { read }, { review: true });
  const settled = (status: Task["status"]): Plan =>
    task ? withTask(plan, task.id, { status }) : { ...plan, inReview: undefined };
  if (isYes(answer)) return settled("done");
  const verdict = parseVerdict(answer);
  const wish = verdict ? (verdict.reason ?? (task ? "redo" : "Find another way.")) : answer;
  if (task && /^redo\W*$/i.test(wish)) return { ...settled("open"), objections };
  // "yes, and also ..." accepts what there is and asks for more.
  const isAccepted = !verdict && isYes(answer.split(/[,;.!]|(?<=^confirm) /i)[0] ?? "");
  const feedback = task && !isAccepted ? `About the result of task ${task.id}: ${wish}` : wish;
  return { ...settled(isAccepted ? "done" : "open"), objections, feedback };
}

/** What `Role.conclude` does unless it is overridden. */
export async function concludePlan(ctx: ActionContext, plan: Plan, { name, output }: Action): Promise<ActionResult> {
  const [only, ...others] = plan.tasks;
  if (only && others.length + plan.failures.length === 0 && (only.action ?? name) === name)
    return only.result ? { content: only.result, data: only.data } : undefined;
  const prompt = [
    ...ctx.history,
    `You have carried out this plan:\n${describe(plan, ctx.redact)}\n\nFrom these results, give your whole answer to the request.`,
  ];
  return output ? { data: await ctx.ask(prompt, { schema: output }) } : ctx.ask(prompt);
}

/** With `scrub`, it has the results too. */
function describe({ tasks, failures }: Plan, scrub?: Scrub): string {
  const lines = tasks.map(({ id, instruction, needs, status, result }) => {
    const notes = [needs.length > 0 && `after ${needs.join(", ")}`, status !== "open" && status].filter(Boolean);
    const outcome = scrub && status !== "open" && result ? `\n   Result: ${clip(scrub(result), maxResultLength)}` : "";
    return `${id}. ${instruction}${notes.length > 0 ? ` (${notes.join("; ")})` : ""}${outcome}`;
  });
  if (!scrub) return lines.join("\n");
  for (const { instruction, result = "" } of failures)
    lines.push(`Tried, and failed: ${instruction}\n   ${clip(scrub(result), maxResultLength / 4)}`);
  return lines.join("\n");
}
