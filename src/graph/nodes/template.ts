import { z } from "zod";
import { didYouMean, listOf } from "../../util/validate.js";
import { type Fields, toText } from "../keys.js";
import type { NodeSite } from "../node.js";

/** Text with `{placeholders}`. A list is its lines. */
export type TemplateText = string | readonly string[];
export const textSchema = z.union([z.string(), z.array(z.string())], "expected text, or a list of lines");

const placeholder = /(?<!\{)\{([\p{L}_][\p{L}\p{M}\p{N}\p{Join_Control}_]*)\}|\{\{[^{}]*\}\}/gu;
/** For a field of a branch that was skipped, or one that a loop has yet to feed back. */
const unset = "(not set yet)";

export class Template {
  readonly names: ReadonlySet<string>;
  readonly #text: string;

  constructor(text: TemplateText = "") {
    this.#text = [text].flat().join("\n");
    this.names = new Set([...this.#text.matchAll(placeholder)].flatMap(([, name]) => name ?? []));
  }

  /** In one pass, so that braces in a value stay text. */
  render(values: Fields): string {
    return this.#text.replace(placeholder, (whole, name?: string) =>
      name === undefined ? whole : Object.hasOwn(values, name) ? toText(values[name]) : unset,
    );
  }

  /** Reports each placeholder that nothing at this site could fill. */
  check(
    site: Pick<NodeSite, "inputs" | "attributes" | "existing" | "fallback" | "report">,
    further: Iterable<string> = [],
  ): void {
    const known = new Set([...further, ...site.inputs.keys(), ...site.attributes, ...site.fallback]);
    for (const name of this.names) {
      if (known.has(name)) continue;
      const remedy = site.existing.has(name)
        ? ` Its graph has that attribute: add it to pullKeys.`
        : `${didYouMean(name, known)} It has ${listOf(known)}. Add the field to an edge that leads here, or write {{${name}}} for plain braces.`;
      site.report("MISSING_FIELD", `uses {${name}}, which nothing gives it.${remedy}`);
    }
  }
}
