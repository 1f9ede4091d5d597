// Turns a change of one entry into a change of the text that touches that entry alone.
import { type CST, isCollection, isMap, isNode, isPair, isScalar, type Node, type YAMLMap, type YAMLSeq } from "yaml";
import { blockLines, entryLines, indented, inlineText, keyText, type Style, type Value } from "./value.js";

/** Replaces a part of a text. */
export interface Splice {
  readonly from: number;
  readonly to: number;
  readonly insert: string;
}

/** An entry of a map or a list. One with the index after the last is new, and in a map it has a `key`. */
export interface Slot {
  readonly parent: YAMLMap | YAMLSeq;
  readonly index: number;
  readonly key?: string;
}

/** With no value, the entry is removed. */
export interface SlotChange extends Slot {
  readonly value: Value | undefined;
}

/** Applies splices that are in order and do not overlap. */
export function applySplices(text: string, splices: readonly Splice[]): string {
  const pieces = splices.map(({ from, insert }, index) => text.slice(splices[index - 1]?.to ?? 0, from) + insert);
  return pieces.join("") + text.slice(splices.at(-1)?.to ?? 0);
}

/** The value of an entry. */
export function nodeIn({ parent, index }: Slot): Node | undefined {
  const entry = parent.items[index];
  const node = isPair(entry) ? entry.value : entry;
  return isNode(node) ? node : undefined;
}

const startOf = (node: unknown): number => (node as Node).range?.[0] ?? 0;
const isBlock = (node: unknown): node is YAMLMap | YAMLSeq => isCollection(node) && !node.flow;
const isBlockScalar = (node: unknown): boolean => isScalar(node) && Boolean(node.type?.startsWith("BLOCK"));
const indentOf = ({ srcToken }: Node): number => (srcToken as CST.BlockMap | undefined)?.indent ?? 0;
const lineStart = (text: string, at: number): number => (at === 0 ? 0 : text.lastIndexOf("\n", at - 1) + 1);

function matchAt(pattern: RegExp, text: string, at: number): string {
  const sticky = new RegExp(pattern, "y");
  sticky.lastIndex = at;
  return sticky.exec(text)?.[0] ?? "";
}

const lineEnd = (text: string, at: number): number => at + matchAt(/[^\n]*/, text, at).length;

/** Where an entry begins: at its key, its dash, or in flow style at its value. */
function entryStart(text: string, { parent, index }: Slot): number {
  const entry = parent.items[index];
  const { srcToken } = parent;
  if (srcToken?.type === "block-seq")
    return srcToken.items[index]?.start.find(({ type }) => type === "seq-item-ind")?.offset ?? 0;
  const node = (isPair(entry) ? entry.key : entry) as Node;
  return node.anchor ? text.lastIndexOf(`&${node.anchor}`, startOf(node)) : startOf(node);
}

/** The offset after an entry's colon or dash. */
function markEnd(text: string, slot: Slot): number {
  const entry = slot.parent.items[slot.index];
  if (!isPair(entry)) return entryStart(text, slot) + 1;
  const keyEnd = (entry.key as Node).range?.[1] ?? 0;
  return keyEnd + matchAt(/\s*:/, text, keyEnd).length;
}

/** Where an entry ends, without the comments and blank lines after it. */
function entryEnd(text: string, slot: Slot): number {
  const node = nodeIn(slot);
  if (isBlock(node)) return entryEnd(text, { parent: node, index: node.items.length - 1 });
  const [start = 0, end = 0] = node?.range ?? [];
  if (!node || start === end) return node?.anchor ? end : markEnd(text, slot);
  if (!isBlockScalar(node)) return end;
  const keepsBlankLines = /^.\d?\+/.test(text.slice(start, start + 3));
  if (keepsBlankLines) return text[end - 1] === "\n" ? end - 1 : end;
  return lineEnd(text, start + text.slice(start, end).trimEnd().length);
}

function styleOf(node: Node | undefined): Style {
  if (!isScalar(node)) return { isFlow: isCollection(node) && node.flow && node.items.length > 0 };
  if (isBlockScalar(node)) return { header: node.type === "BLOCK_FOLDED" ? ">" : "|" };
  return { quote: node.type === "QUOTE_SINGLE" ? "'" : node.type === "QUOTE_DOUBLE" ? '"' : undefined };
}

/** With `isFlow`, the value is written on one line, which is right in more places but harder to read. */
export function spliceFor(text: string, change: SlotChange, isFlow: boolean): Splice {
  const { parent, index, value } = change;
  if (value === undefined) return parent.flow ? removeFromFlow(text, change) : removeFromBlock(text, change);
  if (index === parent.items.length)
    return parent.flow ? addToFlow(text, change, value) : addToBlock(text, change, value, isFlow);
  return parent.flow ? replaceInFlow(text, change, value) : replaceInBlock(text, change, value, isFlow);
}

function replaceInFlow(text: string, slot: Slot, value: Value): Splice {
  const node = nodeIn(slot);
  const [from = 0, to = 0] = node?.range ?? [];
  const insert = inlineText(value, true, styleOf(node));
  if (from < to) return { from, to, insert };
  const end = entryEnd(text, slot);
  return { from: end, to: end, insert: `${node ? "" : ":"} ${insert}` };
}

function replaceInBlock(text: string, slot: Slot, value: Value, isFlow: boolean): Splice {
  const node = nodeIn(slot);
  const [start = 0, end = 0] = node?.range ?? [];
  const isBelow = isBlock(node) || isBlockScalar(node);
  const keepsAlias = value instanceof Map && value.has("<<");
  const lines = blockLines(value, { ...styleOf(node), ...((isFlow || keepsAlias) && { isFlow: true }) });
  if (lines.length === 1 && start < end && !isBelow && !node?.tag) return { from: start, to: end, insert: lines[0] };

  const from = markEnd(text, slot);
  const to = lineEnd(text, entryEnd(text, slot));
  // The comment on the key's line stays there.
  const rest = isBelow ? text.slice(from, lineEnd(text, from)) : text.slice(entryEnd(text, slot), to);
  const [comment = ""] = (isBlock(node) && start < lineEnd(text, from) ? null : /[ \t]+#.*/.exec(rest)) ?? [];
  const ownIndent = isBlockScalar(node) ? /\n( +)\S/.exec(text.slice(start, end))?.[1]?.length : undefined;
  const [first, ...below] = lines;
  const head = [node?.anchor && `&${node.anchor}`, first].map((part) => (part ? ` ${part}` : "")).join("");
  return { from, to, insert: [head + comment, ...indented(below, ownIndent ?? indentOf(slot.parent) + 2)].join("\n") };
}

function addToBlock(text: string, { parent, index, key }: Slot, value: Value, isFlow: boolean): Splice {
  const last = { parent, index: index - 1 };
  const at = lineEnd(text, entryEnd(text, last));
  // A new element is written as the one before it is.
  const lines = entryLines(key, value, { isFlow: isFlow || (!isMap(parent) && styleOf(nodeIn(last)).isFlow) });
  return { from: at, to: at, insert: ["", ...indented(lines, indentOf(parent))].join("\n") };
}

function addToFlow(text: string, { parent, index, key }: Slot, value: Value): Splice {
  const entry = `${key === undefined ? "" : `${keyText(key)}: `}${inlineText(value, true)}`;
  if (index === 0) return { from: startOf(parent) + 1, to: startOf(parent) + 1, insert: entry };
  const last = { parent, index: index - 1 };
  const [start, at] = [entryStart(text, last), entryEnd(text, last)];
  const before = text.slice(lineStart(text, start), start);
  const hasOwnLine = before.trim() === "" && !text.slice(at, lineEnd(text, at)).includes("#");
  const space = text[at - 1] === ":" ? " " : "";
  return { from: at, to: at, insert: `${space},${hasOwnLine ? `\n${before}` : " "}${entry}` };
}

function removeFromBlock(text: string, slot: Slot): Splice {
  const start = entryStart(text, slot);
  const end = lineEnd(text, entryEnd(text, slot));
  const from = lineStart(text, start);
  if (text.slice(from, start).trim() === "")
    return end === text.length ? { from: from - 1, to: end, insert: "" } : { from, to: end + 1, insert: "" };
  // It shares its line with a dash, which the next entry takes over.
  const next = entryStart(text, { ...slot, index: slot.index + 1 });
  return { from: start, to: text.slice(end, next).trim() === "" ? next : end, insert: "" };
}

function removeFromFlow(text: string, slot: Slot): Splice {
  const [start, end] = [entryStart(text, slot), entryEnd(text, slot)];
  const comma = matchAt(/\s*,[ \t]*/, text, end);
  const to = end + comma.length;
  const line = lineStart(text, start);
  if (comma && text.slice(line, start).trim() === "" && text[to] === "\n")
    return { from: line, to: to + 1, insert: "" };
  if (comma || slot.index === 0) return { from: start, to, insert: "" };
  const previous = entryEnd(text, { ...slot, index: slot.index - 1 });
  const canJoin = text.slice(previous, start).trim() === "," && text[previous - 1] !== ":";
  return { from: canJoin ? previous : start, to, insert: "" };
}
