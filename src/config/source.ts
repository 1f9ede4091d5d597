import type * as Yaml from "yaml";
import { TroupeError } from "../util/errors.js";
import { isRecord } from "../util/json.js";
import { parseYamlFile } from "./yaml-file.js";

export type KeyPath = readonly (string | number)[];

/** Config data, and a function that gives the location of a key for error messages. */
export interface Source {
  readonly data: unknown;
  locate(path: KeyPath): string;
  /** For a file, whose values are all read as text: `text` with the type that YAML would give it at `path`. */
  typed?(text: string, path: KeyPath): unknown;
}

const maxDepth = 100;
/** In characters, with every alias expanded. */
const maxExpandedChars = 5_000_000;

/** Reads a config file as data. The library's own conversion is quadratic in aliases, and allows circular ones. */
export function readYamlFile(file: string): Source {
  const { yaml, document, errors, lineAt } = parseYamlFile(file, "config");
  if (errors[0]) throw new TroupeError("INVALID_CONFIG", `${file}:${errors[0].line}: ${errors[0].message}`);
  const targets = aliasTargets(yaml, document);
  /** For each map and list, the nodes of its keys or items. */
  const parts = new Map<unknown, ReadonlyMap<string | number, unknown>>();
  /** For each map and list, the keys or indexes whose values have no quotes and no tag. */
  const unquoted = new Map<unknown, ReadonlySet<string | number>>();
  let size = 0;

  const locateNode = (node: unknown): string =>
    yaml.isNode(node) && node.range ? `${file}:${lineAt(node.range[0])}` : file;
  const invalid = (node: unknown, problem: string): TroupeError =>
    new TroupeError("INVALID_CONFIG", `${locateNode(node)}: ${problem}`);

  function isUnquoted(given: unknown): boolean {
    const node = yaml.isAlias(given) ? targets.get(given) : given;
    return yaml.isScalar(node) && node.type === "PLAIN" && !/^!$|:str$/.test(node.tag ?? "");
  }

  function read(node: unknown, depth: number): unknown {
    size += 10 + (yaml.isScalar(node) ? String(node.source).length : 0);
    if (size > maxExpandedChars)
      throw invalid(node, "its aliases make it over the limit of 5 million characters. Use fewer.");
    if (depth > maxDepth)
      throw invalid(node, `this is nested too deeply (over ${maxDepth} levels), or an alias stands inside its anchor.`);
    if (yaml.isAlias(node)) {
      if (targets.get(node)) return read(targets.get(node), depth + 1);
      throw invalid(node, "this YAML alias (*name) is undefined. Quote a value that starts with *.");
    }
    if (yaml.isMap(node)) return readPairs(node.items, depth + 1);
    if (!yaml.isSeq(node)) return yaml.isScalar(node) ? node.source : null;
    const list = node.items.map((item) => read(item, depth + 1));
    parts.set(list, new Map(node.items.entries()));
    unquoted.set(list, new Set(node.items.flatMap((item, index) => (isUnquoted(item) ? [index] : []))));
    return list;
  }

  function readPairs(pairs: readonly Yaml.Pair[], depth: number): object {
    const keys = new Map<string, unknown>();
    const values = new Map<string, unknown>();
    const plain = new Set<string>();
    for (const { key, value } of pairs) {
      const written = read(key, depth);
      const name = typeof written === "string" ? written : "?";
      const item = read(value, depth);
      if (name === "<<") {
        for (const inherited of [item].flat()) {
          if (!isRecord(inherited)) throw invalid(key, "<< takes a map, such as *name.");
          for (const [field, part] of Object.entries(inherited)) {
            if (values.has(field)) continue;
            values.set(field, part);
            if (unquoted.get(inherited)?.has(field)) plain.add(field);
          }
        }
        continue;
      }
      if (keys.has(name)) throw invalid(key, `this key is set at ${locateNode(keys.get(name))} too. Keep one.`);
      keys.set(name, key);
      values.set(name, item);
      if (isUnquoted(value)) plain.add(name);
      else plain.delete(name);
    }
    const map = Object.fromEntries(values);
    parts.set(map, keys);
    unquoted.set(map, plain);
    return map;
  }

  const data = read(document.contents, 0);

  function locate(path: KeyPath): string {
    let [value, node]: unknown[] = [data];
    for (const key of path) {
      node = parts.get(value)?.get(key) ?? node;
      value = Object(value)[key];
    }
    return locateNode(node);
  }

  function typed(text: string, path: KeyPath): unknown {
    const parent = path.slice(0, -1).reduce<unknown>((value, key) => Object(value)[key], data);
    if (!unquoted.get(parent)?.has(path.at(-1) ?? "")) return text;
    const { tags } = new yaml.Schema({ schema: "core" });
    const tag = tags.find((tag): tag is Yaml.ScalarTag => !tag.collection && Boolean(tag.test?.test(text)));
    const value = tag ? tag.resolve(text, () => {}, {}) : text;
    return yaml.isScalar(value) ? value.value : value;
  }

  return { data, locate, typed };
}

/** An alias refers to the last preceding anchor with its name. */
function aliasTargets(yaml: typeof Yaml, document: Yaml.Document): Map<Yaml.Alias, unknown> {
  const anchors = new Map<string, unknown>();
  const targets = new Map<Yaml.Alias, unknown>();
  yaml.visit(document, {
    Node(_, node) {
      if (yaml.isAlias(node)) targets.set(node, anchors.get(node.source));
      else if (node.anchor) anchors.set(node.anchor, node);
    },
  });
  return targets;
}
