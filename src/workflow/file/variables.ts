import { holdsSecret } from "../../config/mcp-secrets.js";
import { variables } from "../../config/variables.js";
import { Secrets } from "../../util/secrets.js";
import { didYouMean } from "../../util/validate.js";
import { type Item, TypedScalar, toItem, toPlain } from "./item.js";
import { maxNesting, type Report } from "./report.js";

/** The variables from the caller and the environment, which all files of a workflow share. */
export class ExternalVariables {
  /** The user's keys. Only these are redacted in findings and consent prompts, or a file could hide its own text. */
  readonly secrets = new Secrets();
  /** The keys that the files themselves define. */
  readonly ownSecrets = new Secrets();
  /** The caller's variables that no file has used. */
  readonly unused: Set<string>;
  /** Set once a file has used one. */
  isUsed = false;
  readonly #masks: boolean;
  readonly #untrusted: readonly string[];
  readonly #given: ReadonlyMap<string, unknown>;
  readonly #environment = variables({ keepEmpty: true });

  /** With `masks`, the value of each is its own placeholder. Those in `untrusted` count as the file's own text. */
  constructor(given: Readonly<Record<string, unknown>>, masks = false, untrusted: readonly string[] = []) {
    this.#untrusted = untrusted;
    this.#masks = masks;
    this.#given = new Map(Object.entries(given));
    this.unused = new Set(this.#given.keys());
  }

  isGiven(name: string): boolean {
    return this.#given.has(name);
  }

  /** The caller's value, or else the environment's. */
  itemFor(name: string, at: Item): Item | undefined {
    const value = this.isGiven(name) ? this.#given.get(name) : this.#environment(name);
    this.unused.delete(name);
    if (value === undefined) return undefined;
    if (this.#untrusted.includes(name)) {
      if (holdsSecret(name, value)) this.ownSecrets.add(value.trim());
      return toItem(value, at);
    }
    this.isUsed = true;
    const userPrefix = typeof value === "string" ? value : undefined;
    const keys = holdsSecret(name, value) || URL.parse(userPrefix ?? "")?.password ? [name] : undefined;
    if (this.#masks) return { ...toItem(`\${${name}}`, at), keys };
    if (!holdsSecret(name, value)) return { ...toItem(value, at), keys, userPrefix };
    this.secrets.add(value.trim());
    return { ...toItem(value, at), keys };
  }
}

/** The `vars` of one file, which override those of the file that includes it. */
export class Vars {
  readonly #own: ReadonlyMap<string, Item>;
  readonly #parent: Vars | undefined;
  readonly #external: ExternalVariables;
  readonly #report: Report;
  readonly #open: string[] = [];
  readonly #reported = new Set<string>();

  constructor(own: ReadonlyMap<string, Item>, parent: Vars | undefined, external: ExternalVariables, report: Report) {
    this.#own = own;
    this.#parent = parent;
    this.#external = external;
    this.#report = report;
    // Unused entries are checked too.
    for (const [name, item] of own) {
      const value = external.isGiven(name) ? undefined : this.#lookUp(name, item, 0)?.value;
      if (holdsSecret(name, value)) external.ownSecrets.add(value);
    }
  }

  /** Substitutes each `${NAME}`. A text that is only a placeholder gets the variable's type. */
  fill(item: Item, depth = 0): Item {
    const { value } = item;
    this.#report.countExpansion(item, 1, typeof value === "string" ? value.length : 0);
    if (depth > maxNesting)
      this.#report.refuse(
        item,
        `with its aliases and variables, this is nested over the limit of ${maxNesting} levels.`,
      );
    if (Array.isArray(value)) return { ...item, value: value.map((part) => this.fill(part, depth + 1)) };
    if (value instanceof Map)
      return { ...item, value: new Map([...value].map(([key, part]) => [key, this.fill(part, depth + 1)])) };
    if (typeof value !== "string" || !value.includes("${")) return item;

    const whole = /^\$\{(\w+)\}$/.exec(value.trim())?.[1];
    if (whole) {
      const found = this.#use(whole, item, depth);
      return found
        ? { ...found, file: item.file, line: item.line, pointer: item.pointer }
        : { ...item, isUnfilled: true };
    }
    const keys: string[] = [];
    let userPrefix: string | undefined;
    let isUnfilled = false;
    const filled = value.replace(/\$\{(\w+)\}/g, (placeholder, name: string, offset: number) => {
      const found = this.#use(name, item, depth);
      isUnfilled ||= found?.isUnfilled ?? !found;
      keys.push(...(found?.keys ?? []));
      if (offset === 0) userPrefix = found?.userPrefix;
      const text = found ? printed(found) : placeholder;
      this.#report.countExpansion(item, 1, text.length);
      return text;
    });
    return { ...item, value: filled, keys: [...new Set(keys)], userPrefix, isUnfilled };
  }

  #use(name: string, at: Item, depth: number): Item | undefined {
    const isCircular = this.#open.slice(0, -1).includes(name);
    const found = isCircular ? undefined : this.#lookUp(name, at, depth + 1);
    if (found || this.#reported.has(name)) return found;
    this.#reported.add(name);
    const others = [...this.#own.keys()].filter((other) => other !== name);
    const problem = isCircular
      ? `is defined through itself (${[...this.#open.slice(this.#open.indexOf(name)), name].join(" -> ")}). Give one of them a value.`
      : `is not defined.${didYouMean(name.slice(0, 100), others)} Set it under vars, in the environment or .env, or with --var ${name}=VALUE.`;
    const item = { ...at, line: at.lineOf?.(`\${${name}}`) ?? at.line };
    return this.#report.error({ item }, "UNDEFINED_VARIABLE", `the variable ${name} ${problem}`);
  }

  #lookUp(name: string, at: Item, depth: number): Item | undefined {
    // In `X: ${X}` the second X refers to the outer definition.
    const own = this.#external.isGiven(name) || this.#open.at(-1) === name ? undefined : this.#own.get(name);
    if (!own) return this.#parent ? this.#parent.#lookUp(name, at, depth) : this.#external.itemFor(name, at);
    this.#open.push(name);
    const filled = this.fill(own, depth);
    this.#open.pop();
    return filled;
  }
}

function printed(item: Item): string {
  const { value } = item;
  if (typeof value === "string") return value;
  return value instanceof TypedScalar ? value.printed : value === null ? "None" : JSON.stringify(toPlain(item));
}
