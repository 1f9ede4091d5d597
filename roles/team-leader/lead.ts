import { z } from "zod";
import { type ActionContext, TroupeError } from "../../src/index.js";
import { type Assignment, answerPrompt, describeReport, nextTasksPrompt, type Report, taskPrompt } from "./prompts.js";

type Member = ActionContext["teammates"][number];
type Outcome = { readonly assignment: Assignment } & ({ readonly result: string } | { readonly error: unknown });

/** One request, from the first tasks to the answer. */
export async function lead(ctx: ActionContext, maxTasks: number): Promise<string> {
  const members = ctx.teammates;
  if (members.length === 0)
    throw new TroupeError(
      "INVALID_ARGUMENT",
      "It has nobody to lead. Hire it in a team, beside the roles that do the work.",
    );
  const task = z.object({ member: z.enum(members.map(({ name }) => name)), task: z.string().trim().min(1) });
  const schema = z.object({ tasks: z.array(task) });
  const work = new Work(ctx);
  do {
    if (work.count >= maxTasks) continue;
    const prompt = nextTasksPrompt(members, work.reports, work.running);
    const { tasks } = await ctx.ask([...ctx.history, prompt], { schema, tools: [], label: "assign" });
    for (const assignment of tasks) if (work.count < maxTasks) work.start(assignment);
  } while (await work.nextResult());

  for (const report of work.reports)
    ctx.publish({ content: describeReport(report), data: report, cause_by: "TaskReport" });
  return ctx.ask([...ctx.history, answerPrompt(work.reports, work.count >= maxTasks)], { tools: [] });
}

/** The tasks of one request. Results are taken one at a time, so that the prompts depend only on their order. */
class Work {
  readonly reports: Report[] = [];
  /** Those whose result has not been taken. */
  running: Assignment[] = [];
  readonly #ctx: ActionContext;
  readonly #outcomes: Outcome[] = [];
  #onOutcome: (() => void) | undefined;

  constructor(ctx: ActionContext) {
    this.#ctx = ctx;
  }

  get count(): number {
    return this.reports.length + this.running.length;
  }

  /** Does nothing if the member is working on that task, or has done it and no other result has come since. */
  start(assignment: Assignment): void {
    const { member, task } = assignment;
    const recent = [...this.running, ...this.reports.slice(-1)];
    if (recent.some((other) => other.member === member && other.task === task)) return;
    this.running.push(assignment);
    const end = (outcome: Outcome): void => {
      this.#outcomes.push(outcome);
      this.#onOutcome?.();
    };
    this.#run(assignment).then(
      (result) => end({ assignment, result }),
      (error) => end({ assignment, error }),
    );
  }

  /** Waits for one more result. False if no task is running. It throws what a member threw. */
  async nextResult(): Promise<boolean> {
    if (this.running.length === 0) return false;
    if (this.#outcomes.length === 0)
      await new Promise<void>((resolve) => {
        this.#onOutcome = resolve;
      });
    const outcome = this.#outcomes.shift() as Outcome;
    if ("error" in outcome) throw outcome.error;
    this.running = this.running.filter((assignment) => assignment !== outcome.assignment);
    this.reports.push({ ...outcome.assignment, result: outcome.result });
    return true;
  }

  async #run({ member: name, task }: Assignment): Promise<string> {
    const ctx = this.#ctx;
    const member = ctx.teammates.find((each) => each.name === name) as Member;
    return (await ctx.run(member, taskPrompt(task, this.reports)))?.content ?? "(No answer.)";
  }
}
