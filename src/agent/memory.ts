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
import { MessageList } from "./message-list.js";

/** What a role remembers, oldest first. It only grows, which is what keeps its prompts cacheable. */
export class Memory {
  /** @internal Set while one of the role's actions runs. */
  author: Author | undefined;
  // Built on first need. With a thousand roles that all hear each other, these would be most of the heap.
  #ids: Set<string> | undefined;

  readonly #list = new MessageList();

  get size(): number {
    return this.#list.size;
  }

  /** @internal The live list, which `ctx.history` shows without copying. */
  get messages(): readonly Message[] {
    return this.#list.items;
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
  append(message: Message, source?: readonly Message[], at?: number): boolean {
    if (this.#ids?.has(message.id)) return false;
    this.#ids?.add(message.id);
    this.#list.push(message, source, at);
    return true;
  }

  /** @internal All but the first `size` messages. */
  after(size: number): Message[] {
    return size < this.size ? this.messages.slice(size) : [];
  }

  /** @internal Takes back all but the first `size` messages. */
  truncate(size: number): void {
    for (const { id } of this.after(size)) this.#ids?.delete(id);
    this.#list.truncate(size);
  }
}
