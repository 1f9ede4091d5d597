import type { ActionContext } from "../../../src/index.js";
import { callsSomething } from "./asserts.js";
import { type Example, languageNamed } from "./example.js";
import { extractWithModel } from "./extract-with-model.js";
import { exampleFrom, type Finding } from "./mention.js";
import { Request } from "./request.js";
import { scanRequest } from "./scan.js";
import { callArguments, calleeName, normalizeCode, splitTopLevel } from "./syntax.js";

const maxExamples = 40;

/** The examples that a request gives. A model is asked only if it seems to have some that the rules cannot read. */
export async function examplesIn(
  ctx: ActionContext,
  text: string,
  languageName: string | undefined,
): Promise<Example[]> {
  const { request, findings, examples } = read(text, languageName);
  return examples.length > 0 || !languageNamed(languageName)
    ? examples
    : (await extractWithModel(ctx, request, findings)).slice(0, maxExamples);
}

/** The examples that the rules can read in a text. */
export function examplesByRule(text: string, languageName: string | undefined): Example[] {
  return read(text, languageName).examples;
}

function read(text: string, languageName: string | undefined) {
  const language = languageNamed(languageName);
  const request = new Request(text, language ?? "python");
  const findings = fixDocstringMistakes(request, scanRequest(request));
  const examples = toExamples(request, findings).filter((example) => language || example.language === "shell");
  return { request, findings, examples };
}

function toExamples(request: Request, findings: readonly Finding[]): Example[] {
  const groups = new Map<string, Finding[]>();
  for (const finding of findings) {
    const key = normalizeCode(
      [...(finding.mention.setup ?? []).filter((line) => !/import|require/.test(line)), finding.mention.code].join(";"),
    );
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key)?.push(finding);
  }
  const examples: Example[] = [];
  for (const group of groups.values()) {
    const wanted = group.filter((finding) => finding.wanted);
    const exact = wanted.filter((finding) => finding.wanted?.expects !== "no error");
    const [first] = exact.length > 0 ? exact : wanted;
    // If the request gives two results for one call, one of them was parsed wrongly.
    if (!first || new Set(exact.map((finding) => normalizeCode(finding.wanted?.expected ?? ""))).size > 1) continue;
    const example = exampleFrom(
      request,
      first,
      group.flatMap((finding) => finding.seen),
    );
    if (example && examples.push(example) === maxExamples) break;
  }
  return examples;
}

/** Fixes common docstring mistakes: an outdated function name, and a one-item tuple with no comma. */
function fixDocstringMistakes(request: Request, findings: readonly Finding[]): Finding[] {
  const defined = new Set(request.signatures.map(({ name }) => name));
  const called = new Set(
    findings
      .filter(({ wanted }) => wanted)
      .flatMap(({ mention }) => mention.code.match(/(?<![\w$])[\w$]+(?=\()/g) ?? []),
  );
  const isTuple = (value = "") => value.startsWith("(") && splitTopLevel(value.slice(1, -1), /,/).length > 1;
  const hasTuples = request.language === "python" && findings.some(({ wanted }) => isTuple(wanted?.expected));
  return findings.flatMap((finding) => {
    let { mention, wanted } = finding;
    const name = calleeName(mention.code) ?? "";
    const owner = request.documented(mention.start);
    const usesDefined = mention.code.match(/(?<![\w$])[\w$]+(?=\()/g)?.some((one) => defined.has(one));
    // "As round(2.5) gives 2" would pass whatever the project does.
    const isOfLanguage =
      mention.form !== "shell" && !mention.setup?.length && !callsSomething(mention.code, request.language);
    if (name && !usesDefined && isOfLanguage) return [];
    if (owner && name && !usesDefined && !name.includes(".") && !mention.setup?.length) {
      const isOldName =
        !called.has(owner.name) && callArguments(mention.code).length === owner.parameters.length && name.length > 3;
      if (isOldName) mention = { ...mention, code: mention.code.replace(name, owner.name) };
      // Otherwise it is notation, as in "F(0) = 0".
      else if (mention.form === "prose") return [];
    } else if (
      mention.form === "prose" &&
      !usesDefined &&
      name.length === 1 &&
      /^ ?=[^=>]/.test(request.text.slice(mention.end, mention.end + 3))
    )
      return [];
    if (hasTuples && wanted?.expects === "value" && /^\(.+\)$/.test(wanted.expected ?? "") && !isTuple(wanted.expected))
      wanted = { expects: "value", expected: `${wanted.expected?.slice(0, -1)},)` };
    return [{ ...finding, mention, wanted }];
  });
}
