import { z } from "zod";
import { shortenUserFolders } from "../../util/user-folders.js";
import type { Warning, WarningCode } from "./events.js";

/** A later Troupe may have more codes, so any text will do. */
export const warningSchema = z.object({
  code: z.custom<WarningCode>((code) => typeof code === "string", "expected a code"),
  message: z.string(),
});

export function warningToSave({ code, message }: Warning): Warning {
  return { code, message: shortenUserFolders(message) };
}

const maxOfOneCode = 100;

/** The distinct warnings of a run. Each code has its own limit, so that a frequent one does not crowd out the rest. */
export class Warnings {
  /** By the saved form of the message, so that one that is raised again after a resume is known. */
  readonly #byMessage = new Map<string, Warning>();
  readonly #counts = new Map<WarningCode, number>();

  get all(): Warning[] {
    return [...this.#byMessage.values()];
  }

  has(message: string): boolean {
    return this.#byMessage.has(shortenUserFolders(message));
  }

  /** Gives what was added: the warning, a note that its code has reached the limit, or nothing. */
  add({ code, message }: Warning): Warning | undefined {
    const count = this.#counts.get(code) ?? 0;
    if (this.has(message) || count > maxOfOneCode) return undefined;
    const overflow = `There were more than ${maxOfOneCode} ${code} warnings. The later ones are only in the events.`;
    const warning = { code, message: count < maxOfOneCode ? message : overflow };
    this.#counts.set(code, count + 1);
    this.#byMessage.set(shortenUserFolders(warning.message), warning);
    return warning;
  }
}
