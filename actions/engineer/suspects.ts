import { type Definition, definitionsIn, signatureLines, splitLines } from "../project/definitions.js";
import type { ProjectFolder } from "../project/folder.js";
import { unlessRefused } from "../project/git.js";
import { wordsIn } from "../project/outline.js";
import { fileLanguage, isTest } from "../project/source.js";

/** A definition that a failure may come from. */
export interface Suspect extends Definition {
  readonly path: string;
}

const maxDepth = 8;
const maxNames = 100;
/** A name with more definitions than this is too ambiguous to follow. */
const maxDefinitionsPerName = 3;
const maxFilesForName = 30;
const constructors = ["__init__", "__post_init__", "constructor"];

/** The definitions that some code uses, then those that they use, and so on, as many as fit in `room` characters. */
export async function suspectsFor(folder: ProjectFolder, code: string, room: number): Promise<Suspect[]> {
  const files = new Map<string, Suspect[]>();
  const found = new Set<Suspect>();
  let left = room;
  let users: { path?: string; text: string }[] = [{ text: code }];
  for (let depth = 0; depth < maxDepth && users.length > 0; depth++) {
    const names = [...new Set(users.flatMap(({ text }) => namesUsedIn(text)))].slice(0, maxNames);
    for (const path of await filesDefining(folder, names)) {
      if (!files.has(path))
        files.set(
          path,
          definitionsIn((await folder.read(path)) ?? "").map((each) => ({ ...each, path })),
        );
    }
    const known = [...files.values()].flat();
    const next: Suspect[] = [];
    for (const user of users) {
      for (const word of namesUsedIn(user.text)) {
        const all = known.filter(({ name, owner }) => name === word || (owner === word && constructors.includes(name)));
        const near = all.filter(({ path }) => path === user.path);
        const homes = near.length > 0 ? near : all;
        for (const each of homes.length > maxDefinitionsPerName ? [] : homes) {
          if (found.has(each) || each.text.length > left) continue;
          left -= each.text.length;
          found.add(each);
          next.push(each);
        }
      }
    }
    users = next.map((each) => ({ path: each.path, text: definitionBody(each) }));
  }
  return [...found];
}

/**
 * The most suspicious first: the one that raised the error, then those that share rare words with the report.
 * `report` begins with what the example does today.
 */
export function bySuspicion(suspects: readonly Suspect[], report: string): Suspect[] {
  const told = stemsIn(report);
  const stems = suspects.map(({ path, text }) => stemsIn(`${path} ${text}`));
  const rarity = (stem: string): number => 1 / stems.filter((own) => own.has(stem)).length;
  const [, file, line = 0] = /\(([^()]+), line (\d+)\)/.exec(report) ?? [];
  const scored = suspects.map((suspect, at) => {
    const { path, start, end, text } = suspect;
    const ofWords = [...(stems[at] ?? [])].reduce((sum, stem) => sum + (told.has(stem) ? rarity(stem) : 0), 0);
    const hasError = path === file && start < Number(line) && Number(line) <= end;
    return { suspect, score: Number(hasError) + ofWords / Math.sqrt(text.length) };
  });
  return scored.sort((a, b) => b.score - a.score).map(({ suspect }) => suspect);
}

/** The beginnings of the words in prose or code, so that "parsing" matches `parseLine`. */
function stemsIn(text: string): Set<string> {
  return new Set(text.match(/[A-Za-z][a-z]{3,}/g)?.map((word) => word.slice(0, 4).toLowerCase()));
}

function definitionBody({ text }: Definition): string {
  const lines = splitLines(text);
  const { signature, docstring } = signatureLines(lines);
  return [...lines.slice(0, signature), ...lines.slice(docstring)].join("\n");
}

function namesUsedIn(code: string): string[] {
  const withoutText = code.replace(/(?<!f)("[^"\n]*"|'[^'\n]*')|(^|\s)(#|\/\/) .*/gm, " ");
  return [...new Set(wordsIn(withoutText))].filter((word) => /^[A-Za-z_]\w+$/.test(word));
}

/** A search by git narrows down the files to read, however large the project is. */
function filesDefining(folder: ProjectFolder, names: readonly string[]): Promise<string[]> {
  return folder.ctx.step("find definitions", async () => {
    if (names.length === 0) return [];
    const any = `(${names.join("|")})`;
    const patterns = [
      `(def|class|function|const|let|var|fn|func)[ *]+${any}([^A-Za-z0-9_]|$)`,
      `^${any} *[:=]`,
      `^[ \t]+[a-z ]*${any}\\(.*\\{`,
    ];
    const search = ["grep", "--untracked", "-z", "-l", "-I", "-E", ...patterns.flatMap((each) => ["-e", each])];
    const paths = (await unlessRefused(folder.listed(...search))) ?? [];
    const isSource = (path: string): boolean =>
      fileLanguage(path) !== undefined && !isTest(path) && !/(^|\/)(\.|node_modules\/|vendor\/|dist\/)/.test(path);
    return paths.filter(isSource).slice(0, maxFilesForName);
  });
}
