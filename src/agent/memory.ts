import {
  type Author,
  actionName,
  addressesOf,
  isMessage,
  type Message,
  type MessageInput,
  type Named,
  toMessage,
} from "./message.js";

/** What a role remembers, oldest first. It only grows, which is what keeps its prompts cacheable. */
export class Memory {
  /** @internal The live list, which `ctx.history` shows without copying. */
  readonly messages: Message[] = [];
  /** @internal Set while one of the role's actions runs. */
  author: Author | undefined;
  // Built on first need. With a thousand roles that all hear each other, these would be most of the heap.
  #ids: Set<string> | undefined;

  get size(): number {
    return this.messages.length;
  }

  /** Remembers a message, unless it already does. */
  add(input: MessageInput): Message {
    const message = isMessage(input) ? input : toMessage(input, this.author);
    if (!this.has(message)) this.append(message);
    return message;
  }

  has(message: Message): boolean {
    this.#ids ??= new Set(this.messages.map(({ id }) => id));
    return this.#ids.has(message.id);
  }

  /** The newest `k` messages, oldest first. Without `k`, or with 0, all of them. */
  get(k = 0): Message[] {
    return this.messages.slice(k > 0 ? -k : 0);
  }

  byCause(...actions: Named[]): Message[] {
    const causes = actions.map(actionName);
    return this.messages.filter(({ cause_by }) => causes.includes(cause_by));
  }

  bySender(...roles: Named[]): Message[] {
    const senders = addressesOf(roles);
    return this.messages.filter(({ sent_from }) => senders.includes(sent_from));
  }

  /** @internal For a message that is new, unless the user has added it by hand. Says whether it was. */
  append(message: Message): boolean {
    if (this.#ids?.has(message.id)) return false;
    this.#ids?.add(message.id);
    this.messages.push(message);
    return true;
  }

  /** @internal Takes back all but the first `size` messages. */
  truncate(size: number): void {
    for (const { id } of this.messages.splice(size)) this.#ids?.delete(id);
  }
}
