import { existsSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { TroupeError } from "troupe";
import { type Task, tasks } from "./tasks.js";

const usage = "Usage: npm run eval -- [--minutes N] [--only a,b] [--keep DIR] [--json] [--config FILE]";
const text = { type: "string" } as const;
const options = { minutes: text, only: text, keep: text, config: text, json: { type: "boolean" } } as const;

export interface Flags {
  readonly chosen: readonly Task[];
  readonly minutes: number;
  readonly keep?: string;
  readonly config?: string;
  readonly json?: boolean;
}

export function readFlags(): Flags {
  try {
    const { only, minutes = "Infinity", ...rest } = parseArgs({ options }).values;
    if (!(Number(minutes) > 0)) throw new Error(`--minutes takes a number above 0, not "${minutes}".`);
    const chosen = only === undefined ? tasks : [...new Set(only.split(",").map((name) => taskNamed(name.trim())))];
    const { keep } = rest;
    // What an earlier eval left would be graded as this one's work.
    const taken = keep === undefined ? undefined : chosen.map(({ name }) => join(keep, name)).find(existsSync);
    if (taken) throw new Error(`${taken} exists already. Give --keep another folder.`);
    return { ...rest, chosen, minutes: Number(minutes) };
  } catch (error) {
    throw new TroupeError("INVALID_ARGUMENT", `${(error as Error).message}\n${usage}`);
  }
}

function taskNamed(name: string): Task {
  const task = tasks.find((task) => task.name === name);
  if (task) return task;
  throw new Error(`There is no task "${name}". The tasks are ${tasks.map((task) => task.name).join(", ")}.`);
}
