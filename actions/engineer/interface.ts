import { callsSomething } from "../checks/examples/asserts.js";
import { type Example, type Language, languageNamed } from "../checks/examples/example.js";
import { namesIn } from "../checks/examples/syntax.js";
import { definitionsIn, signatureLines, splitLines } from "../project/definitions.js";
import { searchFiles } from "../project/relevant.js";
import { fileLanguage, isTest } from "../project/source.js";
import { cut, sections } from "../text.js";
import { casesIn } from "./cases.js";
import { holesFor } from "./guesses.js";
import type { Work } from "./work.js";
import type { Template } from "./written.js";

const maxFiles = 20;
const maxCases = 3;
const maxTemplates = 4;
const maxCalledDirectly = 20;
/** In characters, for the functions and again for the tests. A small model on a CPU reads about 45 a second. */
const maxShown = 320;
const lastMember = /\.\w+(\([^()]*\))?$/;
const commonWords = /^(the|and|for|but|not|with|that|this|are|was|from|has|its|all|one|should|when|than|there)$/;

/** The start of each word, so that "sorting" finds `merge_sort` and `sortedBy`. */
function stemsIn(text: string): Set<string> {
  const words = text.match(/[A-Z]?[a-z]{2,}|[A-Z]{2,}/g)?.map((word) => word.toLowerCase()) ?? [];
  const stems = words
    .filter((word) => !commonWords.test(word))
    .map((word) => word.replace(/(?<=...)(e?s|ed|ing)$/, ""));
  return new Set(stems.filter(({ length }) => length > 2).map((stem) => stem.slice(0, 4)));
}

function hasStem(name: string, stem: string): boolean {
  return stemsIn(name).has(stem) || (stem.length > 3 && name.toLowerCase().includes(stem));
}

/** Sorts by the rare words that each item shares with the request. Words in its name count most. */
function rankByRelevance<Each extends { name: string; about: string }>(all: readonly Each[], request: string): Each[] {
  const stems = new Map(all.map((each) => [each, stemsIn(each.about)]));
  const rarity = (stem: string): number => 1 / [...stems.values()].filter((some) => some.has(stem)).length;
  const asked = new Map([...stemsIn(request)].map((stem) => [stem, Math.min(1, rarity(stem))]));
  const words = request.split(/[^\w$]+/);
  const weights = new Map(
    all.map((each) => {
      let weight = words.includes(each.name) ? (/_|.[A-Z]/.test(each.name) ? 10 : 1) : 0;
      for (const stem of stems.get(each) ?? []) weight += asked.get(stem) ?? 0;
      for (const [stem, rarity] of asked) weight += hasStem(each.name, stem) ? 2 * rarity : 0;
      return [each, weight];
    }),
  );
  return all.toSorted((a, b) => (weights.get(b) ?? 0) - (weights.get(a) ?? 0));
}

function takeWhileFits<Each extends { text: string }>(all: readonly Each[], room: number): Each[] {
  let left = room;
  return all.filter(({ text }) => {
    left -= text.length;
    return left >= 0;
  });
}

/** The part of a project that is most relevant to a report. Lists are sorted best first. */
export interface Interface {
  /** For a prompt: the functions, and how the tests call them. */
  readonly text: string;
  readonly names: readonly string[];
  readonly methods: readonly string[];
  readonly templates: readonly Template[];
  /** The cases of its tests. */
  readonly tested: readonly Template[];
  /** The one-word strings of the code. */
  readonly strings: readonly string[];
}

/** Whether the report contains a word from the name of the function that the code calls. */
export function isNamedIn(report: string, code: string): boolean {
  return [...stemsIn(report)].some((stem) => hasStem(code.split("(")[0] ?? "", stem));
}

export async function interfaceFor(work: Work, language: Language): Promise<Interface> {
  const { ctx, folder, project, isSmall } = work;
  const room = isSmall ? maxShown : work.room / 12;
  const paths = (await searchFiles(ctx, folder, project.request)).filter(
    (path) => languageNamed(fileLanguage(path)) === language,
  );
  const heads: { name: string; owner?: string; text: string; about: string }[] = [];
  const tested: Example[] = [];
  const strings = new Set<string>();
  for (const path of paths.slice(0, maxFiles)) {
    const code = (await folder.read(path)) ?? "";
    for (const [word] of code.matchAll(/(?<=["'])[A-Za-z]{2,20}(?=["'](?![:\]]))/g)) strings.add(word);
    if (isTest(path)) tested.push(...casesIn(code, language));
    else heads.push(...publicSignatures(code).map((head) => ({ ...head, about: `${path} ${head.text}` })));
  }
  const cases = tested.flatMap(({ text: whole, setup = [], code, expected = "" }) => {
    // A computed expected value does not show the model what a result looks like.
    const text = callsSomething(expected, language) ? [...setup, code].join("\n") : whole;
    const used = namesIn(text.replaceAll(".", " ")).flatMap((name) => heads.filter((head) => head.name === name));
    const name = used.find((head) => code.includes(head.name))?.name;
    const about = [text, ...used.map((head) => head.about)].join(" ");
    return name ? { name, text, about, used, setup, code } : [];
  });
  const best = rankByRelevance(cases, project.request);
  const isFirstOfName = (each: (typeof best)[number]): boolean => best.find(({ name }) => name === each.name) === each;
  const isShort = ({ text }: { text: string }): boolean => text.length < room * 0.7;
  const shownCases = takeWhileFits(
    [...new Set([...best.slice(0, 2), ...best.filter(isFirstOfName)])].filter(isShort).slice(0, maxCases),
    room,
  );
  const functions = rankByRelevance(heads, project.request);
  const order = [...new Set([...functions.slice(0, 2), ...(shownCases[0]?.used ?? []), ...functions])];
  const shown = takeWhileFits(order, room);
  const text = sections(
    shown.length > 0 && `A project has these functions:\n${shown.map(({ text }) => text).join("\n")}`,
    // A small model copies most from what it has read last.
    shownCases.length > 0 &&
      `Its tests have these cases:\n${shownCases
        .map(({ text }) => text)
        .reverse()
        .join("\n")}`,
  );
  const direct = functions.slice(0, maxCalledDirectly).flatMap(({ name, owner, text }): Template[] => {
    const holes = holesFor(text.slice(2));
    if (holes === undefined) return [];
    if (!owner) return holes ? [{ code: `${name}(${holes})` }] : [];
    // A method is called in place of the last one of a test.
    const test = best.find((each) => each.text.includes(`${owner}(`) && lastMember.test(each.code));
    return test ? [{ setup: test.setup, code: test.code.replace(lastMember, () => `.${name}(${holes})`) }] : [];
  });
  return {
    text,
    methods: heads.flatMap(({ name, owner }) =>
      owner && !heads.some((one) => one.name === name && !one.owner) ? name : [],
    ),
    names: [...new Set([...best.slice(0, 2), ...functions].map(({ name }) => name))],
    templates: [...best.slice(0, maxTemplates), ...direct],
    tested: best,
    strings: [...strings],
  };
}

/** Each public function's signature, with the first line of its documentation. */
function publicSignatures(code: string): { name: string; owner?: string; text: string }[] {
  const all = splitLines(code);
  return definitionsIn(code).flatMap(({ name, owner, isValue, start, text }) => {
    if ((isValue && !text.includes("=>")) || /^_(?!_init)/.test(name) || name === "main") return [];
    const lines = splitLines(text);
    const { signature, docstring } = signatureLines(lines);
    const above = all.slice(all.slice(0, start).findLastIndex((line) => !/^\s*(\/[/*]|\*|#)/.test(line)) + 1, start);
    const about = [...lines.slice(signature, docstring), ...above]
      .map((line) => line.replace(/"""|'''|^\s*(\/\*+|\/\/|\*(?!\/)|#)|\*\//g, "").trim())
      .find(Boolean);
    const head = lines
      .slice(0, signature)
      .map((line) => line.trim())
      .join(" ")
      .replace(/^(export |default |async |def |function |const )+|\s*[:{]$|\bself(, )?| = (async )?(?=\()| =>.*/g, "");
    const call = owner ? `${owner}.${head}`.replace(/\.(__init__|constructor)/, "") : head;
    return { name, owner, text: `- ${cut(call, 0, 120)}${about ? `: ${cut(about, 0, 80)}` : ""}` };
  });
}
