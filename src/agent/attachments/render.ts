import type { PromptPart } from "../../llm/chat.js";
import type { Attachments } from "./attachments.js";
import type { TextFile } from "./files.js";

/** The part with these added. Text files go into its content, so only images and PDFs stay apart. */
export function withAttachments(part: PromptPart, { images = [], files = [] }: Attachments): PromptPart {
  const blocks = files.filter((file) => "text" in file).map(textBlock);
  const allImages = [...(part.images ?? []), ...images];
  const pdfs = [...(part.files ?? []), ...files.filter((file) => "data" in file)];
  return {
    ...part,
    content: [part.content, ...blocks].filter(Boolean).join("\n\n"),
    ...(allImages.length > 0 && { images: allImages }),
    ...(pdfs.length > 0 && { files: pdfs }),
  };
}

/** A message as a part. It names its PDFs, since several messages may be merged into one turn. */
export function messagePart(message: Attachments & { readonly content: string }, role: PromptPart["role"]): PromptPart {
  const names = (message.files ?? []).flatMap((file) => ("data" in file ? `${heading(file)} is attached.` : []));
  return withAttachments({ role, content: [message.content, ...names].filter(Boolean).join("\n\n") }, message);
}

function heading({ name }: { readonly name: string }): string {
  return `File ${JSON.stringify(name)}`;
}

/** The fence is longer than any run of backticks in the text, so the text cannot end the block. */
function textBlock(file: TextFile): string {
  let longest = 2;
  for (const [run] of file.text.matchAll(/`{3,}/g)) longest = Math.max(longest, run.length);
  const fence = "`".repeat(longest + 1);
  return `${heading(file)}:\n${fence}\n${file.text}${file.text.endsWith("\n") ? "" : "\n"}${fence}`;
}
