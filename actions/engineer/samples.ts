import { type AskOptions, extractCode } from "../../src/index.js";
import type { Attempt } from "../../src/patterns/index.js";
import { toolchainOf } from "../checks/toolchains.js";
import { definitionsIn } from "../project/definitions.js";
import { askForFile, fenced, languageOfFile } from "../project/source.js";
import { splice, stubIn } from "../project/splice.js";
import { sections } from "../text.js";
import type { Candidate, Scored } from "./search.js";
import type { Suspect } from "./suspects.js";
import { briefOf, type Work } from "./work.js";

type Sampling = Pick<Attempt<Candidate, Scored>, "index" | "config" | "result">;

/** Short, and the same for every role: a small model on a CPU spends half of its time on reading. */
export const system = "You are a careful programmer.";

/** A fresh solution for a project of one file. It is shown no earlier one, which a small model would only copy. */
export async function sampleFile(
  work: Pick<Work, "ctx" | "project">,
  path: string,
  { index, config, result }: Sampling,
): Promise<Candidate | undefined> {
  const language = languageOfFile(path);
  const options: AskOptions = { system, config };
  const hint = index % 2 === 0 && result?.failure && `Take care. With a wrong solution:\n${result.failure}`;
  const stub = language === "python" ? stubIn(work.project.request) : undefined;
  if (stub === undefined) {
    const task = `Write ${path}. ${toolchainOf(language)?.rules ?? ""}`.trim();
    return { [path]: await askForFile(work.ctx, path, sections(briefOf(work), hint, task), undefined, options) };
  }
  const task =
    "Reply with the complete function in one fenced code block. Leave out the docstring, tests and explanations.";
  const code = await work.ctx.ask(sections(briefOf(work), hint, task), {
    ...options,
    parse(reply) {
      const whole = splice(stub, extractCode(reply, language));
      if (whole === undefined) throw new Error(`It does not define ${definitionsIn(stub).at(-1)?.name}`);
      return whole;
    },
  });
  return { [path]: code };
}

/** A corrected version of one of the suspects. The first attempt may pick any, and later ones are given each in turn. */
export async function sampleFix(
  work: Work,
  suspects: readonly Suspect[],
  failure: string,
  { index, config }: Sampling,
): Promise<Candidate | undefined> {
  const paths = [...new Set(suspects.map(({ path }) => path))];
  const shown = paths.map((path) =>
    fenced(
      path,
      suspects
        .filter((each) => each.path === path)
        .sort((a, b) => a.start - b.start)
        .map(({ text }) => text)
        .join("\n\n"),
    ),
  );
  // From the far end: a fix where the fault is seen may only hide it.
  const functions = suspects.filter(({ isValue }) => !isValue).reverse();
  const target = index % (functions.length + 1) === 0 ? undefined : functions[(index % (functions.length + 1)) - 1];
  const task = target
    ? `Suppose that the mistake is in ${target.name}. Say in one sentence which line is wrong. Then give ${target.name}, corrected, in one fenced code block, and nothing else.`
    : "Say in one sentence which line is wrong. Then give only the function that has it, corrected, in one fenced code block.";
  const reply = await work.ctx.ask(sections(briefOf(work), ...shown, `When it is run:\n${failure}`, task), {
    system,
    config,
    parse: (text) => extractCode(text, languageOfFile(paths[0] ?? "")),
  });
  const given = definitionsIn(reply);
  const entries: [string, string][] = [];
  for (const path of paths) {
    const isElsewhere = (name: string): boolean =>
      suspects.some((each) => each.name === name) && !suspects.some((each) => each.name === name && each.path === path);
    const before = (await work.folder.read(path)) ?? "";
    const code = splice(
      before,
      withoutDefinitions(
        reply,
        given.filter(({ name }) => isElsewhere(name)),
      ),
    );
    if (code !== undefined && code !== before.replaceAll("\r\n", "\n")) entries.push([path, code]);
  }
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

function withoutDefinitions(code: string, definitions: readonly Pick<Suspect, "start" | "end">[]): string {
  return code
    .split(/\r?\n/)
    .filter((_, at) => !definitions.some(({ start, end }) => at >= start && at < end))
    .join("\n");
}
