import type { Finding } from "../../util/finding.js";
import { takeStart } from "../../util/text.js";
import { didYouMean, listOf } from "../../util/validate.js";
import { entriesOf, type Item, missingField } from "./item.js";

/** A location in a file, and the node or edge that it is part of. */
export interface SourceLocation {
  readonly item: Item;
  readonly node?: string;
  /** Such as `node "Writer"`. */
  readonly subject?: string;
  /** Set for a list from which an invalid entry was dropped. */
  readonly hasGaps?: boolean;
}

/** Aborts loading. The problem is already reported. */
export class LimitError extends Error {}

const maxValues = 500_000;
const maxCharacters = 50_000_000;
const maxFindings = 1000;
export const maxNesting = 150;

/** The findings for a workflow and its subgraphs, and the location of each object that was read from them. */
export class Report {
  readonly #findings = new Map<string, Finding>();
  readonly #locations = new WeakMap<object, SourceLocation>();
  readonly #pointers = new WeakMap<Finding, string | undefined>();
  readonly #counts = { error: 0, warning: 0 };
  #values = 0;
  #characters = 0;

  /** Sorted by file, in the order in which the files were read, and then by line. */
  get findings(): Finding[] {
    const all = [...this.#findings.values()];
    const files = [...new Set(all.map(({ file }) => file))];
    return all.sort((a, b) => files.indexOf(a.file) - files.indexOf(b.file) || (a.line ?? 0) - (b.line ?? 0));
  }

  /** Where in its file a finding is. */
  pointerOf(finding: Finding): string | undefined {
    return this.#pointers.get(finding);
  }

  register(read: object, location: SourceLocation): void {
    this.#locations.set(read, location);
  }

  /** The location of an object that was read, or of one of its fields or elements. */
  at(read: object, key?: string | number): SourceLocation {
    const location = this.#locations.get(read) as SourceLocation;
    const { value } = location.item;
    const inner = Array.isArray(value) ? value[key as number] : entriesOf(location.item).get(key as string);
    return key === undefined ? location : { ...location, item: inner ?? missingField(location.item, key) };
  }

  hasGaps(list: object): boolean {
    return this.#locations.get(list)?.hasGaps === true;
  }

  error(location: SourceLocation, code: Finding["code"], message: string): undefined {
    this.#add("error", location, code, message);
  }

  warn(location: SourceLocation, code: Finding["code"], message: string): undefined {
    this.#add("warning", location, code, message);
  }

  /** `kind` is, for example, "tool". `remedy` is shown if no valid name is similar. */
  unknown(
    location: SourceLocation,
    kind: string,
    name: string,
    valid: Iterable<string>,
    remedy = "",
    severity: Finding["severity"] = "error",
  ): undefined {
    if (this.#counts[severity] > maxFindings) return;
    const names = [...valid];
    const shown = location.item.keys?.[0] ? `\${${location.item.keys[0]}}` : takeStart(name, 200);
    const hint = didYouMean(shown, names) || ` There are: ${listOf(names)}.${remedy && ` ${remedy}`}`;
    this.#add(
      severity,
      location,
      kind === "node" ? "UNKNOWN_NODE" : "UNKNOWN_NAME",
      `there is no ${kind} "${shown}".${hint}`,
    );
  }

  /** Counts what aliases, variables and subgraphs expand to, so that a small file cannot become a vast one. */
  countExpansion(item: Item, values: number, characters = 0): void {
    this.#values += values;
    this.#characters += characters;
    if (this.#values <= maxValues && this.#characters <= maxCharacters) return;
    const limit = this.#values > maxValues ? "500,000 values" : "50 million characters";
    this.refuse(
      item,
      `with its aliases, variables and subgraphs, the workflow is over the limit of ${limit}. Make it smaller.`,
    );
  }

  refuse({ file, line }: Item, message: string): never {
    this.#findings.set(message, { severity: "error", code: "INVALID_FILE", file, line, message });
    throw new LimitError();
  }

  #add(
    severity: Finding["severity"],
    { item, node, subject }: SourceLocation,
    code: Finding["code"],
    text: string,
  ): void {
    if (item.isUnfilled) return;
    const { file, line } = item;
    // Escaped to one line, so that a name cannot imitate a separate finding.
    let message = (subject ? `${subject}: ${text}` : text).replace(/\p{Cc}/gu, (mark) =>
      JSON.stringify(mark).slice(1, -1),
    );
    if (this.#findings.has(`${file}:${line} ${message}`)) return;
    // Warnings about keys and commands do not count towards the limit.
    const over = severity === "warning" && isRisk(code) ? 0 : ++this.#counts[severity] - maxFindings;
    if (over > 0 && severity === "error")
      this.refuse(item, `there are over ${maxFindings} errors, so checking ends here. Fix the others first.`);
    if (over > 1) return;
    if (over === 1) message = `there are over ${maxFindings} warnings, so the rest are left out.`;
    const finding = { severity, code, ...(node !== undefined && { node }), file, line, message };
    this.#findings.set(`${file}:${line} ${message}`, finding);
    this.#pointers.set(finding, item.pointer);
  }
}

function isRisk(code: Finding["code"]): boolean {
  return code === "KEY_EXPOSED" || code === "NEEDS_CONSENT";
}
