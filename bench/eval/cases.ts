import { isUtf8 } from "node:buffer";
import { readFileSync, statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { gunzipSync } from "node:zlib";
import { filePath, TroupeError } from "troupe";
import { parse } from "yaml";
import { z } from "zod";
import { fromHumanEval, humanEvalSchema } from "./humaneval.js";

/** For each file, its whole text or the passages to replace in it. */
const editsSchema = z.record(
  filePath,
  z.union([z.string(), z.array(z.strictObject({ old: z.string().min(1), new: z.string() }))]),
);

const taskSchema = z
  .strictObject({
    name: z.string().regex(/^[a-z\d]+(-[a-z\d]+)*$/, "expected lower-case letters, digits and hyphens"),
    language: z.enum(["python", "javascript"]),
    /** All that a model is told. The tests check nothing that it does not state. */
    idea: z.string().trim().min(1),
    tests: z.string().min(1),
    /** The project to change: the text of each file, or a folder. Without it, the task is a new project. */
    repository: z.union([z.string().min(1), z.record(filePath, z.string())]).optional(),
    /** The bug, as edits to `repository`. */
    plant: editsSchema.optional(),
    /** Edits to `repository` without the bug. They show that the tests can be passed; the eval uses only a new project's file names. */
    solution: editsSchema.optional(),
  })
  .refine(({ plant, repository }) => !plant || repository, "plant needs a repository");

export type Edits = z.infer<typeof editsSchema>;
export type Task = z.infer<typeof taskSchema> & {
  /** For a task that is one function: its name, the code that its body would follow, and the test that `tests` runs. */
  readonly stub?: { readonly name: string; readonly code: string; readonly test: string };
};

/** The tasks of a file: HumanEval's JSON Lines, zipped or not, or else a YAML list. */
export function readCases(file: string): Task[] {
  try {
    const tasks = parseTasks(readText(file), file);
    if (tasks.length === 0) throw new Error("It has no cases.");
    const twice = tasks.find(({ name }, at) => tasks.findIndex((other) => other.name === name) < at);
    if (twice) throw new Error(`Two cases are named ${twice.name}. Rename one.`);
    return tasks;
  } catch (error) {
    throw new TroupeError("INVALID_ARGUMENT", `The cases in ${file} cannot be used. ${(error as Error).message}`);
  }
}

function readText(file: string): string {
  const saved = readFileSync(file);
  const bytes = /\.gz$/i.test(file) ? gunzipSync(saved) : saved;
  if (!isUtf8(bytes) || bytes.includes(0)) throw new Error("It is not UTF-8 text. Save it as UTF-8.");
  return new TextDecoder().decode(bytes).replace(/\r\n?/g, "\n");
}

function parseTasks(text: string, file: string): Task[] {
  const isJsonLines = /\.jsonl(\.gz)?$/i.test(file);
  if (/^\s*```/.test(text)) throw new Error("Take out the ``` lines around it.");
  if (isJsonLines && /^\s*\[/.test(text)) throw new Error("It is a JSON array. Put one object on each line.");
  if (isJsonLines) return problemsIn(text);
  try {
    return validate(z.array(taskSchema), parse(text) ?? []).map((task) => withFolder(task, dirname(file)));
  } catch (error) {
    // The parser's own message would point at a character that looks like a plain space.
    const line = text.split("\n").findIndex((each) => /^\t|^ *(- *)?([\w./-]+:)?\u00a0/.test(each)) + 1;
    if (line === 0) throw error;
    throw new Error(`${(error as Error).message}\nLine ${line} has a tab or a non-breaking space. Use plain spaces.`);
  }
}

function problemsIn(text: string): Task[] {
  return text.split("\n").flatMap((line, at) => {
    try {
      return line.trim() === "" ? [] : fromHumanEval(validate(humanEvalSchema, JSON.parse(line)));
    } catch (error) {
      throw new Error(`Line ${at + 1} is not in HumanEval's form: ${(error as Error).message}`);
    }
  });
}

function withFolder(task: Task, base: string): Task {
  if (typeof task.repository !== "string") return task;
  const repository = resolve(base, task.repository);
  if (statSync(repository, { throwIfNoEntry: false })?.isDirectory()) return { ...task, repository };
  throw new Error(`The repository of ${task.name}, ${repository}, is not a folder.`);
}

function validate<T>(schema: z.ZodType<T>, value: unknown): T {
  const { data, error } = schema.safeParse(value);
  if (error) throw new Error(z.prettifyError(error));
  return data;
}
