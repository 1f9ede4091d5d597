import { z } from "zod";
import type { Tool } from "../../../tools/tool.js";
import { Workspace } from "../../../tools/workspace.js";
import { WorkspaceTree } from "../../../tools/workspace-tree.js";
import { tryJson } from "../../../util/json.js";
import { maxTextOutput, type NodeToolContext, nodeTool, toolError } from "./context.js";
import { assertWritable } from "./paths.js";
import { readText } from "./text.js";

const notesFile = "deep_research/search_results.json";
const url = z.string().trim().min(1);
const notesSchema = z.array(
  z.looseObject({ url: z.string(), detail: z.string().optional(), highlight_keys: z.array(z.string()).default([]) }),
);
type Notes = z.output<typeof notesSchema>;

// Agents call these side by side, so none awaits between its read and its write.
export const noteTools = (): Tool[] => [
  nodeTool({
    name: "search_save_result",
    description: "Saves what you learned from a web page, in place of anything saved for that URL before.",
    input: z.object({
      url,
      title: z.string(),
      abs: z.string().describe("a short abstract"),
      detail: z.string().describe("the full notes"),
    }),
    run(note, ctx) {
      const notes = notesIn(ctx);
      const earlier = notes.find(({ url }) => url === note.url);
      if (earlier) Object.assign(earlier, note);
      else notes.push({ ...note, highlight_keys: [] });
      save(ctx, notes);
      return `Saved ${note.url}.`;
    },
  }),
  nodeTool({
    name: "search_high_light_key",
    description: "Adds keywords that mark what matters most in a saved page.",
    input: z.object({ url, keys: z.array(z.string()) }),
    run({ url, keys }, ctx) {
      const notes = notesIn(ctx);
      const note = notes.find((each) => each.url === url);
      if (!note) return nothingFor(url);
      note.highlight_keys = [...new Set([...note.highlight_keys, ...keys])];
      save(ctx, notes);
      return `The keywords of ${url} are: ${note.highlight_keys.join(", ")}.`;
    },
  }),
  nodeTool({
    name: "search_load_all",
    description: "Lists the saved pages, with their abstracts and keywords but not their full notes.",
    maxOutput: maxTextOutput,
    run: (_, ctx) => notesIn(ctx).map(({ detail: _, ...summary }) => summary),
  }),
  nodeTool({
    name: "search_load_by_url",
    description: "Gives all that was saved for one page.",
    input: z.object({ url }),
    maxOutput: maxTextOutput,
    run: ({ url }, ctx) => notesIn(ctx).find((note) => note.url === url) ?? nothingFor(url),
  }),
];

/** The text of a file that the research tools keep, which is empty until they first write it. */
export function readResearch(ctx: NodeToolContext, path: string): string {
  return new WorkspaceTree(ctx.workspace).entry(path) ? readText(ctx, path, "utf-8") : "";
}

export function writeResearch(ctx: NodeToolContext, path: string, content: string | Uint8Array): void {
  const tree = new WorkspaceTree(ctx.workspace);
  assertWritable(tree, tree.resolve(path));
  const files = new Workspace(ctx.workspace);
  if (typeof content === "string") files.writeText(path, ctx.redact(content));
  else files.writeSync(path, content);
}

function notesIn(ctx: NodeToolContext): Notes {
  const { data } = notesSchema.safeParse(tryJson(readResearch(ctx, notesFile).trim() || "[]"));
  if (!data) throw toolError(`${notesFile} is not a list of saved pages. Mend it or delete it.`);
  return data;
}

function save(ctx: NodeToolContext, notes: Notes): void {
  writeResearch(ctx, notesFile, `${JSON.stringify(notes, null, 2)}\n`);
}

function nothingFor(url: string): string {
  return `Nothing is saved for ${url}.`;
}
