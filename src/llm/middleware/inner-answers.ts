import { setImmediate as nextTick } from "node:timers/promises";
import { z } from "zod";
import { chargeSchema } from "../../run/budget/ledger.js";
import type { Step } from "../../run/step.js";
import { TroupeError } from "../../util/errors.js";
import { type Answer, answerSchema } from "../answer.js";
import { toChat } from "../chat.js";
import type { ChatReply, ChatRequest } from "../layer.js";
import { formatPrompt, type PromptForm } from "../tool-form.js";
import { PendingSaves } from "./pending-saves.js";
import { neverSave, type SaveCheck } from "./types.js";

const savedSchema = z.object({
  answer: answerSchema,
  charge: chargeSchema.optional(),
  form: z.array(z.custom<PromptForm>((form) => typeof form === "string")).readonly(),
});

/** One request that middleware sends. It is named only when needed, since that hashes the whole prompt. */
interface Sent {
  readonly request: ChatRequest;
  name?: string;
}

/** The answers that `next` gets within one call. Each is recorded under the hash of the request that was sent. */
export class InnerAnswers {
  readonly #step: Step;
  readonly #saves: PendingSaves;
  readonly #beforeSave: () => void;
  readonly #hasSaved: boolean;
  /** In order, without those that failed. */
  readonly #sent = new Set<Sent>();

  constructor(step: Step, beforeSave: () => void) {
    this.#step = step;
    this.#saves = new PendingSaves(step.run);
    this.#beforeSave = beforeSave;
    this.#hasSaved = step.run.journal.finishedWithin(step.path).length > 0;
  }

  /** The recorded answer, or else that of `send`, which is recorded if all of `checks` allow it. */
  async get(request: ChatRequest, checks: readonly SaveCheck[], send: () => Promise<ChatReply>): Promise<ChatReply> {
    const sent: Sent = { request };
    this.#sent.add(sent);
    const saving = this.#saves.beginCall();
    const saved = this.#hasSaved && this.#read(sent);
    if (saved) return saved;
    try {
      if (saving) await saving;
      const reply = await send();
      if (!checks.includes(neverSave)) this.#saves.add(() => this.#save(sent, reply, checks));
      return reply;
    } catch (error) {
      this.#sent.delete(sent);
      throw error;
    }
  }

  succeed(): void {
    this.#saves.drop();
  }

  fail(error: unknown): void {
    const isRejected = error instanceof TroupeError && ["BLOCKED", "MIDDLEWARE_FAILED"].includes(error.code);
    if (!isRejected) return;
    // With the same answers, middleware would fail every resume in the same way.
    this.#saves.drop();
    const { journal } = this.#step.run;
    const paths = journal.finishedWithin(this.#step.path).flatMap(({ kind, path }) => (kind === "next" ? [path] : []));
    if (paths.length > 0) void journal.append({ kind: "discard", value: paths });
  }

  #read(sent: Sent): ChatReply | undefined {
    const saved = this.#step.recordedValue({ kind: "next", name: this.#nameOf(sent), schema: savedSchema });
    if (!saved) return undefined;
    const { answer, charge, form } = saved;
    const { parts, tools, estimate } = sent.request;
    return { answer, charge, prompt: { parts, tools, form, estimate, messages: formatPrompt(parts, form, tools) } };
  }

  async #save(sent: Sent, reply: ChatReply, checks: readonly SaveCheck[]): Promise<void> {
    const { run } = this.#step;
    let answer: Answer | undefined = reply.answer;
    for (const check of checks) {
      answer &&= await run.cancellation.unlessAborted(check(answer)).catch(() => undefined);
      // The guard was waiting for the same check, so the call may be about to end.
      await nextTick();
    }
    if (!answer || this.#saves.isDropped) return;
    this.#beforeSave();
    const value = { answer, charge: reply.charge, form: reply.prompt?.form ?? [] };
    await run.journal.append({ kind: "next", path: this.#step.pathOf(this.#nameOf(sent)), value });
  }

  /** Equal requests are numbered in the order in which they were sent. One that failed frees its number. */
  #nameOf(sent: Sent): string {
    const taken = new Set([...this.#sent].map(({ name }) => name));
    for (const each of this.#sent) {
      if (each.name) continue;
      const { model, parts, schema, tools } = each.request;
      const hash = this.#step.run.secrets.hashOf(JSON.stringify([model.llm.model, toChat(parts), schema, tools]), 16);
      let number = 1;
      while (taken.has(`${hash}#${number}`)) number++;
      each.name = `${hash}#${number}`;
      taken.add(each.name);
    }
    return sent.name as string;
  }
}
