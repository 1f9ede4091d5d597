import { isMap, isScalar, isSeq, LineCounter, parseDocument, visit } from "yaml";
import { messageOf } from "../../util/errors.js";
import { caseError, fieldNamed, type RawCase } from "./case.js";

/** The cases of a YAML list, which may stand under `cases:`. */
export function parseYaml(text: string, file: string): RawCase[] {
  const lineCounter = new LineCounter();
  const at = (offset = 0): string => `line ${lineCounter.linePos(offset).line}`;
  const document = parseDocument(text, { lineCounter, prettyErrors: false, merge: true, logLevel: "error" });
  const [error] = document.errors;
  const hidden = text.search(/^ *(- *)?(-|[\w-]+:)?\u00a0/m);
  const noBreakSpace = "this line has a non-breaking space, as text from a web page does. Use plain spaces.";
  if (error && hidden >= 0) throw caseError(file, at(hidden), noBreakSpace);
  if (error) {
    const remedy = 'Check its indentation, and put a value in quotes if it holds ": " or begins with a sign.';
    const problem =
      error.code === "MULTIPLE_DOCS"
        ? "a second document starts here. Take out the --- line."
        : `this is not valid YAML (${error.message}). ${remedy}`;
    throw caseError(file, at(error.pos[0]), problem);
  }
  const { contents } = document;
  const list = isMap(contents) ? contents.get("cases", true) : contents;
  if (contents === null) return [];
  if (!isSeq(list) && hidden >= 0) throw caseError(file, at(hidden), noBreakSpace);
  if (!isSeq(list)) throw caseError(file, undefined, 'expected a list of cases, each of which begins with "- input:".');

  visit(document, {
    Scalar(_, node) {
      // As a number, 007 or 1.10 would lose a digit.
      if (typeof node.value === "number" && String(node.value) !== node.source) node.value = node.source;
    },
  });
  return list.items.map((item) => {
    if (!isMap(item)) return { where: at((Object(item).range as number[] | undefined)?.[0]), value: undefined };
    const where = at(item.range?.[0]);
    for (const { key, value } of item.items) {
      if (/\u00a0/.test(String(key))) throw caseError(file, where, noBreakSpace);
      if (isScalar(value) && value.type === "PLAIN" && /^[^\s#]/.test(value.comment ?? ""))
        throw caseError(
          file,
          at(value.range?.[0]),
          'a text is cut off at "#", which begins a comment. Put it in quotes.',
        );
      // An output is text, so `expected: 42` must equal it, as it does from a CSV file.
      if (fieldNamed(String(key)) && isScalar(value) && typeof value.value !== "string")
        value.value = value.source === "" ? undefined : value.source;
    }
    try {
      return { where, value: item.toJS(document) };
    } catch (cause) {
      throw caseError(file, where, messageOf(cause));
    }
  });
}
