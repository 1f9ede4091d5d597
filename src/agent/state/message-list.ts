import type { Author, Message } from "../message.js";

/** A list that copies from a shared one only when it is read. So a thousand roles that hear the same history cost little. */
export class MessageList {
  size: number;
  readonly #read: Message[];
  readonly #unread: { readonly source: readonly Message[]; readonly from: number; to: number }[] = [];

  constructor(messages: Message[] = []) {
    this.#read = messages;
    this.size = messages.length;
  }

  /** Always the same array. */
  get items(): Message[] {
    const items = this.#read;
    if (this.#unread.length === 0) return items;
    let next = items.length;
    items.length = this.size;
    for (const { source, from, to } of this.#unread.splice(0))
      for (let at = from; at < to; at++) items[next++] = source[at] as Message;
    return items;
  }

  /** If the message stands `at` a place in a `source` that only grows, say so. */
  push(message: Message, source?: readonly Message[], at = 0): void {
    const last = this.#unread.at(-1);
    if (last && last.source === source && last.to === at) last.to += 1;
    else if (last || source) this.#unread.push({ source: source ?? [message], from: at, to: at + 1 });
    else this.#read.push(message);
    this.size += 1;
  }
}

/** A list that has no message twice. */
export class MessageLog extends MessageList {
  /** Set while one of the role's actions runs. */
  author: Author | undefined;
  /** Set in a thread: a prompt has a summary in place of the older messages once there are more than this. */
  maxSize: number | undefined;
  // Built on first need. With a thousand roles that all hear each other, these would be most of the heap.
  #ids: Set<string> | undefined;

  has(message: Message): boolean {
    this.#ids ??= new Set(this.items.map(({ id }) => id));
    return this.#ids.has(message.id);
  }

  /** For a message that is new, unless the user has added it by hand. Says whether it was. */
  append(message: Message, source?: readonly Message[], at?: number): boolean {
    if (this.#ids?.has(message.id)) return false;
    this.#ids?.add(message.id);
    this.push(message, source, at);
    return true;
  }

  /** All but the first `size` messages. */
  after(size: number): Message[] {
    return size < this.size ? this.items.slice(size) : [];
  }

  /** Removes all but the first `size` messages. */
  truncate(size: number): void {
    if (size >= this.size) return;
    for (const { id } of this.after(size)) this.#ids?.delete(id);
    this.items.length = this.size = size;
  }

  replace(messages: readonly Message[]): void {
    this.truncate(0);
    for (const message of messages) this.append(message);
  }
}
