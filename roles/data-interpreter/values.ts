import { z } from "zod";
import type { ActionContext, Cell } from "../../src/index.js";
import type { Attempt } from "./notebook.js";

/** A variable that code has set, with its value as text. */
export type Value = { name: string; text: string };

// It runs in the session, and leaves no variables behind.
const program = String.raw`
def show(name):
    value = session[name]
    kind = type(value).__module__.split(".")[0]
    if kind not in ("builtins", "collections", "datetime", "decimal", "fractions", "numpy", "pandas", "polars", "scipy"):
        return
    if callable(value) or value is None or hasattr(value, "__len__") and getattr(value, "ndim", 1) and len(value) > (300 if type(value) is str else 50):
        return
    if kind == "pandas" and hasattr(value, "to_string"):
        text = value.to_string(float_format=lambda number: f"{number:.12g}")
    elif type(value) is list and value and isinstance(value[0], (dict, list, tuple)):
        text = "\n".join(map(str, value))
    else:
        text = str(value)
    if len(text) <= 2000 and " at 0x" not in text and not text.startswith("<"):
        print(json.dumps({"name": name, "text": text}))

import json
for name in names:
    try:
        show(name)
    except Exception:
        pass
`;

const valueSchema = z.object({ name: z.string(), text: z.string() });
const assignment = /(?:^|[;:])[ \t]*([\p{L}_][\p{L}\d_, ]*?)(?:\[.*\])? *[-+*/]?=(?!=)/gmu;
const maxNames = 40;
const maxValueChars = 3000;
const maxLines = 12;

/** The cell that reads the small variables which these cells have set, if they set any. */
export async function readVariables(ctx: ActionContext, cells: readonly Attempt[]): Promise<Cell | undefined> {
  const set = cells
    .filter(({ error, isLoading }) => error === undefined && !isLoading)
    .flatMap(({ code }) => [...code.matchAll(assignment)].flatMap(([, names = ""]) => names.split(/[, ]+/)));
  // The newest come first, since results come after what they are made of.
  const names = [...new Set(set.filter(Boolean).reverse())].slice(0, maxNames);
  if (names.length === 0) return undefined;
  const scope = `{"session": globals(), "names": ${JSON.stringify(names)}}`;
  return ctx.runCell(`# Show the variables\nexec(${JSON.stringify(program)}, ${scope})`, { after: cells });
}

export function valuesIn(reading: Cell | undefined): Value[] {
  return (reading?.output.split("\n") ?? []).flatMap((line) => {
    try {
      return [valueSchema.parse(JSON.parse(line))];
    } catch {
      // A library's warning, or the place where long output was cut.
      return [];
    }
  });
}

/** The values that no cell has printed, oldest first, up to the size limit. */
export function unprinted(values: readonly Value[], cells: readonly Cell[]): Value[] {
  const wordsOf = (text: string): string[] =>
    (text.match(/-?\d+(?:\.\d+)?|\p{L}+/gu) ?? []).map((word) =>
      /\d/.test(word) ? Number(word).toPrecision(10) : word,
    );
  const printed = new Set(cells.flatMap(({ output }) => wordsOf(output)));
  const printLines = cells.flatMap(({ code }) =>
    code
      .trimEnd()
      .split("\n")
      .filter((line, at, { length }) => line.includes("print(") || (at === length - 1 && !line.includes("="))),
  );
  const mentioned = new Set(printLines.flatMap((line) => line.split(/[^\p{L}\d_]+/u)));
  let room = maxValueChars;
  return values
    .filter(({ name, text }) => {
      // A count of 3 has not been shown just because some table has a 3 in it.
      if (mentioned.has(name) && wordsOf(text).every((word) => printed.has(word))) return false;
      if (text.length > room || (text.split("\n").length > maxLines && isIntermediate(name, cells))) return false;
      room -= text.length;
      return true;
    })
    .reverse();
}

/** Whether code has computed something else from it. Drawing it does not count. */
function isIntermediate(name: string, cells: readonly Cell[]): boolean {
  const feeds = new RegExp(
    String.raw`^\s*(?!${name}\b)[\p{L}\d_]+ *=.*\b${name}\b|print\(.*(len\(${name}\)|\b${name}(\[|\.(idx)?m(ax|in)\())`,
    "u",
  );
  return cells.some(({ code }) =>
    code.split("\n").some((line) => feeds.test(line) && !/\b(plot|plt|sns|ax)\b/.test(line)),
  );
}

export function describeValues(values: readonly Value[]): string {
  return values.map(({ name, text }) => `${name} =${text.includes("\n") ? "\n" : " "}${text}`).join("\n");
}
