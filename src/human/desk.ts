import { z } from "zod";
import type { ChatMessage } from "../llm/provider.js";
import { listOf } from "../run/check.js";
import { TroupeError } from "../run/errors.js";
import { shortHash } from "../run/ids.js";
import type { Entry } from "../run/journal.js";
import { copyJson } from "../run/json.js";
import type { Run } from "../run/run.js";
import type { Scope } from "../run/scope.js";
import { type Human, type HumanAnswer, type OpenQuestion, openQuestionSchema } from "./question.js";

/** `path` is the step whose result the answer will be. */
export const savedQuestionSchema = openQuestionSchema.extend({ path: z.string() });
export type SavedQuestion = z.infer<typeof savedQuestionSchema>;

export function questionId(run: string, path: string): string {
  return shortHash(`${run} ${path}`);
}

const atConsole: Human = async (question) => (await import("./console.js")).askAtConsole(question);

/** The questions of a run that await a person. Each has an id, and each answer is used once. */
export class Desk {
  /** By default, the console. */
  human: Human | undefined;
  readonly #run: Run;
  readonly #open = new Map<string, SavedQuestion>();
  readonly #listening = new Map<string, (answer?: HumanAnswer) => void>();

  constructor(run: Run) {
    this.#run = run;
    run.journal.follow((entry) => this.#follow(entry));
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
  async ask(scope: Scope, asked: Omit<OpenQuestion, "id">, messages: readonly ChatMessage[]): Promise<string> {
    const run = this.#run;
    const id = questionId(run.identity.id, scope.path);
    const question = copyJson({ id, ...asked }, "The question");
    if (!this.#open.has(id)) await run.journal.append({ kind: "question", value: { ...question, path: scope.path } });
    run.assertLive();

    const over = new AbortController();
    try {
      const answered = new Promise<HumanAnswer | undefined>((resolve) => this.#listening.set(id, resolve));
      scope.emit({ type: "question", questionId: id, prompt: question.prompt });
      const fromHuman = async (): Promise<Awaited<ReturnType<Human>>> =>
        this.#listening.has(id)
          ? (this.human ?? atConsole)({ ...question, run: run.identity.id, messages, signal: over.signal })
          : answered;
      const answer = await run.cancellation.unlessAborted(Promise.race([answered, fromHuman()]));
      if (answer === undefined || answer === null)
        throw run.pause("WAITING", `${asked.role} is waiting for a person's answer.`);
      return answerText(answer);
    } finally {
      this.#listening.delete(id);
      over.abort();
    }
  }

  /** Answers from outside, whether the run is waiting at this moment or has stopped. */
  answer(answer: HumanAnswer, id?: string): void {
    const question = chooseQuestion(this.saved, id);
    const text = answerText(answer);
    const listener = this.#listening.get(question.id);
    this.#listening.delete(question.id);
    this.#open.delete(question.id);
    if (listener) listener(text);
    else void this.#run.journal.append({ kind: "answer", path: question.path, value: { text } });
  }

  #follow({ kind, path, value }: Entry): void {
    if (kind === "question") this.#open.set((value as SavedQuestion).id, value as SavedQuestion);
    if (path === undefined) return;
    for (const question of this.#open.values()) {
      if (question.path !== path && !question.path.startsWith(`${path}/`)) continue;
      this.#open.delete(question.id);
      // Its action has finished without the answer, as after a timeout of the user's own.
      this.#listening.get(question.id)?.();
    }
  }
}

export function chooseQuestion<Asked extends OpenQuestion>(open: readonly Asked[], id: string | undefined): Asked {
  const [question, another] = open.filter((each) => id === undefined || each.id === id);
  if (question && !another) return question;
  const choices = listOf(open.map((other) => `${other.id} (${other.role})`));
  const what = question
    ? "Several questions are open, so give the id of one"
    : `No question${id ? ` with the id "${id}"` : ""} is open`;
  throw new TroupeError("INVALID_ARGUMENT", `${what}. Open questions: ${choices}.`);
}

export function answerText(answer: HumanAnswer): string {
  return typeof answer === "string" ? answer : JSON.stringify(copyJson(answer, "The answer"));
}
