import { isUtf8 } from "node:buffer";
import { readFileSync, statSync } from "node:fs";
import { basename, extname, posix } from "node:path";
import { z } from "zod";
import type { ActionContext } from "../agent/context.js";
import { imageUrl } from "../agent/images.js";
import type { Play } from "../graph/play.js";
import type { PromptPart } from "../llm/chat.js";
import type { ChatMessage } from "../llm/provider.js";
import { clip } from "../run/clip.js";
import { messageOf, TroupeError } from "../run/errors.js";
import { largestBytes, Workspace } from "../tools/workspace.js";
import { isImage, type Note } from "./note.js";

const longestInline = 200_000;
const pathsSchema = z.array(z.string());
const speaker = { name: "TASK" };

export function assertAttachable(file: string): void {
  const stats = statSync(file, { throwIfNoEntry: false });
  const most = isImage(file) ? 20 : largestBytes;
  const problem = !stats?.isFile()
    ? "there is no such file. Check the path"
    : stats.size > most * 1024 ** 2 &&
      `it is over the limit of ${most} MB. Put it into the workspace, and name it in the task`;
  if (problem) throw new TroupeError("INVALID_ARGUMENT", `Cannot attach ${file}: ${problem}.`);
}

/** Copies the user's files into the workspace, once. `names` are what the run was started with, and `files` absent on a resume. */
export function attach(play: Play, names: readonly string[], files: readonly string[] | undefined): Promise<string[]> {
  return play.part("attachments", speaker, pathsSchema, async (ctx, { runtime, path: step }) => {
    const copied = runtime.recording?.valueAt(step, pathsSchema);
    if (copied) return copied.map((path) => stillIn(new Workspace(ctx.workspace), path));
    // A saved run does not get to name files outside the workspace.
    if (!files)
      throw new TroupeError(
        "INVALID_ARGUMENT",
        `The run stopped before it had copied ${names.join(", ")}. Attach them again.`,
      );
    const workspace = new Workspace(ctx.workspace);
    const paths: string[] = [];
    for (const file of files) {
      const path = posix.join("attachments", basename(file).replace(/[<>:"|?*`\\\p{Cc}]/gu, "_"));
      const bytes = readFileSync(file);
      // An earlier run may have left the same file, or another of its name.
      const isThere = await (async () => workspace.readBytes(path).equals(bytes))().catch(() => false);
      paths.push(isThere ? path : await workspace.create(path, bytes));
    }
    return paths;
  });
}

/** The journal does not hold what a prompt reads from an attachment. */
function stillIn(workspace: Workspace, path: string): string {
  try {
    workspace.readBytes(path);
    return path;
  } catch (cause) {
    const message = `To be replayed, this run needs ${path} in the workspace. Put it back there.`;
    throw new TroupeError("INVALID_SAVE", message, { cause });
  }
}

function imageAt(path: string, bytes: Uint8Array): Promise<string> {
  return imageUrl({ data: bytes, type: `image/${extname(path).slice(1).toLowerCase().replace("jpg", "jpeg")}` });
}

/** A message as a model is sent it: with its images, and with the text of its other attachments. */
export async function partOf(
  { role, text, attachments = [], toolCalls, extra, by }: Note,
  ctx: ActionContext,
): Promise<PromptPart> {
  const sections = text === "" ? [] : [text];
  const images: string[] = [];
  for (const path of attachments) {
    const bytes = new Workspace(ctx.workspace).readBytes(path);
    if (isImage(path)) {
      images.push(await imageAt(path, bytes));
      sections.push(`[image attachment: ${path}]`);
    } else if (isUtf8(bytes) && !bytes.includes(0))
      sections.push(`[file attachment: ${path}]\n${clip(new TextDecoder().decode(bytes), longestInline)}`);
    else
      sections.push(
        `[file attachment: ${path}, ${bytes.length} bytes that are not text. Code can read it in the workspace.]`,
      );
  }
  return { role, content: sections.join("\n\n"), images, toolCalls, extra, by };
}

/** The images that a round of tools has named. A result can only be text, so they follow as a message. */
export async function imagesAfter(
  calls: NonNullable<ChatMessage["toolCalls"]>,
  ctx: ActionContext,
): Promise<PromptPart[]> {
  const marks = /^\[image(?: attachment:|\/[\w+.-]+, saved as) (.+)\]$/gm;
  const paths = new Set(
    calls.flatMap(({ result }) => [...result.matchAll(marks)].map(([, path]) => path as string)).filter(isImage),
  );
  const parts: PromptPart[] = [];
  for (const path of paths) {
    try {
      parts.push({
        role: "user",
        content: `This is ${path}.`,
        images: [await imageAt(path, new Workspace(ctx.workspace).readBytes(path))],
      });
    } catch (error) {
      parts.push({ role: "user", content: `${path} cannot be shown. ${messageOf(error)}` });
    }
  }
  return parts;
}
