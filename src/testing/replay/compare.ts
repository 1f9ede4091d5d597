import { savedAttachmentsSchema } from "../../agent/attachments/attachments.js";
import { type PromptPart, toChat } from "../../llm/chat.js";
import { withFileHash } from "../../llm/pdf.js";
import { shortHash } from "../../util/ids.js";
import { isRecord } from "../../util/json.js";
import { redacted, withPlainPlaceholders } from "../../util/secrets.js";
import { clip } from "../../util/text.js";

const maxLines = 24;
const maxLineLength = 160;

function isMessage(value: unknown): value is Record<string, unknown> {
  return isRecord(value) && "id" in value && "cause_by" in value && "sent_from" in value;
}

function comparableMessage(message: Record<string, unknown>): object {
  const { images, files } = savedAttachmentsSchema.safeParse(message).data ?? {};
  return {
    ...message,
    id: undefined,
    images: images?.map((image) => shortHash(image)) ?? message.images,
    files: files?.map((file) => ("text" in file ? file : withFileHash(file))) ?? message.files,
  };
}

/** A value as lines that read well in a diff, without the ids of messages, which are new in every run. */
export function comparable(value: unknown, label = ""): string {
  if (typeof value === "string") return label === "" ? value : `${label}: ${value}`;
  if (typeof value !== "object" || value === null) return `${label} = ${JSON.stringify(value)}`;
  const fields = Object.entries(isMessage(value) ? comparableMessage(value) : value);
  if (!Array.isArray(value)) fields.sort(([a], [b]) => (a < b ? -1 : 1));
  const lines = fields.flatMap(([key, item]) =>
    item === undefined ? [] : comparable(item, label ? `${label}.${key}` : key),
  );
  return lines.length > 0 ? lines.join("\n") : `${label} = ${Array.isArray(value) ? "[]" : "{}"}`;
}

/** A prompt as text, with its images and PDFs as hashes. */
export function promptText(parts: readonly PromptPart[]): string {
  return toChat(parts)
    .flatMap(({ role, content, images = [], files = [], toolCalls = [] }) => [
      `[${role}]`,
      content,
      ...images.map((image) => `(image ${image})`),
      ...files.map(({ name, data }) => `(file ${name} ${data})`),
      ...toolCalls.map((call) => `(${call.name} ${call.arguments})\n${call.result}`),
    ])
    .join("\n");
}

/** The problem that the correction at the end of a prompt names. Undefined if Troupe itself worded it. */
export function correctionReason(parts: readonly PromptPart[], hasSchema: boolean): string | undefined {
  const [, problem = ""] = /^[^:]*: (.*)\n[^\n]*$/s.exec(parts.at(-1)?.content ?? "") ?? [];
  return problem === "" || (hasSchema && /^(That is the|Its JSON|It holds) /.test(problem)) ? undefined : problem;
}

/** Where the saved text has a redacted key, any one word matches. */
export function matchesSaved(savedText: string, todaysText: string): boolean {
  const [saved, today] = [withPlainPlaceholders(savedText), withPlainPlaceholders(todaysText)];
  if (saved === today) return true;
  if (!saved.includes(redacted)) return false;
  const pieces = saved.split(redacted).map((piece) => piece.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&"));
  let rest = today;
  for (const [index, piece] of pieces.entries()) {
    const found = new RegExp(`^${index === 0 ? "" : "\\S*?"}${piece}${index === pieces.length - 1 ? "$" : ""}`).exec(
      rest,
    );
    if (!found) return false;
    rest = rest.slice(found[0].length);
  }
  return true;
}

function commonPrefixLength(a: string, b: string): number {
  let length = 0;
  while (length < a.length && a[length] === b[length]) length++;
  return length;
}

/** How much of their start and end two texts have in common. */
export function similarity(a: string, b: string): number {
  const reversed = (text: string): string => text.slice(-2000).split("").reverse().join("");
  return commonPrefixLength(a, b) + commonPrefixLength(reversed(a), reversed(b));
}

/** The end of a text, which is where a request says what it is for. */
export function excerpt(text: string, mark: "+" | "-"): string {
  const lines = text.split("\n");
  return [
    ...(lines.length > 8 ? ["  …"] : []),
    ...lines.slice(-8).map((line) => `${mark} ${clip(line, maxLineLength)}`),
  ].join("\n");
}

export async function shortDiff(saved: string, today: string): Promise<string> {
  const { structuredPatch } = await import("diff");
  const patch = structuredPatch("", "", `${saved}\n`, `${today}\n`, "", "", { context: 2, maxEditLength: 2000 });
  const lines = patch?.hunks.flatMap((hunk, index) => [...(index > 0 ? [" …"] : []), ...hunk.lines]);
  if (!lines) return `${excerpt(saved, "-")}\n${excerpt(today, "+")}`;
  // A long line is shown from near its first change.
  const from = Math.max(
    0,
    commonPrefixLength(saved, today) - saved.lastIndexOf("\n", commonPrefixLength(saved, today) - 1) - 60,
  );
  const counts = { "+": 0, "-": 0, " ": 0 };
  const shown = lines
    .filter((line) => ++counts[line[0] as keyof typeof counts] <= maxLines / 3)
    .map((line) => {
      const text =
        line.length > maxLineLength && from > 0 && line[0] !== " " ? `…${line.slice(from + 1)}` : line.slice(1);
      return `${line[0]} ${text.length > maxLineLength ? `${text.slice(0, maxLineLength)}…` : text}`;
    });
  const left = lines.length - shown.length;
  return ["(- saved, + today)", ...shown, ...(left > 0 ? [`  … and ${left} more lines`] : [])].join("\n");
}
