import { type AskOptions, codeBlocks, extractCode } from "../../src/index.js";
import type { Attempt } from "../../src/patterns/index.js";
import { findToolchain } from "../checks/toolchains.js";
import { lossOf } from "../project/loss.js";
import { askForFile, fenced, fileLanguage } from "../project/source.js";
import { splice } from "../project/splice.js";
import { completeStub, stubIn } from "../project/stub.js";
import { sections } from "../text.js";
import type { Candidate, Scored } from "./search.js";
import type { Suspect } from "./suspects.js";
import { buildBrief, type Work } from "./work.js";

type Sampling = Pick<Attempt<Candidate, Scored>, "index" | "config" | "result">;

/** Short, and the same for every role: a small model on a CPU spends half of its time on reading. */
export const system = "You are a careful programmer.";

/** By then, the likely answers have all been tried. */
const firstHotSample = 4;

/** Stops a small model after its code. It would otherwise explain the code, whatever the prompt says. */
export function optionsFor({ isSmall }: Pick<Work, "isSmall">, { index, config }: Sampling): AskOptions {
  const hotter = index >= firstHotSample && { temperature: 1 };
  return { system, config: isSmall ? { llm: { ...config?.llm, ...hotter, stop: ["\n```\n"] } } : config };
}

/** Samples of one prompt are very similar, so the attempts rotate through four approaches. */
function approachFor({ index, result }: Sampling): string | undefined {
  const example = result?.failure && `Mind this case, which a wrong solution missed: ${result.failure.split("\n")[0]}.`;
  return [
    undefined,
    undefined,
    "First list every rule of the request, in a few short lines. Then write the code, which must follow each of them.",
    `${example || "Mind the special cases."} First say in two sentences how to get the right result. Then write the code.`,
  ][index % 4];
}

/** A fresh solution for a project of one file. It is shown no earlier one, which a small model would only copy. */
export async function sampleFile(
  work: Pick<Work, "ctx" | "project" | "isSmall">,
  path: string,
  sampling: Sampling,
): Promise<Candidate> {
  const language = fileLanguage(path);
  const options = optionsFor(work, sampling);
  const stub = language === "python" ? stubIn(work.project.request) : undefined;
  if (stub === undefined) {
    const task = `Write ${path}. ${findToolchain(language)?.rules ?? ""}`.trim();
    const prompt = sections(
      buildBrief(work),
      task,
      approachFor(sampling)?.replace(/(?<=First (list|say))/, ", in comments,"),
    );
    // A document may have a fence of its own.
    return {
      [path]: await askForFile(
        work.ctx,
        path,
        prompt,
        undefined,
        language ? options : sampling.config && { config: sampling.config },
      ),
    };
  }
  // The docstring is restored in any case. Writing it again takes time, but reminds the model of its rules.
  const task = `Give the complete function in one \`\`\`python block, ${sampling.index % 4 === 1 ? "with" : "without"} the docstring.`;
  const code = await work.ctx.ask(sections(buildBrief(work), approachFor(sampling), task), {
    ...options,
    parse: (reply) => completeStub(stub, extractCode(reply, language)),
  });
  return { [path]: code };
}

/** The code of a short reply, whose fence may be missing or never closed. */
export function extractReplyCode(reply: string): string {
  return codeBlocks(reply)[0]?.code ?? reply.replace(/^[\s\S]*?```\w*\n|```|^`|`$/g, "");
}

/** As many of the first suspects as fit in a prompt. */
export function suspectsThatFit(suspects: readonly Suspect[], room: number): Suspect[] {
  let left = room;
  return suspects.filter(({ text }) => {
    if (text.length > left) return false;
    left -= text.length;
    return true;
  });
}

/**
 * A corrected version of one of the suspects. The first attempt sees all and may pick any. A small model picks badly, so
 * later ones are given one function each, in turn.
 */
export async function sampleFix(
  work: Work,
  suspects: readonly Suspect[],
  failure: string,
  sampling: Sampling,
): Promise<Candidate | undefined> {
  // Start from the last: a fix where the bug shows up may only hide it.
  const functions = suspects.filter(({ isValue }) => !isValue).reverse();
  const turn = functions.length > 1 ? sampling.index - 1 : sampling.index;
  const target = turn < 0 ? undefined : functions[turn % functions.length];
  const isShown = (each: Suspect): boolean =>
    !target || !work.isSmall || each === target || (each.isValue && target.text.includes(each.name));
  const paths = [...new Set(suspects.filter(isShown).map(({ path }) => path))];
  const inFile = (path: string): Suspect[] =>
    suspects.filter((each) => each.path === path && isShown(each)).sort((a, b) => a.start - b.start);
  const shown = paths.map((path) =>
    fenced(
      path,
      inFile(path)
        .map(({ text }) => text)
        .join("\n\n"),
    ),
  );
  const isSecondRound = Math.floor(turn / functions.length) % 2 === 1;
  const task = !target
    ? "Say in one sentence which line is wrong. Then give only the function that has it, corrected, in one fenced code block."
    : isSecondRound
      ? `Suppose that the mistake is in ${target.name}. Say in one sentence which line is wrong. Then give ${target.name}, corrected, in one fenced code block.`
      : `One line of ${target.name} is wrong or missing. Reply with only ${target.name}, corrected, with no docstring or comments, in one fenced code block.`;
  const reply = await work.ctx.ask(sections(buildBrief(work), ...shown, `When it is run:\n${failure}`, task), {
    ...optionsFor(work, sampling),
    parse: (text) => extractCode(text, fileLanguage(paths[0] ?? "")),
  });
  const entries: [string, string][] = [];
  for (const path of paths) {
    const before = ((await work.folder.read(path)) ?? "").replaceAll("\r\n", "\n");
    const code = splice(before, reply, inFile(path)) ?? before;
    if (lossOf(before, code, work.project.request, true)?.isElided) return undefined;
    if (code !== before) entries.push([path, code]);
  }
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}
