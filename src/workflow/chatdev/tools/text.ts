import { Workspace } from "../../../tools/workspace.js";
import { decodeText } from "../../../util/decode.js";
import { type NodeToolContext, toolError } from "./context.js";

/** Python's names for encodings that have another on the web. */
const labels = new Map([
  ["auto", "utf-8"],
  ["", "utf-8"],
  ["utf-8-sig", "utf-8"],
  ["latin-1", "latin1"],
]);

/** The web's name for an encoding that a model has named. */
export function resolveEncoding(written: string): string {
  const name = written.toLowerCase();
  try {
    return new TextDecoder(labels.get(name) ?? name).encoding;
  } catch {
    throw toolError(`There is no encoding ${JSON.stringify(written)}. Use one such as utf-8, latin1 or gbk.`);
  }
}

/** A file's text with keys blanked, before any cut could leave half of one. */
export function readText(ctx: NodeToolContext, path: string, written: string): string {
  const encoding = resolveEncoding(written);
  const text = decodeText(new Workspace(ctx.workspace).readBytes(path), encoding);
  if (text !== undefined) return ctx.redact(text);
  throw toolError(`${path} is not ${encoding} text. If it is text, give its encoding, or save it as UTF-8.`);
}

/** Each with its line end. */
export function splitLines(text: string): string[] {
  return text.match(/[^\r\n]+(?:\r\n?|\n)?|\r\n?|\n/g) ?? [];
}

export function withoutLineEnd(line: string): string {
  return line.replace(/(?:\r\n?|\n)$/, "");
}

// Workflows count characters as Python does, in code points.
export function countCodePoints(text: string): number {
  let length = 0;
  for (const _ of text) length++;
  return length;
}

export function sliceCodePoints(text: string, offset: number, count: number): string {
  const advance = (from: number, steps: number): number => {
    let at = from;
    for (let left = steps; left > 0 && at < text.length; left--) at += (text.codePointAt(at) ?? 0) > 0xffff ? 2 : 1;
    return at;
  };
  const start = advance(0, offset);
  return text.slice(start, advance(start, count));
}
