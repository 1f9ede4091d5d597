/** What a transcript shows of a message. */
interface Spoken {
  readonly content: string;
  readonly role: string;
  readonly sent_from: string;
  readonly images?: readonly unknown[];
  readonly files?: readonly { readonly name?: string }[];
}

const brand = Symbol.for("troupe.message");

function lineOf({ content, role, sent_from, images = [], files = [] }: Spoken): string {
  const attached = [...images.map(() => "[image]"), ...files.map(({ name }) => `[file ${name}]`)];
  return [`${sent_from || (role === "user" ? "User" : role)}:`, content, ...attached].filter(Boolean).join(" ");
}

function messageToText(this: Spoken): string {
  return lineOf(this);
}

function listToText(this: readonly Spoken[]): string {
  return this.map(lineOf).join("\n\n");
}

// Not enumerable, so that both stay equal to their JSON, and a copy made by spreading is not taken for a message.
const ofMessage = { value: Object.assign(messageToText, { [brand]: true }) };
const ofList = { value: listToText };

/** One property both marks a message and gives its text, since adding one is most of the cost of making a message. */
export function markAsMessage<T extends Spoken>(message: T): T {
  return Object.defineProperty(message, Symbol.toPrimitive, ofMessage);
}

/** Also true of a message from another copy of this package. */
export function isMarkedAsMessage(value: object): boolean {
  return Object.hasOwn(value, Symbol.toPrimitive) && brand in Object(Reflect.get(value, Symbol.toPrimitive));
}

/** The same list, which now gives a transcript in a template string. */
export function asTranscript<List extends readonly Spoken[]>(messages: List): List {
  if (!(Symbol.toPrimitive in messages)) Reflect.defineProperty(messages, Symbol.toPrimitive, ofList);
  return messages;
}
