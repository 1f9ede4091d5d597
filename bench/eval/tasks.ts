import { fileURLToPath } from "node:url";
import { readCases, type Task } from "./cases.js";

/** The kinds take turns, so that an eval which is cut short has had its share of each. */
export const tasks: readonly Task[] = ["function", "module", "project", "repository"]
  .map((kind) => readCases(fileURLToPath(new URL(`tasks/${kind}.yaml`, import.meta.url))))
  .flatMap((list) => list.map((task, turn) => ({ task, turn })))
  .sort((a, b) => a.turn - b.turn)
  .map(({ task }) => task);
