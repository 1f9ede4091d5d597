import { bestOf } from "../../src/patterns/index.js";
import { assertsIn, describeResult, type Example, type ExampleResult, runExamples } from "../checks/examples/index.js";
import { literalsIn } from "../checks/examples/syntax.js";
import { unlessUnusable } from "../job.js";
import { definitionsIn, headOf, linesOf } from "../project/definitions.js";
import { searchFiles } from "../project/relevant.js";
import { fenced, isTest, languageOfFile } from "../project/source.js";
import { sections } from "../text.js";
import { optionsFor } from "./samples.js";
import { briefOf, type Work } from "./work.js";

const samples = 3;
const maxFiles = 6;

/**
 * An example for a bug report that tells of one only in words. It counts if the result that it wants stands in the report,
 * and the code as it is gives another that stands there too: then it is the reported case.
 */
export async function reproduce(work: Work, language: string | undefined): Promise<Example[]> {
  const { ctx, folder, project } = work;
  if (!language || valuesIn(project.request).length < 2) return [];
  const form = language === "python" ? "assert CALL == RESULT" : "assert.deepEqual(CALL, RESULT);";
  const task = `Do not fix anything. Write the case of the request as one line, \`${form}\`, with the result that is right. Reply with only that line, in a fenced code block.`;
  const context = sections(briefOf(work), ...(await signaturesFor(work, language)));
  const { best, result } = await bestOf<Example, { score: number; seen: string }>({
    samples,
    async generate({ index, config, result }) {
      const prompt = sections(context, result && `This is not that case: ${result.seen}`, task);
      const reply = await unlessUnusable(ctx.ask(prompt, optionsFor(work, { index, config, result: undefined })));
      return assertsIn(reply ?? "", language)[0];
    },
    async score(example) {
      const [run] = await runExamples(folder, [example], []);
      return {
        score: Number(run !== undefined && isReported(run, project.request)),
        seen: run ? describeResult(run) : "",
      };
    },
  });
  return best && result.score === 1 ? [best] : [];
}

/** Its numbers and quoted texts, in a form in which 450.0 is 450. */
function valuesIn(text: string): string[] {
  return literalsIn(text).map((value) => (/^-?[\d.]+$/.test(value) ? String(Number(value)) : value));
}

function isReported({ example, status, actual }: ExampleResult, report: string): boolean {
  const known = new Set(valuesIn(report));
  const standsThere = (text = ""): boolean => {
    const values = valuesIn(text);
    return (
      values.length > 0 &&
      values.every((value) => known.has(value) || (!/^-?[\d.]+$/.test(value) && report.includes(value)))
    );
  };
  const error = /^raises (\w+)/.exec(actual)?.[1];
  return status === "failed" && standsThere(example.expected) && (error ? report.includes(error) : standsThere(actual));
}

/** The first lines of the functions in the files that have most to do with the report. */
async function signaturesFor({ ctx, folder, project, room }: Work, language: string): Promise<string[]> {
  const paths = (await searchFiles(ctx, folder, project.request)).filter(
    (path) => languageOfFile(path) === language && !isTest(path),
  );
  const shown: string[] = [];
  let left = room / 6;
  for (const path of paths.slice(0, maxFiles)) {
    const heads = definitionsIn((await folder.read(path)) ?? "").flatMap(({ name, owner, isValue, text }) => {
      const lines = linesOf(text);
      const { signature, docstring } = headOf(lines);
      const head = lines.slice(0, Math.min(docstring, signature + 1)).join("\n");
      return isValue || /^_[^_]/.test(name) ? [] : `${head}${owner ? `  (in class ${owner})` : ""}`;
    });
    const text = fenced(path, heads.join("\n"));
    if (heads.length > 0 && text.length <= left) {
      shown.push(text);
      left -= text.length;
    }
  }
  return shown;
}
