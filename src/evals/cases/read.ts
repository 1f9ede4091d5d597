import { readFileSync, statSync } from "node:fs";
import { extname } from "node:path";
import { align } from "../../structured/align.js";
import { parseExactJson } from "../../structured/big-integers.js";
import { decodeText } from "../../util/decode.js";
import { messageOf } from "../../util/errors.js";
import { type CheckedCase, caseError, checkCases, type RawCase } from "./case.js";
import { parseCsv } from "./csv.js";
import { parseYaml } from "./yaml.js";

const maxMegabytes = 100;
const parsers = new Map([
  [".jsonl", parseJsonLines],
  [".ndjson", parseJsonLines],
  [".json", parseJson],
  [".yaml", parseYaml],
  [".yml", parseYaml],
  [".csv", parseCsv],
  [".tsv", parseCsv],
]);

/** The checked cases of a file or a list. */
export function readCases(source: string | readonly unknown[]): CheckedCase[] {
  if (typeof source !== "string") return checkCases(numbered(source), "The cases");
  const parser = parsers.get(extname(source).toLowerCase());
  if (!parser)
    throw caseError(
      source,
      undefined,
      "expected a .jsonl, .json, .yaml, .csv or .tsv file. Save a spreadsheet as CSV.",
    );
  const text = readText(source);
  if (/^\s*```/.test(text)) throw caseError(source, undefined, "take out the ``` lines around it.");
  return checkCases(parser(text, source), source);
}

function readText(file: string): string {
  let text: string | undefined;
  try {
    const stats = statSync(file);
    if (!stats.isFile()) throw new Error("it is not a file");
    if (stats.size > maxMegabytes * 1024 ** 2) throw new Error(`it is over the limit of ${maxMegabytes} MB`);
    text = decodeText(readFileSync(file));
  } catch (error) {
    throw caseError(file, undefined, `it cannot be read (${messageOf(error)}).`);
  }
  if (text !== undefined) return text.replace(/\r\n?/g, "\n");
  throw caseError(
    file,
    undefined,
    'it is not UTF-8 text, or has a NUL character. Save it as UTF-8, which Excel calls "CSV UTF-8".',
  );
}

function numbered(values: readonly unknown[]): RawCase[] {
  return Array.from(values, (value, at) => ({ where: `case ${at + 1}`, value }));
}

/** An integer that is too big for a number is kept as its digits. */
function jsonOf(text: string): unknown {
  return align(parseExactJson(text), {});
}

function parseJson(text: string, file: string): RawCase[] {
  const value = jsonOf(text);
  if (Array.isArray(value)) return numbered(value);
  throw caseError(file, undefined, "it is not a valid JSON list. A file with one case on each line ends in .jsonl.");
}

function parseJsonLines(text: string, file: string): RawCase[] {
  if (/^\s*\[/.test(text)) return parseJson(text, file);
  return text.split("\n").flatMap((line, at) => {
    if (line.trim() === "") return [];
    const [where, value] = [`line ${at + 1}`, jsonOf(line.trim())];
    if (value !== undefined) return { where, value };
    const remedy = "Write one whole object on each line, with straight double quotes and no comma after it.";
    throw caseError(file, where, `this is not valid JSON. ${remedy}`);
  });
}
