import type { ParsedYaml } from "../../config/yaml-file.js";
import { takeStart } from "../../util/text.js";
import { entriesOf, type Item, pointerTo, TypedScalar } from "./item.js";
import { maxNesting, type Report } from "./report.js";

/** Parses an unquoted value as PyYAML does, except that dates and times stay text. */
export function parseScalar(source: string): string | TypedScalar | null {
  if (/^(|~|null|Null|NULL)$/.test(source)) return null;
  if (/^(yes|Yes|YES|true|True|TRUE|on|On|ON)$/.test(source)) return new TypedScalar(source, true);
  if (/^(no|No|NO|false|False|FALSE|off|Off|OFF)$/.test(source)) return new TypedScalar(source, false);
  const [, sign, digits] = /^([-+]?)(\d[\w.+-]*|\.\d[\w+-]*)$/.exec(source) ?? [];
  const bare = digits?.replaceAll("_", "") ?? "";
  const isNumber = /^(0|[1-9]\d*|0[0-7]+|0x[\da-fA-F]+|0b[01]+|\d*\.\d*([eE][-+]\d+)?)$/.test(bare);
  if (!isNumber) return source;
  const size = Number(bare.replace(/^0(?=[0-7]+$)/, "0o"));
  return Number.isFinite(size) ? new TypedScalar(source, sign === "-" ? -size : size) : source;
}

/** Turns parsed YAML into items. Invalid YAML is reported and gives undefined. */
export function readSource(file: string, parsed: ParsedYaml, report: Report): Item | undefined {
  const { yaml, text, document, errors: problems, lineAt } = parsed;
  // Later syntax errors mostly follow from the first.
  const [problem] = problems;
  if (problem)
    return report.error({ item: { file, line: problem.line, value: null } }, "INVALID_FILE", problem.message);
  const anchors = new Map<string, Item>();

  function read(node: unknown, line: number, depth: number, pointer: string): Item {
    const item: Item = { file, line, pointer, value: null };
    if (depth > maxNesting) report.refuse(item, `this is nested over the limit of ${maxNesting} levels.`);
    if (yaml.isAlias(node)) {
      const anchored = anchors.get(node.source);
      const remedy = "Quote a value that starts with *.";
      if (!anchored) report.error({ item }, "INVALID_FILE", `this alias names no anchor before it. ${remedy}`);
      return anchored ?? { ...item, isUnfilled: true };
    }
    if (!yaml.isNode(node)) return item;
    if (node.tag && !/^tag:yaml\.org,2002:(str|int|float|bool|null|map|seq)$/.test(node.tag))
      report.error(
        { item },
        "INVALID_FILE",
        "a value that starts with ! is a YAML tag, which a workflow has no use for. Put it in quotes.",
      );
    let found = item;
    if (yaml.isScalar(node)) {
      const [start = 0, end] = node.range ?? [];
      const source = String(node.source);
      const lineOf = (piece: string): number => lineAt(start + Math.max(text.slice(start, end).indexOf(piece), 0));
      const isText = (node.type !== "PLAIN" && !node.tag) || node.tag?.endsWith(":str");
      found = { ...item, lineOf, value: isText ? source : parseScalar(source) };
    } else if (yaml.isSeq(node))
      found = {
        ...item,
        value: node.items.map((part, index) => read(part, lineOf(part, line), depth + 1, pointerTo(pointer, index))),
      };
    else if (yaml.isMap(node)) found = { ...item, value: readPairs(node.items, item, depth + 1) };
    if (node.anchor) anchors.set(node.anchor, found);
    return found;
  }

  function lineOf(node: unknown, otherwise: number): number {
    return yaml.isNode(node) && node.range ? lineAt(node.range[0]) : otherwise;
  }

  function readPairs(pairs: readonly { key: unknown; value: unknown }[], map: Item, depth: number): Item["value"] {
    const own = new Map<string, Item>();
    const merged = new Map<string, Item>();
    for (const { key, value } of pairs) {
      const here = lineOf(key, map.line);
      const name = yaml.isScalar(key) ? String(key.source) : "?";
      const item = read(value, here, depth, pointerTo(map.pointer, name));
      if (name === "<<") {
        for (const [inherited, part] of (Array.isArray(item.value) ? item.value : [item]).flatMap(countedEntries))
          if (!merged.has(inherited)) merged.set(inherited, part);
        continue;
      }
      const earlier = own.get(name);
      const twice = `"${takeStart(name, 100)}" is set on line ${earlier?.line} too, and only this one counts. Keep one.`;
      if (earlier) report.warn({ item: { ...item, line: here } }, "REPEATED_NAME", twice);
      own.set(name, item);
    }
    return merged.size === 0 ? own : new Map([...merged, ...own]);
  }

  function countedEntries(item: Item): [string, Item][] {
    if (!(item.value instanceof Map)) report.error({ item }, "INVALID_FILE", "<< takes a map, such as *name.");
    report.countExpansion(item, entriesOf(item).size + 1);
    return [...entriesOf(item)];
  }

  return read(document.contents, 1, 0, "");
}
