import type { Finding } from "../../util/finding.js";
import { startOf } from "../../util/text.js";
import { didYouMean, listOf } from "../../util/validate.js";
import { entriesOf, type Item } from "./item.js";

/** A place in a file, and the node or edge that it is part of. */
export interface Spot {
  readonly item: Item;
  readonly node?: string;
  /** Such as `node "Writer"`. */
  readonly subject?: string;
  /** Set for a list from which a faulty entry was left out. */
  readonly hasGaps?: boolean;
}

/** Ends the loading at once. It has been reported. */
export class OverLimit extends Error {}

const mostValues = 500_000;
const mostCharacters = 50_000_000;
const mostFindings = 1000;
export const deepestNesting = 150;

/** The mistakes of a workflow and its subgraphs, and where each object that was read from them stands. */
export class Report {
  readonly #findings = new Map<string, Finding>();
  readonly #spots = new WeakMap<object, Spot>();
  readonly #counts = { error: 0, warning: 0 };
  #values = 0;
  #characters = 0;

  /** By file, in the order in which those were met, and then by line. */
  get findings(): Finding[] {
    const all = [...this.#findings.values()];
    const files = [...new Set(all.map(({ file }) => file))];
    return all.sort((a, b) => files.indexOf(a.file) - files.indexOf(b.file) || (a.line ?? 0) - (b.line ?? 0));
  }

  note(read: object, spot: Spot): void {
    this.#spots.set(read, spot);
  }

  /** Where something that was read stands, or one of its fields or elements. */
  at(read: object, key?: string | number): Spot {
    const spot = this.#spots.get(read) as Spot;
    const { value } = spot.item;
    const inner = Array.isArray(value) ? value[key as number] : entriesOf(spot.item).get(key as string);
    return inner ? { ...spot, item: inner } : spot;
  }

  hasGaps(list: object): boolean {
    return this.#spots.get(list)?.hasGaps === true;
  }

  error(spot: Spot, code: Finding["code"], message: string): undefined {
    this.#add("error", spot, code, message);
  }

  warn(spot: Spot, code: Finding["code"], message: string): undefined {
    this.#add("warning", spot, code, message);
  }

  /** `kind` is such as "tool". `remedy` is for a name that is close to none. */
  unknown(
    spot: Spot,
    kind: string,
    name: string,
    valid: Iterable<string>,
    remedy = "",
    severity: Finding["severity"] = "error",
  ): undefined {
    if (this.#counts[severity] > mostFindings) return;
    const names = [...valid];
    const shown = spot.item.keys?.[0] ? `\${${spot.item.keys[0]}}` : startOf(name, 200);
    const hint = didYouMean(shown, names) || ` There are: ${listOf(names)}.${remedy && ` ${remedy}`}`;
    this.#add(
      severity,
      spot,
      kind === "node" ? "UNKNOWN_NODE" : "UNKNOWN_NAME",
      `there is no ${kind} "${shown}".${hint}`,
    );
  }

  /** Counts what aliases, variables and subgraphs expand to, so that a small file cannot become a vast one. */
  spend(item: Item, values: number, characters = 0): void {
    this.#values += values;
    this.#characters += characters;
    if (this.#values <= mostValues && this.#characters <= mostCharacters) return;
    const limit = this.#values > mostValues ? "500,000 values" : "50 million characters";
    this.refuse(
      item,
      `with its aliases, variables and subgraphs, the workflow is over the limit of ${limit}. Make it smaller.`,
    );
  }

  refuse({ file, line }: Item, message: string): never {
    this.#findings.set(message, { severity: "error", code: "INVALID_FILE", file, line, message });
    throw new OverLimit();
  }

  #add(severity: Finding["severity"], { item, node, subject }: Spot, code: Finding["code"], text: string): void {
    if (item.isUnfilled) return;
    const { file, line } = item;
    // On one line, so that a name cannot pass for a finding of its own.
    let message = (subject ? `${subject}: ${text}` : text).replace(/\p{Cc}/gu, (mark) =>
      JSON.stringify(mark).slice(1, -1),
    );
    if (this.#findings.has(`${file}:${line} ${message}`)) return;
    // What a file does with keys and commands must not be crowded out.
    const over = severity === "warning" && isRisk(code) ? 0 : ++this.#counts[severity] - mostFindings;
    if (over > 0 && severity === "error")
      this.refuse(item, `there are over ${mostFindings} errors, so checking ends here. Mend the others first.`);
    if (over > 1) return;
    if (over === 1) message = `there are over ${mostFindings} warnings, so the rest are left out.`;
    this.#findings.set(`${file}:${line} ${message}`, {
      severity,
      code,
      ...(node !== undefined && { node }),
      file,
      line,
      message,
    });
  }
}

function isRisk(code: Finding["code"]): boolean {
  return code === "KEY_EXPOSED" || code === "NEEDS_CONSENT";
}
