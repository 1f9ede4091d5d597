import { z } from "zod";
import { Action, type ActionContext, type MessageInput } from "../src/index.js";
import { type Design, designData, type Tasks, tasksData } from "./documents.js";
import { latestData } from "./job.js";
import { isBrief, keepsDocuments } from "./planning.js";
import { ProjectFolder } from "./project/folder.js";
import { saveDocument, toMarkdown } from "./project/save.js";
import { findEntryFile } from "./project/source.js";
import { sections } from "./text.js";
import { WriteDesign } from "./write-design.js";
import type { CompanyActionOptions } from "./write-prd.js";

/** This job's design. A role that works alone, or after one of the user's own, makes one first. */
export async function ensureDesign(ctx: ActionContext): Promise<Design> {
  return (
    latestData(ctx, "WriteDesign", designData) ??
    (await ctx.run(WriteDesign))?.data ??
    Promise.reject(new Error("WriteDesign gave no design."))
  );
}

/** One task for each file, in dependency order. A dependency that would form a cycle is dropped. */
export function sortByDependency({ files }: Design, said: Tasks["tasks"]): Tasks["tasks"] {
  const paths = files.map(({ path }) => path);
  const entry = findEntryFile(paths);
  const ordered = new Map<string, string[]>();
  const open = new Set<string>();
  function place(file: string): void {
    if (ordered.has(file) || open.has(file)) return;
    open.add(file);
    const named = paths.filter((path) => said.some((task) => task.file === file && task.needs.includes(path)));
    // Whatever the model said, the entry file depends on the others.
    const wanted = file === entry && named.every((path) => path === file) ? paths : named;
    for (const path of wanted) place(path);
    ordered.set(
      file,
      wanted.filter((path) => ordered.has(path)),
    );
  }
  for (const file of [...(entry ? [entry] : []), ...paths]) place(file);
  return [...ordered].map(([file, needs]) => ({ file, needs }));
}

/** Puts the files of a design into the order in which they can be written. */
export class WriteTasks extends Action<Tasks> {
  constructor(options: CompanyActionOptions = {}) {
    super({ ...options, name: "WriteTasks", output: tasksData });
  }

  /** Orders the files, and returns a `Tasks` message. */
  override async run(ctx: ActionContext): Promise<MessageInput> {
    const design = await ensureDesign(ctx);
    const { project, files } = design;
    if (isBrief(ctx) && files.length <= 1)
      return {
        content: "This job needs no tasks.",
        data: { project, tasks: sortByDependency(design, []), design, written: [] },
      };
    const file = z.enum(files.map(({ path }) => path));
    const schema = z.object({
      tasks: z
        .array(z.object({ file, needs: z.array(file).max(files.length).describe("the other files that it imports") }))
        .max(files.length),
    });
    const prompt = sections(
      `The design:\n${toMarkdown.design(design)}`,
      "For each file, say which of the others must be written before it.",
    );
    const tasks = sortByDependency(design, files.length > 1 ? (await ctx.ask(prompt, { schema })).tasks : []);
    const folder = new ProjectFolder(ctx, project);
    const written = keepsDocuments(ctx, project) ? await saveDocument(folder, project, "tasks", { tasks }) : [];
    return {
      content: toMarkdown.tasks({ tasks }),
      data: { project, tasks, design, written: [...design.written, ...written] },
    };
  }
}
