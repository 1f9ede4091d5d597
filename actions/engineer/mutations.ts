import { z } from "zod";
import { unlessUnusable } from "../job.js";
import { headOf, linesOf } from "../project/definitions.js";
import { sections } from "../text.js";
import { system } from "./samples.js";
import type { Candidate, Scored } from "./search.js";
import type { Suspect } from "./suspects.js";
import { briefOf, type Work } from "./work.js";

/** One changed line. */
interface Mutation {
  readonly suspect: Suspect;
  /** In the file, from 0. */
  readonly line: number;
  readonly before: string;
  readonly after: string;
}

const maxMutations = 200;
const maxPassing = 4;

/** Each of a group is often written for another. */
const groups = [
  [" < ", " <= ", " > ", " >= "],
  [" == ", " != "],
  [" === ", " !== "],
  [" + ", " - "],
  [" * ", " / ", " // ", " % "],
  [" += ", " -= "],
  [" and ", " or "],
  [" && ", " || ", " ?? "],
  ["min(", "max("],
  ["any(", "all("],
  [".some(", ".every("],
  ["floor(", "ceil(", "round(", "trunc("],
  ["int(", "round(", "float("],
  ["True", "False"],
  ["true", "false"],
  ["break", "continue"],
  [".push(", ".unshift("],
  [".pop()", ".shift()", ".pop(0)"],
  [".append(", ".extend("],
  [".find(", ".rfind("],
  [".indexOf(", ".lastIndexOf("],
  [".replace(", ".replaceAll("],
  [".strip(", ".lstrip(", ".rstrip("],
  ["[0]", "[-1]"],
];

const swaps = groups.flatMap((group) =>
  group.map((one): Rule => {
    const escaped = one
      .replace(/[^\w ]/g, "\\$&")
      .replace(/^\w/, "\\b$&")
      .replace(/\w$/, "$&\\b");
    return [new RegExp(escaped, "g"), () => group.filter((other) => other !== one)];
  }),
);

type Rule = readonly [pattern: RegExp, replacements: (found: RegExpMatchArray) => string[]];

const rules: Rule[] = [
  ...swaps,
  // A sum that is overwritten, a condition the wrong way round, and two operands in the wrong order.
  [/(?<=^\s*[\w.[\]]+) = /g, () => [" += "]],
  [/\bnot |!(?=[\w(])/g, () => [""]],
  [/(?<![\w.])([\w.]+)(, | - | \/ )([\w.]+)(?![\w.([=])/g, ([, a, sign, b]) => [`${b}${sign}${a}`]],
  // Off by one.
  [/ [-+] 1\b(?!\.)/g, () => [""]],
  [/(?<![\w.])\d+(?![\w.])/g, ([digits]) => [Number(digits) + 1, Number(digits) - 1].map(String)],
  [
    /(?<=(?:range|slice|substring)\((?:[^()]|\([^()]*\))*[a-z_)\]])(?=[,)])|(?<=\[[^\]]*[a-z_)])(?=[:\]])/g,
    () => [" + 1", " - 1"],
  ],
];

/** The usual slips, each undone once. Strings and comments stay as they are. */
function mutationsOf(line: string): string[] {
  const code = line.replace(/"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|(?<=^|\s)#.*|^\s*(\/\/|\/?\*).*/g, (text) =>
    "\0".repeat(text.length),
  );
  const all = rules.flatMap(([pattern, replacements]) =>
    [...code.matchAll(pattern)].flatMap((found) =>
      replacements(found).map((text) => line.slice(0, found.index) + text + line.slice(found.index + found[0].length)),
    ),
  );
  return [...new Set(all)].filter((each) => each !== line);
}

function mutationsIn(suspect: Suspect): Mutation[] {
  const lines = linesOf(suspect.text);
  const first = lines.length === 1 ? 0 : headOf(lines).docstring;
  return lines.flatMap((before, at) =>
    at < first || before.length > 200
      ? []
      : mutationsOf(before).map((after) => ({ suspect, line: suspect.start + at, before, after })),
  );
}

/**
 * Tries the usual slips on each line of the suspects, which takes less time than a small model needs to read them. Gives
 * one that passes every check. If several do, the model chooses.
 */
export async function fixByMutation(
  work: Work,
  suspects: readonly Suspect[],
  originals: Readonly<Record<string, string | undefined>>,
  score: () => Promise<Scored>,
): Promise<Candidate | undefined> {
  const { ctx, folder } = work;
  const textWith = ({ suspect, line, before, after }: Mutation): string =>
    (originals[suspect.path] ?? "")
      .split("\n")
      .map((text, at) => (at === line ? after + text.slice(before.length) : text))
      .join("\n");
  const passing: Mutation[] = [];
  // A table of values has many numbers, and one of them can be bent to fit any example.
  for (const mutation of suspects
    .filter(({ isValue }) => !isValue)
    .flatMap(mutationsIn)
    .slice(0, maxMutations)) {
    const { path } = mutation.suspect;
    await folder.files.rewrite(path, textWith(mutation));
    if ((await score()).score === 1) passing.push(mutation);
    await folder.files.rewrite(path, originals[path] ?? "");
    if (passing.length === maxPassing) break;
  }
  let [chosen] = passing;
  if (passing.length > 1) {
    const prompt = sections(
      briefOf(work),
      ...new Set(passing.map(({ suspect }) => suspect.text)),
      passing
        .map(({ before, after }, at) => `${at + 1}. Change \`${before.trim()}\` to \`${after.trim()}\``)
        .join("\n"),
      "Each of these changes makes the reported case work. Which one makes the code right for all other cases too?",
    );
    const schema = z.object({ number: z.literal(passing.map((_, at) => at + 1)) });
    chosen = passing[((await unlessUnusable(ctx.ask(prompt, { system, schema })))?.number ?? 0) - 1];
  }
  return chosen && { [chosen.suspect.path]: textWith(chosen) };
}
