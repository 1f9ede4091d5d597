import { readFileSync } from "node:fs";
import { parse } from "yaml";
import { z } from "zod";

const taskSchema = z.strictObject({
  name: z.string().regex(/^[a-z]+(-[a-z]+)*$/),
  language: z.enum(["python", "javascript"]),
  /** All that a model is told. The tests rely on nothing that it leaves unsaid. */
  idea: z.string().refine((idea) => idea.split(/\s+/).length <= 120, "it is over 120 words"),
  tests: z.string().min(1),
  /** The text of each file. It shows that the tests can be passed; the eval uses only its names. */
  solution: z.record(z.string(), z.string()),
});

export type Task = z.infer<typeof taskSchema>;

function read(size: string): Task[] {
  return z.array(taskSchema).parse(parse(readFileSync(new URL(`tasks/${size}.yaml`, import.meta.url), "utf8")));
}

/** The sizes take turns, so that an eval which is cut short has had its share of each. */
export const tasks: readonly Task[] = ["function", "module", "project"]
  .flatMap((size) => read(size).map((task, turn) => ({ task, turn })))
  .sort((a, b) => a.turn - b.turn)
  .map(({ task }) => task);
