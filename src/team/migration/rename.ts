import { z } from "zod";
import { type Message, messageSchema, revived } from "../../agent/message.js";
import { toolRoundOf } from "../../agent/prompt/own-notes.js";
import { isRetired, newName, type Renames } from "../../run/recovery/renames.js";
import { isRecord } from "../../util/json.js";
import type { SavedRole } from "../persistence/saved-role.js";

/** It keeps its id. One that has none of the names is returned as it is. */
export function renameMessage(message: Message, { roles, actions }: Renames): Message {
  const sent_from = newName(roles, message.sent_from);
  const send_to = message.send_to.map((address) => newName(roles, address));
  // What a role says outside any action has its own name as the cause, and a profile often equals the name.
  const cause = newName(actions, message.cause_by);
  const cause_by = cause === message.sent_from ? sent_from : cause;
  const role = message.role === message.sent_from ? sent_from : message.role;
  const round = toolRoundOf(message);
  const action = round?.action && newName(actions, round.action);
  const data = action === round?.action ? message.data : { ...round, action };
  const isSame =
    data === message.data &&
    sent_from === message.sent_from &&
    cause_by === message.cause_by &&
    send_to.every((address, index) => address === message.send_to[index]);
  return isSame ? message : revived({ ...message, data, role, cause_by, sent_from, send_to });
}

export function renameRole<Saved extends SavedRole>(saved: Saved, { roles, actions }: Renames): Saved {
  return {
    ...saved,
    name: newName(roles, saved.name),
    handoffs: saved.handoffs?.map((target) => newName(roles, target)),
    watch: saved.watch.map((cause) => newName(actions, cause)),
    actions: saved.actions.map((action) => ({
      ...action,
      name: newName(actions, action.name),
      send_to: action.send_to?.map((address) => newName(roles, address)),
    })),
  };
}

/** Without those that are retired. */
export function renameRoles<Saved extends SavedRole>(saved: readonly Saved[], renames: Renames): Saved[] {
  return saved.filter(({ name }) => !isRetired(renames, name)).map((role) => renameRole(role, renames));
}

const kindsWithNames = new Set(["message", "turn", "deliver", "action", "inner", "team"]);
const namesSchema = z.array(z.string());

/** An entry or a step's result, with the new names. Its value need not have been checked. */
export function renameEntry<Saved extends { kind: string; value?: unknown }>(entry: Saved, renames: Renames): Saved {
  if (!kindsWithNames.has(entry.kind)) return entry;
  const { roles, actions } = renames;
  function rename(value: unknown, key?: string): unknown {
    if (typeof value === "string")
      return key === "role" || key === "action" ? newName(key === "role" ? roles : actions, value) : value;
    if (key === "roles") return namesSchema.safeParse(value).data?.map((name) => newName(roles, name)) ?? value;
    if (Array.isArray(value)) return value.map((item) => rename(item));
    const message = messageSchema.safeParse(value).data;
    return message ? renameMessage(revived(message), renames) : value;
  }
  const { value } = entry;
  const fields = isRecord(value) && Object.entries(value).map(([key, field]) => [key, rename(field, key)]);
  return { ...entry, value: fields ? Object.fromEntries(fields) : rename(value) };
}
