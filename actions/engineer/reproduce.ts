import { codeBlocks } from "../../src/index.js";
import { bestOf } from "../../src/patterns/index.js";
import { exampleOf, languageNamed } from "../checks/examples/example.js";
import { assertsIn, describeResult, type Example, examplesByRule, runExamples } from "../checks/examples/index.js";
import { importStart } from "../checks/examples/session.js";
import { unlessUnusable } from "../job.js";
import { definitionsIn, headOf, linesOf } from "../project/definitions.js";
import { searchFiles } from "../project/relevant.js";
import { isTest, languageOfFile } from "../project/source.js";
import { cut, sections } from "../text.js";
import { reportedCase, valuesIn } from "./reported.js";
import { optionsFor } from "./samples.js";
import { briefOf, type Work } from "./work.js";

const samples = 4;
const maxFiles = 12;
/** In characters. A small model on a CPU reads about 45 a second. */
const maxShown = 450;
const maxUses = 2;

/** An example for a bug report that tells of one only in words. The model writes a call, and the report must bear it out. */
export async function reproduce(work: Work, language: string | undefined): Promise<Example | undefined> {
  const { ctx, folder, project } = work;
  if (!language || !languageNamed(language) || valuesIn(project.request).length === 0) return undefined;
  const form =
    language === "python" ? "assert name(arguments) == result" : "assert.deepEqual(name(arguments), result);";
  const task = `Do not fix anything. Write the case of the request as a test, \`${form}\`, with the request's own values and the result that it wants. Reply with only that code, with no imports or comments, in a fenced code block.`;
  const context = sections(await interfaceFor(work, language), briefOf(work));
  const { result } = await bestOf<Example, { score: number; seen: string; example?: Example }>({
    samples,
    async generate({ index, config, result }) {
      const prompt = sections(context, task, result?.seen && `This try was not that case: ${result.seen}`);
      const options = optionsFor(work, {
        index,
        config: { llm: { ...config?.llm, max_token: 200 } },
        result: undefined,
      });
      return testIn((await unlessUnusable(ctx.ask(prompt, { ...options, partial: true }))) ?? "", language);
    },
    async score(written) {
      const [run] = await runExamples(folder, [written], []);
      const example = run && reportedCase(run, project.request);
      const [check] = example && example !== written ? await runExamples(folder, [example], []) : [run];
      return example && check?.status === "failed"
        ? { score: 1, seen: "", example }
        : { score: 0, seen: run ? describeResult({ ...run, status: "passed" }) : "" };
    },
  });
  return result?.example;
}

/** The first assertion of a reply, with its set-up. Its imports are guesses, and names are looked up anyway. */
function testIn(reply: string, language: string): Example | undefined {
  const lines = linesOf(codeBlocks(reply)[0]?.code ?? reply.replace(/^[\s\S]*?```\w*\n/, ""))
    .filter((line) => !importStart.test(line) && !/^\s*(def test|(test|it|describe)\(|#|\/\/|```)|^\}\);?$/.test(line))
    .map((line) => line.trim());
  const script = `\`\`\`\n${lines.join("\n").trim()}\n\`\`\``;
  const example = examplesByRule(script, language)[0] ?? assertsIn(reply, language)[0];
  return example && inlined(example);
}

/** With the call and the value in place of variables such as `result` and `expected`, which the last lines assign. */
function inlined(example: Example): Example {
  const { language, setup = [], code, expects, expected } = example;
  const [, name, value] = /^(?:const |let )?(\w+) = (.+)/s.exec(setup.at(-1) ?? "") ?? [];
  if (!value || (name !== code && name !== expected)) return example;
  const part = name === code ? { code: value } : { expected: value };
  return inlined(exampleOf({ language, setup: setup.slice(0, -1), code, expects, expected, ...part }));
}

/** The first letters of each word, so that "sorting" finds `merge_sort` and `sortedBy`. */
function stemsIn(text: string): Set<string> {
  return new Set(text.match(/[A-Z]?[a-z]{3,}/g)?.map((word) => word.toLowerCase().slice(0, 4)));
}

/** The heads of the functions that have most to do with the report, and how the project's tests call them. */
async function interfaceFor({ ctx, folder, project, isSmall, room }: Work, language: string): Promise<string> {
  const paths = (await searchFiles(ctx, folder, project.request)).filter((path) => languageOfFile(path) === language);
  const heads: { name: string; text: string; stems: Set<string> }[] = [];
  const tests: string[] = [];
  for (const path of paths.slice(0, maxFiles)) {
    const code = (await folder.read(path)) ?? "";
    if (isTest(path)) tests.push(...linesOf(code).map((line) => line.trim()));
    else heads.push(...headsIn(code).map((head) => ({ ...head, stems: stemsIn(`${path} ${head.text}`) })));
  }
  const asked = [...stemsIn(project.request)];
  const rarity = (stem: string): number => 1 / heads.filter(({ stems }) => stems.has(stem)).length;
  const weightOf = ({ name, stems }: (typeof heads)[number]): number =>
    asked.reduce(
      (sum, stem) => sum + (stems.has(stem) ? rarity(stem) * (stemsIn(name).has(stem) ? 3 : 1) : 0),
      project.request.split(/[^\w$]+/).includes(name) ? (/_|.[A-Z]/.test(name) ? 10 : 2) : 0,
    );
  const ranked = heads.toSorted((a, b) => weightOf(b) - weightOf(a));
  const uses = usesOf(ranked[0]?.name ?? "", tests);
  const isUsed = ({ name }: { name: string }): boolean => uses.some((line) => line.includes(`${name}(`));
  let left = isSmall ? maxShown : room / 6;
  const shown = [...new Set([...ranked.slice(0, 1), ...ranked.filter(isUsed), ...ranked])].filter(({ text }) => {
    left -= text.length;
    return left >= 0;
  });
  return sections(
    shown.length > 0 && `A project has these functions:\n${shown.map(({ text }) => text).join("\n")}`,
    uses.length > 0 && `Its tests call them like this:\n${uses.join("\n")}`,
  );
}

/** Each public function's signature, with the first line of its documentation. */
function headsIn(code: string): { name: string; text: string }[] {
  const all = linesOf(code);
  return definitionsIn(code).flatMap(({ name, owner, isValue, start, text }) => {
    if (isValue || /^_(?!_init)/.test(name)) return [];
    const lines = linesOf(text);
    const { signature, docstring } = headOf(lines);
    const above = all.slice(all.slice(0, start).findLastIndex((line) => !/^\s*(\/[/*]|\*|#)/.test(line)) + 1, start);
    const about = [...lines.slice(signature, docstring), ...above]
      .map((line) => line.replace(/"""|'''|^\s*(\/\*+|\/\/|\*(?!\/)|#)|\*\//g, "").trim())
      .find(Boolean);
    const head = lines
      .slice(0, signature)
      .map((line) => line.trim())
      .join(" ")
      .replace(/^(export |default |def |function |const )+|\s*[:{]$|\bself(, )?/g, "");
    const call = owner ? `${owner}.${head}`.replace(/\.(__init__|constructor)/, "") : head;
    return { name, text: `- ${cut(call, 0, 120)}${about ? `: ${cut(about, 0, 120)}` : ""}` };
  });
}

/** A line of the tests that calls a function, after those that give its variables their values. */
function usesOf(name: string, tests: readonly string[]): string[] {
  const at = tests.findIndex((line) => line.length < 200 && !line.startsWith("def ") && line.includes(`${name}(`));
  const use = tests[at];
  if (!use) return [];
  const given = (use.match(/[\w$]+/g) ?? []).flatMap(
    (word) =>
      tests
        .slice(0, at)
        .findLast((line) => line.length < 200 && line.replace(/^(const|let) /, "").startsWith(`${word} = `)) ?? [],
  );
  return [...[...new Set(given)].slice(0, maxUses), use];
}
