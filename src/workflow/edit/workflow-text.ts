import * as yaml from "yaml";
import { TroupeError } from "../../util/errors.js";
import { LimitError, Report } from "../file/report.js";
import { parseScalar, readSource } from "../file/source.js";
import { Place } from "./place.js";
import { type Edit, toSlotChange } from "./slot-change.js";
import { applySplices, nodeIn, type SlotChange, type Splice, spliceFor } from "./splice.js";
import { AliasValue, copyCounter, inlineText, type Value } from "./value.js";

/** The text of a workflow, with line feeds and no byte-order mark. It does not change: an edit gives a new one. */
export class WorkflowText {
  readonly text: string;
  /** Undefined if the text is not a valid YAML map. */
  readonly root: Place | undefined;
  readonly #document: yaml.Document.Parsed;

  constructor(text: string) {
    const lineCounter = new yaml.LineCounter();
    const options = { schema: "failsafe", prettyErrors: false, uniqueKeys: false, keepSourceTokens: true } as const;
    const document = yaml.parseDocument(text, { ...options, lineCounter, logLevel: "error" });
    this.text = text;
    this.#document = document;
    if (document.errors.length > 0 || !yaml.isMap(document.contents)) return;
    const lineAt = (offset: number): number => lineCounter.linePos(offset).line;
    try {
      this.root = new Place(readSource("", { yaml, text, document, errors: [], lineAt }, new Report()));
    } catch (error) {
      // The validator names the limit.
      if (!(error instanceof LimitError)) throw error;
    }
  }

  /** Makes the edits in their order. It throws rather than change anything else. Remove later elements first. */
  apply(edits: readonly Edit[]): WorkflowText {
    const { root } = this;
    if (!root) throw new TroupeError("INVALID_ARGUMENT", "The YAML has a mistake. Fix that first.");
    const changes = edits.flatMap((edit) => toSlotChange(this.#document.contents as yaml.YAMLMap, root, edit) ?? []);
    if (changes.length === 0) return this;
    const result = this.#change(changes, false) ?? this.#change(changes, true);
    if (result) return result;
    // Edits that depend on each other cannot be made at once.
    const half = Math.floor(edits.length / 2);
    if (half > 0) return this.apply(edits.slice(0, half)).apply(edits.slice(half));
    throw new TroupeError(
      "INVALID_ARGUMENT",
      "This cannot be changed without changing other values. Change it in the YAML.",
    );
  }

  /** Gives nothing unless the new text reads back as the old one with exactly these changes. */
  #change(changes: readonly SlotChange[], isFlow: boolean): WorkflowText | undefined {
    const own = changes.map((change) => spliceFor(this.text, change, isFlow));
    const copies = this.#copiesOfLostAnchors(own);
    const moved = [...copies].map(([{ range, source }, value]): Splice => {
      const [from = 0, to = 0] = range ?? [];
      return { from, to, insert: `&${source} ${inlineText(value, true)}` };
    });
    const splices = [...own, ...moved].sort((a, b) => a.from - b.from);
    if (splices.some(({ from }, index) => from < (splices[index - 1]?.to ?? 0))) return undefined;
    const result = new WorkflowText(applySplices(this.text, splices));
    const byParent = new Map<unknown, SlotChange[]>();
    for (const change of changes) byParent.get(change.parent)?.push(change) ?? byParent.set(change.parent, [change]);
    const expected = readNode(this.#document.contents, (alias) => copies.get(alias), byParent);
    return result.root && inlineText(readNode(result.#document.contents)) === inlineText(expected) ? result : undefined;
  }

  /** For each anchor that the splices remove: its first alias that stays, and the value that goes there. */
  #copiesOfLostAnchors(splices: readonly Splice[]): Map<yaml.Alias, Value> {
    const anchors = new Map<string, yaml.Node>();
    const targets = new Map<yaml.Alias, yaml.Node | undefined>();
    yaml.visit(this.#document, {
      Node(_, node) {
        if (yaml.isAlias(node)) targets.set(node, anchors.get(node.source));
        else if (node.anchor) anchors.set(node.anchor, node);
      },
    });
    const spliceAt = (offset: number) => splices.find(({ from, to }) => from <= offset && offset < to);
    const isLost = ({ anchor, range }: yaml.Node): boolean => {
      const splice = spliceAt(this.text.lastIndexOf(`&${anchor}`, range?.[0]));
      // A replaced value keeps its own anchor.
      return splice !== undefined && /^ &(\S+)/.exec(splice.insert)?.[1] !== anchor;
    };
    const count = copyCounter();
    function expand(alias: yaml.Alias): Value {
      count();
      return readNode(targets.get(alias), expand);
    }
    const copies = new Map<yaml.Alias, Value>();
    const seen = new Set<yaml.Node>();
    for (const [alias, target] of targets) {
      if (!target || seen.has(target) || spliceAt(alias.range?.[0] ?? 0)) continue;
      seen.add(target);
      if (isLost(target)) copies.set(alias, expand(alias));
    }
    return copies;
  }
}

/** A node as it is written, or would be after some changes. An alias stays one, unless `replace` gives a value. */
function readNode(
  node: unknown,
  replace?: (alias: yaml.Alias) => Value | undefined,
  changes?: ReadonlyMap<unknown, readonly SlotChange[]>,
): Value {
  if (yaml.isAlias(node)) {
    const value = replace?.(node);
    return value === undefined ? new AliasValue(node.source) : value;
  }
  if (yaml.isScalar(node)) return node.type === "PLAIN" ? parseScalar(String(node.source)) : String(node.source);
  if (!yaml.isCollection(node)) return null;
  const entries = node.items.map((entry, index): [string, Value | undefined] => [
    yaml.isPair(entry) && yaml.isScalar(entry.key) ? String(entry.key.source) : "?",
    readNode(nodeIn({ parent: node, index }), replace, changes),
  ]);
  for (const { index, key = "", value } of changes?.get(node) ?? [])
    if (index < node.items.length) entries[index] = [entries[index]?.[0] ?? "", value];
    else entries.push([key, value]);
  const kept = entries.filter((entry): entry is [string, Value] => entry[1] !== undefined);
  return yaml.isMap(node) ? new Map(kept) : kept.map(([, value]) => value);
}
