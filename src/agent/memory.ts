import {
  actionName,
  addressesOf,
  isMessage,
  type Message,
  type MessageInput,
  type Named,
  toMessage,
} from "./message.js";
import { asTranscript } from "./messages/transcript.js";
import { MessageLog } from "./state/message-list.js";

const logKey = Symbol.for("troupe.memory");

/** What a role remembers, oldest first. It only grows, which is what keeps its prompts cacheable. */
export class Memory {
  readonly #log = new MessageLog();

  /** @internal */
  get [logKey](): MessageLog {
    return this.#log;
  }

  /** The number of messages. */
  get size(): number {
    return this.#log.size;
  }

  /** Remembers a message, unless it already does. */
  add(input: MessageInput): Message {
    const message = isMessage(input) ? input : toMessage(input, this.#log.author);
    if (!this.has(message)) this.#log.append(message);
    return message;
  }

  /** Whether it holds a message with the same id. */
  has(message: Message): boolean {
    return this.#log.has(message);
  }

  /** The newest `k` messages, oldest first. Without `k`, or with 0, all of them. */
  get(k = 0): Message[] {
    return asTranscript(this.#log.items.slice(k > 0 ? -k : 0));
  }

  /** The messages that any of these actions made, oldest first. */
  byCause(...actions: Named[]): Message[] {
    const causes = actions.map(actionName);
    return asTranscript(this.#log.items.filter(({ cause_by }) => causes.includes(cause_by)));
  }

  /** The messages that any of these roles sent, oldest first. */
  bySender(...roles: Named[]): Message[] {
    const senders = addressesOf(roles);
    return asTranscript(this.#log.items.filter(({ sent_from }) => senders.includes(sent_from)));
  }
}

/** @internal The messages behind a memory, which only Troupe may take back. */
export function logOf(memory: Memory): MessageLog {
  return memory[logKey];
}

/** @internal */
export function memoryWith(messages: readonly Message[]): Memory {
  const memory = new Memory();
  logOf(memory).replace(messages);
  return memory;
}
