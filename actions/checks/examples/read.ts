import type { ActionContext } from "../../../src/index.js";
import { callsSomething } from "./asserts.js";
import { copiedByModel } from "./copied.js";
import { type Example, languageNamed } from "./example.js";
import { exampleFrom, type Finding } from "./mention.js";
import { Request } from "./request.js";
import { findingsIn } from "./scan.js";
import { argumentsOf, calleeOf, keyOf, splitTop } from "./syntax.js";

const mostExamples = 40;

/** The examples that a request gives. A model is asked only if it seems to have some that the rules cannot read. */
export async function examplesIn(
  ctx: ActionContext,
  text: string,
  languageName: string | undefined,
): Promise<Example[]> {
  const { request, findings, examples } = read(text, languageName);
  return examples.length > 0 || !languageNamed(languageName)
    ? examples
    : (await copiedByModel(ctx, request, findings)).slice(0, mostExamples);
}

/** The examples that the rules can read in a text. */
export function examplesByRule(text: string, languageName: string | undefined): Example[] {
  return read(text, languageName).examples;
}

function read(text: string, languageName: string | undefined) {
  const language = languageNamed(languageName);
  const request = new Request(text, language ?? "python");
  const findings = mended(request, findingsIn(request));
  const examples = examplesOf(request, findings).filter((example) => language || example.language === "shell");
  return { request, findings, examples };
}

function examplesOf(request: Request, findings: readonly Finding[]): Example[] {
  const groups = new Map<string, Finding[]>();
  for (const finding of findings) {
    const key = keyOf(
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
    // Where the request says two things of one call, one of them was misread.
    if (!first || new Set(exact.map((finding) => keyOf(finding.wanted?.expected ?? ""))).size > 1) continue;
    const example = exampleFrom(
      request,
      first,
      group.flatMap((finding) => finding.seen),
    );
    if (example && examples.push(example) === mostExamples) break;
  }
  return examples;
}

/** Mends what docstrings often get wrong: an old name of the function, and a tuple of one with no comma. */
function mended(request: Request, findings: readonly Finding[]): Finding[] {
  const defined = new Set(request.signatures.map(({ name }) => name));
  const called = new Set(
    findings
      .filter(({ wanted }) => wanted)
      .flatMap(({ mention }) => mention.code.match(/(?<![\w$])[\w$]+(?=\()/g) ?? []),
  );
  const isTuple = (value = "") => value.startsWith("(") && splitTop(value.slice(1, -1), /,/).length > 1;
  const hasTuples = request.language === "python" && findings.some(({ wanted }) => isTuple(wanted?.expected));
  return findings.flatMap((finding) => {
    let { mention, wanted } = finding;
    const name = calleeOf(mention.code) ?? "";
    const owner = request.documented(mention.start);
    const usesDefined = mention.code.match(/(?<![\w$])[\w$]+(?=\()/g)?.some((one) => defined.has(one));
    // "As round(2.5) gives 2" would pass whatever the project does.
    const isOfLanguage =
      mention.form !== "shell" && !mention.setup?.length && !callsSomething(mention.code, request.language);
    if (name && !usesDefined && isOfLanguage) return [];
    if (owner && name && !usesDefined && !name.includes(".") && !mention.setup?.length) {
      const isOldName =
        !called.has(owner.name) && argumentsOf(mention.code).length === owner.parameters.length && name.length > 3;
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
