import { fileURLToPath } from "node:url";
import { readCases, type Task } from "./cases.js";

const kinds = ["function", "module", "project", "repository", "practice", "reports", "held-out"];

/** The kinds are interleaved, so that an eval that stops early has covered each of them. */
export const tasks: readonly Task[] = kinds
  .map((kind) => readCases(fileURLToPath(new URL(`tasks/${kind}.yaml`, import.meta.url))))
  .flatMap((list) => list.map((task, turn) => ({ task, turn })))
  .sort((a, b) => a.turn - b.turn)
  .map(({ task }) => task);
