import { readFileSync, statSync } from "node:fs";
import { basename, extname, posix } from "node:path";
import { z } from "zod";
import { isPdf, loadFile } from "../agent/attachments/files.js";
import type { Caller } from "../agent/caller.js";
import type { GraphContext } from "../graph/graph-context.js";
import type { PromptPart } from "../llm/chat.js";
import { chatFileSchema } from "../llm/pdf.js";
import type { ChatFile, ChatMessage } from "../llm/provider.js";
import { maxFileMegabytes, Workspace } from "../tools/workspace.js";
import { decodeText, hasTextName } from "../util/decode.js";
import { messageOf, TroupeError } from "../util/errors.js";
import { shortHash } from "../util/ids.js";
import { clip } from "../util/text.js";
import type { NodeExecution } from "./compiled-workflow.js";
import { isImage, type WorkflowMessage } from "./message.js";

const maxInlineLength = 200_000;
const maxImageMegabytes = 20;
const stepName = "attachments";
const pathsSchema = z.array(z.string());
/** What a model is sent of a file. An image is a `data:` URL. */
const contentSchema = z.object({
  text: z.string().optional(),
  image: z.string().optional(),
  pdf: chatFileSchema.optional(),
});
type AttachmentContent = z.infer<typeof contentSchema>;
const identity = { name: "TASK" };

/** Throws for a file that cannot be attached, before anything is saved. Skipped once the run has its copies. */
export function checkAttachments({ run }: GraphContext, files: readonly string[]): void {
  if (run.journal.useResult(stepName)) return;
  for (const file of files) {
    const problem = problemWith(file);
    if (problem) throw new TroupeError("INVALID_ARGUMENT", `Cannot attach ${file}: ${problem}.`);
  }
}

function problemWith(file: string): string | undefined {
  const stats = statSync(file, { throwIfNoEntry: false });
  const max = isImage(file) ? maxImageMegabytes : maxFileMegabytes;
  if (!stats?.isFile()) return "there is no such file. Check the path";
  if (stats.size > max * 1024 ** 2)
    return `it is over the limit of ${max} MB. Put it into the workspace, and name it in the task`;
  if (hasTextName(file) && decodeText(readFileSync(file)) === undefined)
    return 'it is not UTF-8 text, or holds a NUL character. Save it as UTF-8, which Excel calls "CSV UTF-8"';
  return undefined;
}

/** Copies the user's files into the workspace, once. `names` come from the run's input; `files` is absent on a resume. */
export function attach(
  context: GraphContext,
  names: readonly string[],
  files: readonly string[] | undefined,
): Promise<string[]> {
  return context.part(
    stepName,
    identity,
    pathsSchema,
    async (ctx) => {
      // The saved names are not used as paths, so that a saved run cannot read outside the workspace.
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
        if (!isImage(path) && !isPdf(bytes) && decodeText(bytes) === undefined)
          context.warn(`${path} is not UTF-8 text, so a model is told only its path. If it is text, save it as UTF-8.`);
        // An earlier run may have left the same file, or a different one with its name.
        const isThere = await (async () => workspace.readBytes(path).equals(bytes))().catch(() => false);
        paths.push(isThere ? path : await workspace.create(path, bytes));
      }
      return paths;
    },
    { readsOutside: true },
  );
}

function readAttachment(path: string, { ctx, context }: NodeExecution, takesFiles = false): AttachmentContent {
  const bytes = new Workspace(ctx.workspace).readBytes(path);
  if (isImage(path)) {
    if (bytes.length > maxImageMegabytes * 1024 ** 2)
      throw new TroupeError("INVALID_ARGUMENT", `${path} is over the limit of ${maxImageMegabytes} MB. Scale it down.`);
    const type = extname(path).slice(1).toLowerCase().replace("jpg", "jpeg");
    return { image: `data:image/${type};base64,${bytes.toString("base64")}` };
  }
  if (takesFiles && isPdf(bytes))
    return { text: `[file attachment: ${path}]`, pdf: loadFile({ name: basename(path), data: bytes }) as ChatFile };
  const text = decodeText(bytes);
  if (text === undefined && isPdf(bytes))
    context.warn(`${path} is a PDF, and a model whose provider takes none is told only its path. Attach its text too.`);
  if (text === undefined)
    return {
      text: `[file attachment: ${path}, ${bytes.length} bytes that are not text. Code can read it in the workspace.]`,
    };
  const clipped = text.length > maxInlineLength ? clip(context.run.secrets.scrub(text), maxInlineLength) : text;
  return { text: `[file attachment: ${path}]\n${clipped}` };
}

/** Whether these messages have attachments that may be PDFs, and the caller's provider takes those. */
export async function sendsPdfs(messages: readonly WorkflowMessage[], caller: Caller): Promise<boolean> {
  if (!messages.some(({ attachments }) => attachments?.some((path) => !isImage(path)))) return false;
  const model = await caller.step.run.services.models.of(caller);
  return Boolean((await model.provider()).takesFiles);
}

/** A message as a prompt part, with its images, its PDFs if `takesFiles`, and the text of its other attachments. */
export function toPromptPart(
  { role, text, attachments = [], toolCalls, extra, by }: WorkflowMessage,
  execution: NodeExecution,
  takesFiles: boolean,
): PromptPart {
  const sections = text === "" ? [] : [text];
  const images: string[] = [];
  let files: ChatFile[] | undefined;
  for (const path of attachments) {
    const shown = execution.record(`attachment ${shortHash(path)}`, contentSchema, () =>
      readAttachment(path, execution, takesFiles),
    );
    sections.push(shown.text ?? `[image attachment: ${path}]`);
    if (shown.image) images.push(shown.image);
    if (shown.pdf) files = [...(files ?? []), Object.freeze(shown.pdf)];
  }
  return { role, content: sections.join("\n\n"), images, files, toolCalls, extra, by };
}

/** The images that tool results refer to. A result can only be text, so they follow as separate messages. */
export function imagesAfter(calls: NonNullable<ChatMessage["toolCalls"]>, execution: NodeExecution): PromptPart[] {
  const marks = /^\[image(?: attachment:|\/[\w+.-]+, saved as) (.+)\]$/gm;
  const paths = new Set(
    calls.flatMap(({ result }) => [...result.matchAll(marks)].map(([, path]) => path as string)).filter(isImage),
  );
  return [...paths].map((path) => {
    const { text, image } = execution.record(`image ${shortHash(path)}`, contentSchema, (): AttachmentContent => {
      try {
        return readAttachment(path, execution);
      } catch (error) {
        return { text: `${path} cannot be shown. ${messageOf(error)}` };
      }
    });
    return { role: "user", content: text ?? `This is ${path}.`, ...(image && { images: [image] }) };
  });
}
