import { z } from "zod";
import type { ChatMessage } from "../llm/provider.js";
import type { Entry, FinishedStep } from "../run/entries.js";
import { outermostOf } from "../run/paths.js";
import type { Run } from "../run/run.js";
import type { Step } from "../run/step.js";
import { type StopReason, TroupeError } from "../util/errors.js";
import { shortHash } from "../util/ids.js";
import { copyJson } from "../util/json.js";
import { clip } from "../util/text.js";
import { listOf } from "../util/validate.js";
import { assertAnswerFits } from "./changed-arguments.js";
import { type Human, type HumanAnswer, type OpenQuestion, openQuestionSchema } from "./question.js";
import { WorkTimers } from "./work-timers.js";

/** `path` is the step whose result the answer will be. */
export const savedQuestionSchema = openQuestionSchema.extend({ path: z.string() });
export type SavedQuestion = z.infer<typeof savedQuestionSchema>;

declare module "../run/entries.js" {
  interface EntryValues {
    question: SavedQuestion;
    /** A question that a resumed run no longer asks. */
    withdrawn: { path: string };
  }
}

export function questionId(run: string, path: string): string {
  return shortHash(`${run} ${path}`);
}

const atConsole: Human = async (question) => (await import("./console.js")).askAtConsole(question);

/** The questions of a run that await a person. Each has an id, and each answer is used once. */
export class PendingQuestions {
  /** By default, the console. */
  human: Human | undefined;
  readonly timers = new WorkTimers();
  readonly #run: Run;
  readonly #open = new Map<string, SavedQuestion>();
  readonly #listening = new Map<string, (text?: string) => void>();
  /** The ids of the questions that were open when the run last started, and that it has yet to ask again. */
  readonly #notAskedAgain = new Set<string>();
  /** The answers that are in the journal, and that the run has yet to be seen to use. */
  readonly #answers = new Set<FinishedStep>();

  constructor(run: Run) {
    this.#run = run;
    run.journal.subscribe((entry) => this.#follow(entry));
  }

  get saved(): SavedQuestion[] {
    return [...this.#open.values()];
  }

  get open(): OpenQuestion[] {
    return this.saved.map(({ path: _, ...question }) => question);
  }

  restore(questions: readonly SavedQuestion[]): void {
    this.#open.clear();
    for (const question of questions) this.#open.set(question.id, question);
  }

  /** Asks from inside the step that will hold the answer. */
  async ask(step: Step, asked: Omit<OpenQuestion, "id">, messages: readonly ChatMessage[]): Promise<string> {
    const run = this.#run;
    const id = questionId(run.identity.id, step.path);
    const question = copyJson({ id, ...asked }, "The question");
    const over = new AbortController();
    let given: string | undefined;
    const answered = new Promise<undefined>((resolve) =>
      this.#listening.set(id, (text) => {
        given = text;
        resolve(undefined);
      }),
    );
    const fromHuman = async (): Promise<Awaited<ReturnType<Human>>> => {
      if (!this.#listening.has(id)) return undefined;
      const answer = await (this.human ?? atConsole)({
        ...question,
        run: run.identity.id,
        messages,
        signal: over.signal,
      });
      // A stop would keep the branches that are using recorded results from getting to their own questions.
      if (answer === undefined || answer === null) await run.resumeOrder.draining;
      return answer;
    };
    const resumeTimers = this.timers.pauseAround(step);
    try {
      this.#notAskedAgain.delete(id);
      if (!this.#open.has(id)) await this.#add({ ...question, path: step.path });
      run.assertLive();
      step.emit({ type: "question", questionId: id, prompt: question.prompt });
      const heard = await step.cancellation.unlessAborted(Promise.race([answered, fromHuman()]));
      const answer = given ?? heard;
      if (answer === undefined || answer === null)
        throw run.pause("WAITING", `${asked.role} is waiting for a person's answer.`);
      return answerText(answer);
    } catch (error) {
      // An answer that was taken is recorded, also if the run was cancelled at that moment.
      if (given === undefined) throw error;
      return given;
    } finally {
      this.#listening.delete(id);
      over.abort();
      resumeTimers();
    }
  }

  /** Answers from outside, whether the run is waiting at this moment or has stopped. */
  answer(answer: HumanAnswer, id?: string): void {
    const { journal } = this.#run;
    const question = chooseQuestion(this.saved, id);
    const text = answerText(answer);
    assertAnswerFits(question, text);
    const listener = this.#listening.get(question.id);
    this.#listening.delete(question.id);
    this.#open.delete(question.id);
    this.#notAskedAgain.delete(question.id);
    if (listener) listener(text);
    else {
      void journal.append({ kind: "answer", path: question.path, value: { text } });
      if (this.#run.isRunning) for (const step of journal.finishedWithin(question.path)) this.#answers.add(step);
    }
  }

  /** A new question takes the place of those that its action or node asked before the stop, and no longer does. */
  async #add(question: SavedQuestion): Promise<void> {
    if (this.#notAskedAgain.size > 0) {
      await this.#run.resumeOrder.draining;
      this.#withdraw(({ path }) => outermostOf(path) === outermostOf(question.path));
    }
    await this.#run.journal.append({ kind: "question", value: question });
  }

  #follow({ kind, path, value }: Entry): void {
    if (kind === "start" && this.#run.isRunning) this.#start();
    if (kind === "question") this.#open.set(value.id, value);
    if (kind === "withdrawn") this.#close((question) => question.path === value.path);
    if (path === undefined) return;
    // A step has finished without the answer, as after a timeout of the user's own.
    if (this.#open.size > 0) this.#close((question) => question.path === path || question.path.startsWith(`${path}/`));
    if (this.#answers.size > 0) this.#reportUnused((step) => step.path.startsWith(`${path}/`));
  }

  #start(): void {
    const run = this.#run;
    for (const id of this.#open.keys()) this.#notAskedAgain.add(id);
    for (const step of run.journal.finishedWithin("")) if (step.kind === "answer") this.#answers.add(step);
    run.onStop((reason: StopReason | "failed") => {
      // At any other stop, the run may just not have got that far.
      if (reason === "done" || reason === "waiting") {
        this.#withdraw(() => true);
        this.#reportUnused(() => true);
      }
      this.#notAskedAgain.clear();
      this.#answers.clear();
    });
  }

  #withdraw(isMeant: (question: SavedQuestion) => boolean): void {
    for (const question of this.saved) {
      if (this.#notAskedAgain.has(question.id) && isMeant(question))
        void this.#run.journal.append({ kind: "withdrawn", value: { path: question.path } });
    }
  }

  #close(isMeant: (question: SavedQuestion) => boolean): void {
    for (const question of this.#open.values()) {
      if (!isMeant(question)) continue;
      this.#open.delete(question.id);
      this.#listening.get(question.id)?.();
      if (this.#notAskedAgain.delete(question.id))
        this.#warn(`The question ${question.id} for ${question.role} is closed, and no answer to it is used`);
    }
  }

  #reportUnused(isMeant: (answer: FinishedStep) => boolean): void {
    const { journal, secrets, identity } = this.#run;
    for (const step of this.#answers) {
      if (!isMeant(step)) continue;
      this.#answers.delete(step);
      if (journal.wasUsed(step)) continue;
      const text = JSON.stringify(clip(secrets.scrub(String(Object(step.value).text)), 200));
      const question = `${questionId(identity.id, step.path)} (in ${outermostOf(step.path)})`;
      this.#warn(`The answer ${text} to the question ${question} was not used`);
    }
  }

  #warn(what: string): void {
    const remedy = "If the code or the wording has changed, answer the questions that are open now.";
    const message = `${what}, because the resumed run did not ask that question again. ${remedy}`;
    // Later, because a subscriber must not act in the middle of a write.
    queueMicrotask(() => this.#run.reporter.warn({}, "REQUEST_CHANGED", message));
  }
}

export function chooseQuestion<Asked extends OpenQuestion>(open: readonly Asked[], id: string | undefined): Asked {
  const [question, another] = open.filter((each) => id === undefined || each.id === id);
  if (question && !another) return question;
  const choices = listOf(open.map((other) => `${other.id} (${other.role})`));
  const what = question
    ? "Several questions are open, so give the id of one"
    : `No question${id ? ` with the id "${id}"` : ""} is open`;
  const why = !question && id ? " It may have been answered already, or the run may have gone on without it." : "";
  throw new TroupeError("INVALID_ARGUMENT", `${what}. Open questions: ${choices}.${why}`);
}

export function answerText(answer: HumanAnswer): string {
  return typeof answer === "string" ? answer : JSON.stringify(copyJson(answer, "The answer"));
}
