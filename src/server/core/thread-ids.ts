import { z } from "zod";
import { tryJson } from "../../util/json.js";

/** A thread as a client names it. */
export interface ThreadAddress {
  readonly user: string;
  readonly id: string;
  /** Set if it serves one request that named no thread, and is deleted after that. */
  readonly isTemporary?: boolean;
}

export const clientIdSchema = z.string().min(1).max(200);

const storedIdSchema = z.tuple([z.string(), z.string(), z.literal("temporary").optional()]);

/** The id in `Threads` of the thread that this user's client calls `id`. Two users never have the same one. */
export function threadIdOf(user: string, id: string): string {
  return JSON.stringify([user, id]);
}

export function storedIdOf({ user, id, isTemporary }: ThreadAddress): string {
  return isTemporary ? JSON.stringify([user, id, "temporary"]) : threadIdOf(user, id);
}

/** Undefined for a thread that was not made through a handler. */
export function addressOf(storedId: string): ThreadAddress | undefined {
  const { data } = storedIdSchema.safeParse(tryJson(storedId));
  return data && { user: data[0], id: data[1], isTemporary: data[2] !== undefined };
}
