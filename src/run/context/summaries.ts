import { z } from "zod";

/** What a model wrote of the oldest parts of a prompt. It stands for them in every prompt that begins with them. */
export const summarySchema = z.object({
  /** A hash of the role's name and of those parts. */
  key: z.string(),
  role: z.string(),
  text: z.string(),
  /** If the parts are the start of the role's memory: the id of the last of them. */
  through: z.string().optional(),
});
export type Summary = z.infer<typeof summarySchema>;

/** After a migration, a summary is found by its last message, since its hash had the old names in it. */
export function migratedKey(role: string, through: string): string {
  return `${role} through ${through}`;
}

/** A run's summaries. They outlast the actions that made them, so the snapshot has them. */
export class Summaries {
  readonly #byKey = new Map<string, Summary>();

  /** Oldest first. Undefined if there are none. */
  get saved(): Summary[] | undefined {
    return this.#byKey.size > 0 ? [...this.#byKey.values()] : undefined;
  }

  get(key: string): Summary | undefined {
    return this.#byKey.get(key);
  }

  add(summary: Summary): void {
    this.#byKey.set(summary.key, summary);
  }

  /** Takes the value of a `call` entry. The summary is a part of that, so no kill can come between the two. */
  follow(call: unknown): void {
    const given = (call as { summary?: unknown } | undefined)?.summary;
    const summary = given === undefined ? undefined : summarySchema.safeParse(given).data;
    if (summary) this.add(summary);
  }

  restore(saved: readonly Summary[] = []): void {
    this.#byKey.clear();
    for (const summary of saved) this.add(summary);
  }
}
