import { appendFileSync, existsSync, mkdirSync, readFileSync } from "node:fs";
import { dirname } from "node:path";
import { TroupeError } from "troupe";
import { z } from "zod";
import { shortHash } from "../../src/util/ids.js";
import { tryJson } from "../../src/util/json.js";
import { type ArmName, armNames } from "./arms.js";
import { type Attempt, attemptSchema } from "./attempt.js";
import type { Task } from "./cases.js";

const resultSchema = attemptSchema.extend({
  task: z.string(),
  arm: z.enum(armNames),
  /** A hash of the task, so that changing the task invalidates the result. */
  hash: z.string(),
});
export type Result = z.infer<typeof resultSchema>;

/** The finished attempts. With a file, also those of earlier evals and of others that are running now. */
export class Results {
  readonly #file: string | undefined;
  readonly #own: Result[] = [];
  readonly #warned = new Set<number>();

  constructor(file?: string) {
    this.#file = file;
    if (file === undefined) return;
    // Now, and not after the first attempt has been paid for.
    try {
      mkdirSync(dirname(file), { recursive: true });
      appendFileSync(file, "");
    } catch (error) {
      throw new TroupeError("INVALID_ARGUMENT", `--results ${file} cannot be written: ${(error as Error).message}`);
    }
  }

  /** One for each task and arm: the first that was finished. */
  of(tasks: readonly Task[]): Result[] {
    const all = this.#file === undefined ? this.#own : this.#read(this.#file);
    return tasks.flatMap((task) => {
      const hash = hashTask(task);
      const ofTask = all.filter((result) => result.task === task.name && result.hash === hash);
      return armNames.flatMap((arm) => ofTask.find((result) => result.arm === arm) ?? []);
    });
  }

  add(task: Task, arm: ArmName, attempt: Attempt): Result {
    const result = { task: task.name, arm, ...attempt, hash: hashTask(task) };
    this.#own.push(result);
    // One write, so that the lines of two processes do not mix. A kill may have left the last one unfinished.
    if (this.#file !== undefined)
      appendFileSync(this.#file, `${/[^\n]$/.test(readText(this.#file)) ? "\n" : ""}${JSON.stringify(result)}\n`);
    return result;
  }

  #read(file: string): Result[] {
    return readText(file)
      .split("\n")
      .flatMap((line, at) => {
        if (line.trim() === "") return [];
        const { data } = resultSchema.safeParse(tryJson(line));
        if (data) return data;
        if (!line.startsWith('{"task":"'.slice(0, line.length)) || tryJson(line) !== undefined)
          throw new TroupeError(
            "INVALID_ARGUMENT",
            `Line ${at + 1} of ${file} is no result. Give --results another file.`,
          );
        if (!this.#warned.has(at)) console.error(`Line ${at + 1} of ${file} is unfinished, and is left out.`);
        this.#warned.add(at);
        return [];
      });
  }
}

function readText(file: string): string {
  return existsSync(file) ? new TextDecoder().decode(readFileSync(file)) : "";
}

function hashTask({ idea, tests, repository, plant }: Task): string {
  return shortHash(JSON.stringify([idea, tests, repository, plant]));
}
