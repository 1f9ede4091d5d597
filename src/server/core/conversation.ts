import { setTimeout as sleep } from "node:timers/promises";
import type { Message } from "../../agent/message.js";
import type { OpenQuestion } from "../../human/question.js";
import type { RunEvent } from "../../run/reporting/events.js";
import type { ThreadResult, ThreadState } from "../../threads/request.js";
import { findKey, type ThreadMessage } from "../../threads/threads.js";
import { newId, shortHash } from "../../util/ids.js";
import type { Identity } from "../options.js";
import { limitReached, notOpen, serverError, shuttingDown, workFailed } from "./errors.js";
import { type Answered, checkAnswer, replyIdOf, toUserQuestion } from "./questions.js";
import type { Outcome, Reply, ReplyView, Update, UserQuestion } from "./reply.js";
import { ReplyWriter } from "./reply-writer.js";
import type { Service } from "./service.js";
import { storedIdOf, type ThreadAddress } from "./thread-ids.js";

/** How often an exchange that another process runs is read, in milliseconds. */
const pollInterval = 250;

/** How many of the latest exchanges a client gets when it reloads. */
export const defaultHistory = 100;

/** How an exchange has stopped, whether this process ran it or only read that. */
type Stop = Pick<ThreadResult, "messages" | "questions"> &
  Partial<Pick<ThreadResult, "usage" | "failure">> &
  Pick<ThreadState, "reason">;

type Work = (writer: ReplyWriter, onEvent: (event: RunEvent) => void) => Promise<Stop>;

/** One exchange of the server's record, as the user may see it. */
export interface PastExchange {
  readonly message: Message;
  readonly replyId: string;
  readonly replies: readonly Message[];
}

export interface History {
  readonly exchanges: readonly PastExchange[];
  /** Those of the latest exchange that the user may answer. */
  readonly questions: readonly UserQuestion[];
  /** Of the latest exchange. One that was interrupted is "running", since following it carries it on. */
  readonly status: Outcome["status"] | "running";
}

const statuses: Record<ThreadState["reason"], History["status"]> = {
  done: "done",
  waiting: "waiting",
  aborted: "cancelled",
  running: "running",
  interrupted: "running",
  failed: "failed",
  budget: "failed",
  limit: "failed",
};

/** One thread of one user, for one request. The protocols reach threads only through this. */
export class Conversation {
  readonly #service: Service;
  readonly #identity: Identity;
  readonly #address: ThreadAddress;
  readonly #id: string;

  constructor(service: Service, identity: Identity, id: string, isTemporary = false) {
    this.#service = service;
    this.#identity = identity;
    this.#address = { user: identity.user, id, isTemporary };
    this.#id = storedIdOf(this.#address);
  }

  /** Adds a message. The same content with the same `clientKey` is one message, however often it is sent. */
  async send(message: ThreadMessage, clientKey?: string): Promise<ReplyView> {
    const { budget } = await this.#service.team();
    const { context } = this.#identity;
    const key = clientKey === undefined ? undefined : keyOf(clientKey, message);
    return this.#view(
      await this.#start(key, (_, onEvent) =>
        this.#service.threads.send(this.#id, message, { key, budget, context, onEvent }),
      ),
    );
  }

  /** Carries on the latest exchange, if it is of this message and has failed or was cancelled. */
  async retry(message: ThreadMessage): Promise<ReplyView | undefined> {
    const { reason, history: [latest] = [] } = (await this.#latest()) ?? {};
    if (latest?.content !== message.content || (reason !== "failed" && reason !== "aborted")) return undefined;
    return this.#view(await this.#start("retry", (_, onEvent) => this.#service.threads.resume(this.#id, { onEvent })));
  }

  /** A record cannot be rewritten. So unless its exchange is unfinished, the message is added again. */
  async regenerate(message: ThreadMessage): Promise<ReplyView> {
    const latest = (await this.#latest())?.history[0];
    const unfinished = latest?.content === message.content && ((await this.follow()) ?? (await this.retry(message)));
    return unfinished || this.send(message, `after ${latest?.id}`);
  }

  /**
   * `given` has an answer for each id. Those to questions that are not open, or not this user's, are ignored.
   * `requestKey` is for `answeredBefore`.
   */
  async answer(given: ReadonlyMap<string, unknown>, requestKey?: string): Promise<ReplyView> {
    const { history = [], questions = [] } = (await this.#latest()) ?? {};
    const open = await this.#answerable(questions.filter(({ id }) => given.has(id)));
    const answers = open.map((question) => checkAnswer(question, given.get(question.id)));
    const [first, ...others] = answers;
    if (!first) {
      // The same request may have been sent before.
      const running = await this.#running();
      if (running) return this.#view(running, true);
      throw notOpen();
    }
    const key = requestKey ?? keyOf(answers);
    const reply = await this.#start(key, async (writer, onEvent) => {
      const give = ({ question: { id }, answer }: Answered): Promise<ThreadResult> =>
        this.#service.threads.answer(this.#id, id, answer, {
          key: id === first.question.id ? key : `${key} ${id}`,
          onEvent,
        });
      writer.continueAfter(history, answers);
      let result = await give(first).catch((error) => {
        // Another request has closed the question since it was read.
        throw !writer.hasStarted && error?.code === "INVALID_ARGUMENT" ? notOpen() : error;
      });
      for (const next of others)
        if (result.reason === "waiting" && result.questions.some(({ id }) => id === next.question.id))
          result = await give(next);
      return result;
    });
    return this.#view(reply, true);
  }

  /** What has come of the answer with this key, if it was taken. */
  async answeredBefore(requestKey: string): Promise<ReplyView | undefined> {
    const own = this.#service.findReply(this.#address, requestKey);
    if (own) return this.#view(own, true);
    const result = await this.#service.threads[findKey]({ kind: "answer", id: this.#id, key: requestKey });
    if (!result) return undefined;
    // One that is still under way is reported as aborted.
    const running = result.reason === "aborted" && (await this.follow());
    return running || this.#view(await this.#start(requestKey, async () => result));
  }

  /** The reply that is being written, from its start. An interrupted exchange is carried on. */
  async follow(): Promise<ReplyView | undefined> {
    const reply = await this.#running();
    return reply && this.#view(reply);
  }

  /** The same, but a latest exchange that has stopped is given too. */
  async replay(): Promise<ReplyView | undefined> {
    const reply = await this.#running({ orStopped: true });
    return reply && this.#view(reply);
  }

  async history(exchanges: number): Promise<History> {
    const { visibility } = await this.#service.team();
    const state = await this.#service.threads.get(this.#id, { exchanges });
    const past = splitExchanges(state?.history ?? []).map(([message, ...others]) => ({
      message,
      replyId: replyIdOf(message.id),
      replies: others.filter((other) => visibility.showsMessage(other)),
    }));
    const questions = await this.#forUser(state?.questions ?? [], past.at(-1)?.replyId ?? "");
    return { exchanges: past, questions, status: statuses[state?.reason ?? "done"] };
  }

  /** Whether its latest exchange was under way in a process that has died. */
  async isInterrupted(): Promise<boolean> {
    return (await this.#service.threads.get(this.#id, { exchanges: 0 }))?.reason === "interrupted";
  }

  cancel(): Promise<void> {
    return this.#service.threads.cancel(this.#id);
  }

  /** For a cancel that no response could report on. */
  cancelInBackground(): void {
    this.cancel().catch((error) => this.#service.report(error, this.#address));
  }

  async delete(): Promise<void> {
    await this.#service.threads.delete(this.#id);
  }

  #latest(): Promise<ThreadState | undefined> {
    return this.#service.threads.get(this.#id, { exchanges: 1 });
  }

  async #running({ orStopped = false } = {}): Promise<Reply | undefined> {
    const own = this.#service.findReply(this.#address);
    if (own && !own.outcome) return own;
    const state = await this.#latest();
    if (!state || !(orStopped || statuses[state.reason] === "running")) return undefined;
    return this.#start("follow", (writer, onEvent) => this.#watch(state, writer, onEvent));
  }

  /** Reads an exchange until it stops, and takes it over if its process dies. */
  async #watch(first: ThreadState, ...[writer, onEvent]: Parameters<Work>): Promise<Stop> {
    const { threads } = this.#service;
    let state = first;
    while (state.reason === "running") {
      await writer.show(state.history);
      await sleep(pollInterval);
      if (this.#service.isClosing) throw shuttingDown();
      const next = await threads.get(this.#id, { exchanges: 2 });
      const exchanges = splitExchanges(next?.history ?? []);
      const history = exchanges.find(([{ id }]) => id === first.history[0]?.id);
      if (!next || !history) return { reason: "aborted", messages: [], questions: [] };
      state = history === exchanges.at(-1) ? { ...next, history } : { ...next, history, questions: [], reason: "done" };
    }
    if (state.reason === "interrupted") return threads.resume(this.#id, { onEvent });
    return { reason: state.reason, messages: state.history, questions: state.questions };
  }

  async #start(key: string | undefined, work: Work): Promise<Reply> {
    const service = this.#service;
    const { visibility } = await service.team();
    const twin = key === undefined ? undefined : service.findReply(this.#address, key);
    if (twin) return twin;
    return service.startReply(this.#address, key, async (reply) => {
      const writer = new ReplyWriter(reply, visibility, {
        readMessages: async () => (await this.#latest())?.history ?? [],
        advise: (message) => service.advise(message),
      });
      const outcome = await this.#outcomeOf(work, writer);
      if (this.#address.isTemporary && outcome.status !== "waiting")
        await this.delete().catch((error) => service.report(error, this.#address));
      await writer.end(outcome);
    });
  }

  async #outcomeOf(work: Work, writer: ReplyWriter): Promise<Omit<Outcome<OpenQuestion>, "text">> {
    const service = this.#service;
    const { user, id: thread } = this.#address;
    try {
      const { reason, messages, questions, usage, failure } = await work(writer, (event) => {
        service.logEvent(event, this.#address);
        writer.onEvent(event);
      });
      await writer.show(messages);
      if (failure === undefined && (reason === "done" || reason === "waiting" || reason === "aborted"))
        return { status: reason === "aborted" ? "cancelled" : reason, questions, usage };
      const message = failure ?? `The exchange stopped with the reason "${reason}".`;
      if (usage) service.settings.log({ level: "warn", message, user, thread });
      const error = reason === "budget" || reason === "limit" ? limitReached() : failure ? workFailed() : serverError();
      return { status: "failed", error, questions: [], usage };
    } catch (error) {
      return { status: "failed", error: service.report(error, this.#address), questions: [] };
    }
  }

  /** It rejects if the exchange could not begin, so that the response can have the error's status. */
  async #view(reply: Reply, isContinued = false): Promise<ReplyView> {
    await reply.until(() => reply.id ?? reply.outcome);
    if (reply.id === undefined && reply.outcome?.error) throw reply.outcome.error;
    const id = reply.id ?? replyIdOf(newId());
    const updates = this.#updates(reply, id, isContinued ? reply.earlierParts : 0);
    return { id, updates, isOpen: () => !reply.outcome };
  }

  async *#updates(reply: Reply, id: string, firstPart: number): AsyncGenerator<Update> {
    const outcome = yield* reply.read(firstPart);
    const questions = outcome.status === "waiting" ? await this.#forUser(outcome.questions, id) : [];
    yield { type: "end", outcome: { ...outcome, questions } };
  }

  async #forUser(questions: readonly OpenQuestion[], replyId: string): Promise<UserQuestion[]> {
    return (await this.#answerable(questions)).map((question) => toUserQuestion(question, replyId));
  }

  async #answerable(questions: readonly OpenQuestion[]): Promise<OpenQuestion[]> {
    const { visibility } = await this.#service.team();
    const { mayAnswer = (question) => visibility.showsQuestion(question) } = this.#service.settings;
    const allowed: OpenQuestion[] = [];
    for (const question of questions) {
      try {
        if ((await mayAnswer(question, this.#identity)) === true) allowed.push(question);
      } catch (error) {
        this.#service.report(error, this.#address);
      }
    }
    return allowed;
  }
}

/** The same for the same values. */
export function keyOf(...values: unknown[]): string {
  return shortHash(JSON.stringify(values), 32);
}

/** Each exchange begins with the user's message. */
function splitExchanges(history: readonly Message[]): [Message, ...Message[]][] {
  const exchanges: [Message, ...Message[]][] = [];
  for (const message of history) {
    if (message.sent_from === "") exchanges.push([message]);
    else exchanges.at(-1)?.push(message);
  }
  return exchanges;
}
