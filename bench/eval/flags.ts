import { parseArgs } from "node:util";
import { TroupeError } from "troupe";
import { type ArmName, armNames } from "./arms.js";
import { readCases, type Task } from "./cases.js";
import { tasks } from "./tasks.js";

const usage =
  "Usage: npm run eval -- [--cases FILE] [--only a,b*] [--arms single,loop,company] [--results FILE [--summary]]\n" +
  "                       [--minutes N] [--keep DIR] [--json] [--config FILE]";
const text = { type: "string" } as const;
const flag = { type: "boolean" } as const;
const options = {
  ...{ cases: text, only: text, arms: text, results: text, summary: flag },
  ...{ minutes: text, keep: text, json: flag, config: text },
};

export interface Flags {
  readonly chosen: readonly Task[];
  /** The arms to run. The summary also includes other arms that `results` has. */
  readonly arms: readonly ArmName[];
  readonly minutes: number;
  readonly results?: string;
  readonly keep?: string;
  readonly config?: string;
  readonly json?: boolean;
}

export function readFlags(): Flags {
  try {
    const { cases, only, arms, summary, minutes = "Infinity", ...rest } = parseArgs({ options }).values;
    if (!(Number(minutes) > 0)) throw new Error(`--minutes takes a number above 0, not "${minutes}".`);
    if (summary && rest.results === undefined) throw new Error("--summary needs --results FILE.");
    const all = cases === undefined ? tasks : readCases(cases);
    return {
      ...rest,
      chosen: only === undefined ? all : pick(only, all, ({ name }) => name, "task"),
      arms: summary ? [] : pick(arms ?? "*", armNames, String, "arm"),
      minutes: Number(minutes),
    };
  } catch (error) {
    throw new TroupeError("INVALID_ARGUMENT", `${(error as Error).message}\n${usage}`);
  }
}

/** Those that a list such as "a,b*" names, in its order. */
function pick<T>(list: string, all: readonly T[], nameOf: (item: T) => string, noun: string): T[] {
  const named = list.split(",").flatMap((given) => {
    const name = given.trim();
    const found = all.filter((item) =>
      name.endsWith("*") ? nameOf(item).startsWith(name.slice(0, -1)) : nameOf(item) === name,
    );
    if (found.length > 0) return found;
    throw new Error(`There is no ${noun} "${name}". The ${noun}s are ${all.map(nameOf).join(", ")}.`);
  });
  return [...new Set(named)];
}
