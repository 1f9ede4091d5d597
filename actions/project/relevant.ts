import { z } from "zod";
import type { ActionContext } from "../../src/index.js";
import { sections } from "../text.js";
import type { ProjectFolder } from "./folder.js";
import { unlessRefused } from "./git.js";
import { extractKeywords, fileLanguage } from "./source.js";

const maxCandidates = 40;
const maxFilesRead = 6;
/** Hidden files may contain keys, and the others are generated. */
const excludedFiles =
  /(^|\/)(\.|node_modules\/|vendor\/|dist\/)|(^|\/)docs\/(troupe\/)?(prd|design|tasks)\.(md|json)$|[.-]lock\.?\w*$|\.min\.\w+$|\.(png|jpe?g|gif|ico|pdf|zip|pem|key)$/i;

/** The files that share the rarest words with a request, best first. A word in a path counts more. */
async function rankFiles(folder: ProjectFolder, files: readonly string[], request: string): Promise<string[]> {
  const scores = new Map(files.map((file) => [file, fileLanguage(file) ? 0.5 : 0]));
  for (const word of extractKeywords(request)) {
    const inText = (await unlessRefused(folder.listed("grep", "-z", "-l", "-I", "-i", "-F", "-e", word))) ?? [];
    const inPath = files.filter((file) => file.toLowerCase().includes(word));
    for (const [holders, weight] of [
      [inText, 1],
      [inPath, 2],
    ] as const) {
      for (const file of holders.filter((holder) => scores.has(holder)))
        scores.set(file, (scores.get(file) as number) + weight * Math.log(1 + files.length / holders.length));
    }
  }
  return [...scores]
    .sort((a, b) => b[1] - a[1])
    .slice(0, maxCandidates)
    .map(([file]) => file);
}

/** The project's files that are most relevant to a request, best first. */
export async function searchFiles(ctx: ActionContext, folder: ProjectFolder, request: string): Promise<string[]> {
  const files = (await folder.tracked()).filter((file) => !excludedFiles.test(file));
  return ctx.step("search", () => rankFiles(folder, files, request));
}

/** The files to read for a request, with their texts: a search narrows them down, and of many the model chooses. */
export async function relevantFiles(
  ctx: ActionContext,
  folder: ProjectFolder,
  request: string,
): Promise<{ candidates: string[]; texts: Map<string, string> }> {
  const candidates = await searchFiles(ctx, folder, request);
  let chosen = candidates;
  if (candidates.length > maxFilesRead) {
    const prompt = sections(
      `The request:\n${request}`,
      `The files that a search found, best first:\n${candidates.join("\n")}`,
      "Which of them must be read to carry out the request?",
    );
    const { read } = await ctx.ask(prompt, {
      schema: z.object({ read: z.array(z.enum(candidates)).min(1).max(maxFilesRead) }),
    });
    chosen = [...new Set([...read, candidates[0] as string])];
  }
  const texts = new Map<string, string>();
  for (const file of chosen) {
    const text = await folder.read(file);
    if (text !== undefined) texts.set(file, text);
  }
  return { candidates, texts };
}
