import { z } from "zod";
import { TroupeError } from "../util/errors.js";
import { newId } from "../util/ids.js";
import { copyJson } from "../util/json.js";
import { checkOptions } from "../util/validate.js";
import {
  type AttachmentInputs,
  attachmentInputsSchema,
  frozenAttachments,
  hasAttachments,
  loadAttachments,
  savedAttachmentsSchema,
} from "./attachments/attachments.js";
import { actionName, addressesOf, addressesSchema, type Named, namedSchema } from "./messages/names.js";
import { isMarkedAsMessage, markAsMessage } from "./messages/transcript.js";

export { actionName, addressesOf, addressesSchema, type Named, namedSchema };

export const everyone = "<all>";
export const nobody = "<none>";
export const oneself = "<self>";
export const userRequirement = "UserRequirement";

export const messageSchema = z.object({
  id: z.string().min(1),
  content: z.string(),
  data: z.unknown().optional(),
  /** The sender's profile, or "user". */
  role: z.string(),
  /** The name of the action that made it. */
  cause_by: z.string(),
  /** The name of the role that sent it. Empty if it came from outside. */
  sent_from: z.string(),
  send_to: z.array(z.string()).readonly(),
  ...savedAttachmentsSchema.shape,
});

/**
 * Text or data that a role or the user has sent, as a frozen object. In a template string it shows its sender and
 * content.
 */
export type Message<Data = unknown> = Readonly<Omit<z.infer<typeof messageSchema>, "data"> & { data?: Data }>;

/** The fields from which a message is made. */
export interface MessageFields<Data = unknown> extends AttachmentInputs {
  /** Defaults to `data` as JSON. */
  readonly content?: string;
  /** Structured content. It must be JSON. */
  // Written this way, a wrong `data` is an error, and fields that are declared with no type for it still fit.
  readonly data?: Data extends infer Own ? Own : never;
  /** The kind of sender. By default the sender's profile, or "user" for a message from outside. */
  readonly role?: string;
  /** The action that counts as its cause. By default the running action, or `UserRequirement` from outside. */
  readonly cause_by?: Named;
  /** Its recipients. By default the action's `send_to`, or else everyone. */
  readonly send_to?: Named | readonly Named[];
}

/** A message to send: its text, or its fields. */
export type MessageInput<Data = unknown> = string | MessageFields<Data>;

/** Who is writing, when it is an action. */
export interface Author {
  readonly name: string;
  readonly profile: string;
  readonly action: string;
  readonly send_to?: readonly string[];
}

const fieldsSchema = attachmentInputsSchema.extend({
  readFrom: z.string().optional(),
  id: z.string().optional(),
  content: z.string().optional(),
  data: z.unknown().optional(),
  role: z.string().optional(),
  cause_by: namedSchema.optional(),
  sent_from: namedSchema.optional(),
  send_to: addressesSchema.optional(),
});

const toEveryone = Object.freeze([everyone]);

export function authorOf(
  { name, profile }: Pick<Author, "name" | "profile">,
  action?: { readonly name: string; readonly send_to?: Named | readonly Named[] },
): Author {
  const to = action?.send_to && addressesOf(action.send_to).map((address) => (address === oneself ? name : address));
  return { name, profile, action: action?.name ?? name, send_to: to && to.length > 0 ? to : undefined };
}

/** From outside an action, a whole message keeps its identity. What an action writes is always a new one. */
export function toMessage(input: MessageInput, author?: Author, mayReadPaths = false): Message {
  if (!author && isMessage(input)) return input as Message;
  if (author && typeof input === "string") return textMessage(input, author);
  const given = isMessage(input) ? withoutDefaults(input) : input;
  const fields = typeof given === "string" ? { content: given } : checkOptions(fieldsSchema, given, "A message");
  const data = fields.data === undefined ? undefined : copyJson(fields.data, "The message's data", { freeze: true });
  const attached = hasAttachments(fields) ? loadAttachments(fields, mayReadPaths) : undefined;
  const content = fields.content ?? (data === undefined ? attached && "" : JSON.stringify(data));
  if (content === undefined) throw new TroupeError("INVALID_ARGUMENT", "A message needs content or data.");
  const addresses = addressesOf(fields.send_to).map((address) =>
    author && address === oneself ? author.name : address,
  );
  return sealed({
    // A copy made by spreading has the original's id, and would be taken for it.
    id: newId(),
    content,
    ...(data !== undefined && { data }),
    role: fields.role ?? (author ? author.profile || "assistant" : "user"),
    cause_by: actionName(fields.cause_by || (author?.action ?? userRequirement)),
    sent_from: author?.name ?? addressesOf(fields.sent_from)[0] ?? "",
    send_to: addresses.length > 0 ? addresses : (author?.send_to ?? toEveryone),
    ...attached,
  });
}

/** A message from the user's program. Only here are paths read, since any other may come from a model or a saved run. */
export function outsideMessage(input: MessageInput, send_to?: MessageFields["send_to"]): Message {
  const fields = typeof input === "string" ? { content: input } : input;
  return toMessage(send_to === undefined ? input : { ...fields, send_to }, undefined, true);
}

/** The usual message, which needs no checks. */
function textMessage(content: string, { name, profile, action, send_to = toEveryone }: Author): Message {
  return sealed({ id: newId(), content, role: profile || "assistant", cause_by: action, sent_from: name, send_to });
}

/** A message's fields, less those that were only filled in for lack of an author. */
export function withoutDefaults({ id: _, sent_from: __, role, cause_by, send_to, ...rest }: Message): MessageFields {
  return {
    ...rest,
    role: role === "user" ? undefined : role,
    cause_by: cause_by === userRequirement ? undefined : cause_by,
    send_to: send_to.join() === everyone ? undefined : send_to,
  };
}

function sealed(message: Message): Message {
  Object.freeze(message.send_to);
  return Object.freeze(markAsMessage(message));
}

/** A message that comes back from storage. */
export function revived(saved: Message): Message {
  const { id, content, data, role, cause_by, sent_from, send_to } = saved;
  const attached = hasAttachments(saved) ? frozenAttachments(saved) : undefined;
  const payload = data === undefined ? undefined : { data: copyJson(data, "A saved message's data", { freeze: true }) };
  return sealed({ id, content, ...payload, role, cause_by, sent_from, send_to, ...attached });
}

export const savedMessage = messageSchema.transform(revived);

export function isMessage(value: unknown): value is Message {
  return typeof value === "object" && value !== null && isMarkedAsMessage(value);
}
