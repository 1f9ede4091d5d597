import { sampleConfig } from "../../src/patterns/index.js";
import type { Variant } from "../checks/examples/variants.js";
import { readSettings, unlessUnusable } from "../job.js";
import { indentWidth, signatureLines, splitLines } from "../project/definitions.js";
import { lossOf } from "../project/loss.js";
import { wordsIn } from "../project/outline.js";
import { fenced } from "../project/source.js";
import { splice } from "../project/splice.js";
import { sections } from "../text.js";
import type { BugContext } from "./bug-context.js";
import { findCodeLines } from "./mutations.js";
import type { Change } from "./ranking.js";
import { extractReplyCode, optionsFor } from "./samples.js";
import type { Suspect } from "./suspects.js";
import { buildBrief, type Work } from "./work.js";

/** One short question about one function. */
export type Question =
  | { readonly kind: "rewrite" | "correct"; readonly suspect: Suspect; readonly round: number }
  | { readonly kind: "line"; readonly suspect: Suspect; readonly at: number };

/** Like those of the mutation rules. A new function may lack special cases that no test covers. */
const costs = { line: 3.1, lineOfFunction: 3.3, correct: 4, rewrite: 4.2 };
const maxContextChars = 600;
const maxLineTokens = 60;
const maxFunctionTokens = 350;
/** For each of `--max-fixes`, in characters read. That is about a minute of a 2B model on one thread. */
const charsPerFix = 5500;
/** Writing a character takes as long as reading this many. */
const costOfWriting = 3.5;

/** For the chat template, and the check of the answer. */
const costOfCall = 150;
const standardNames = {
  bisect: "bisect_left bisect_right",
  collections: "Counter defaultdict deque",
  functools: "reduce",
  heapq: "heapify heappop heappush",
  itertools: "chain combinations groupby permutations",
  math: "",
  operator: "",
  re: "",
  string: "",
};

/** Asks a small model for changes, within a budget. The budget counts characters, so that a resumed run asks the same. */
export class ModelChanges {
  #left: number;

  constructor(
    private readonly work: Work,
    private readonly bug: BugContext,
  ) {
    // Every prompt begins with the request, which the prompt cache holds.
    const request = Math.min(buildBrief(work).length, charsPerFix / 2);
    this.#left = charsPerFix * Math.max(1, readSettings(work.ctx).maxFixes) - request;
  }

  get isSpent(): boolean {
    return this.#left <= 0;
  }

  /** For a line, the change may be no change at all. */
  ask(question: Question): Promise<Change[]> {
    return question.kind === "line" ? this.#fillLine(question) : this.#writeFunction(question);
  }

  /** The model is not shown the line, since a small model would copy it. */
  async #fillLine({ suspect, at }: Question & { kind: "line" }): Promise<Change[]> {
    const lines = splitLines(suspect.text);
    const old = lines[at - suspect.start] ?? "";
    const indent = old.slice(0, indentWidth(old));
    const others = lines.toSpliced(at - suspect.start, 1).map((line) => line.trim());
    const reply = await this.#complete(
      this.#show(suspect, lines.with(at - suspect.start, `${indent}<MISSING LINE>`)),
      "Which one line of code belongs at <MISSING LINE>? Reply with only that line, in a fenced code block.",
      maxLineTokens,
    );
    const line = codeLinesOf(reply).find((each) => !others.includes(each));
    const place = { suspect, path: suspect.path, start: at, end: at + 1 };
    return line ? [{ ...place, lines: [indent + line], cost: costs.line, isByModel: true, vote: "line" }] : [];
  }

  /** For a rewrite, the model is shown the signature and the documentation alone. */
  async #writeFunction({ kind, suspect, round }: Question & { round: number }): Promise<Change[]> {
    const { name, path, text } = suspect;
    const isPython = path.endsWith(".py");
    const lines = splitLines(text);
    const head = lines.slice(0, signatureLines(lines).docstring);
    const hole = `${" ".repeat(indentWidth(lines[1] ?? ""))}<MISSING BODY>`;
    const stub = [...head, hole, ...(isPython ? [] : lines.slice(-1))];
    const task =
      kind === "rewrite" ? `Write the function ${name}.` : `One line of ${name} is wrong or missing. Fix it.`;
    // Samples of one prompt are very similar.
    const lead =
      round % 2 === 0 ? "Reply with only that function," : "First say in one sentence how it must work. Then give it,";
    const reply = await this.#complete(
      this.#show(suspect, kind === "rewrite" ? stub : lines),
      `${task} ${lead} with no docstring or comments, in one fenced code block.`,
      Math.min(maxFunctionTokens, 150 + Math.ceil((text.length - head.join().length) / 2)),
      round,
    );
    const before = this.bug.files[path] ?? "";
    const after =
      splice(before, [...(isPython ? importsFor(reply, before) : []), reply].join("\n"), [suspect]) ?? before;
    const isUsable = after !== before && !lossOf(before, after, this.work.project.request, true)?.isElided;
    const vote = kind === "rewrite" ? ("function" as const) : undefined;
    const whole = { ...variantBetween(path, before, after), suspect, cost: costs[kind], vote };
    const changes = [...singleLines(suspect, reply), ...(isUsable ? [whole] : [])];
    return changes.map((change) => ({ ...change, isByModel: true }));
  }

  /** A short file is shown whole. Otherwise `lines` get the comment above them, and the values and signatures that they use. */
  #show(suspect: Suspect, lines: readonly string[]): string {
    const { path, start, end, text } = suspect;
    const file = splitLines(this.bug.files[path] ?? "");
    if (file.join().length - text.length <= maxContextChars)
      return fenced(path, file.toSpliced(start, end - start, ...lines).join("\n"));
    const firstOfComment = file.slice(0, start).findLastIndex((line) => !/^\s*(#|\/\/|\/?\*|@)/.test(line)) + 1;
    const used = this.bug.suspects
      .filter((each) => each !== suspect && new RegExp(`\\b${each.name.replaceAll("$", "\\$")}\\b`).test(text))
      .map((each) => (each.isValue ? each.text : `${splitLines(each.text)[0]} ...`));
    const context = used.filter((_, at) => used.slice(0, at + 1).join().length <= maxContextChars);
    return fenced(path, sections(...context, [...file.slice(firstOfComment, start), ...lines].join("\n")));
  }

  async #complete(code: string, task: string, max_token: number, round = 0): Promise<string> {
    const llm = { ...(round > 0 && sampleConfig(round).llm), max_token };
    const options = { ...optionsFor(this.work, { index: round, config: { llm }, result: undefined }), partial: true };
    const reply = (await unlessUnusable(this.work.ctx.ask(sections(buildBrief(this.work), code, task), options))) ?? "";
    this.#left -= costOfCall + code.length + task.length + costOfWriting * reply.length;
    return extractReplyCode(reply);
  }
}

/** The imports of Python's standard library that a reply needs. A model that writes only a function often omits them. */
function importsFor(reply: string, file: string): string[] {
  const known = new Set(wordsIn(file));
  const isNew = (name: string): boolean => !known.has(name) && new RegExp(`(?<![\\w.])${name}[.(]`).test(reply);
  return Object.entries(standardNames).flatMap(([module, names]) => [
    ...(isNew(module) ? [`import ${module}`] : []),
    ...wordsIn(names).flatMap((name) => (isNew(name) ? `from ${module} import ${name}` : [])),
  ]);
}

function codeLinesOf(reply: string): string[] {
  return splitLines(reply)
    .map((line) => line.replace(/ {2}(#|\/\/) .*/, "").trim())
    .filter((line) => /\w/.test(line) && !/^(#|\/\/|pass$)/.test(line));
}

/** Each new line of a reply, in place of and before each old line. A small model that corrects one line also changes others. */
function singleLines(suspect: Suspect, reply: string): Change[] {
  const old = findCodeLines(suspect);
  const added = codeLinesOf(reply).filter((each) => !old.some(({ line }) => line.trim() === each));
  return old.slice(1).flatMap(({ at, line }) =>
    [...new Set(added)].flatMap((text) =>
      [at + 1, at].map((end) => ({
        suspect,
        path: suspect.path,
        start: at,
        end,
        lines: [line.slice(0, indentWidth(line)) + text],
        cost: costs.lineOfFunction + (end === at ? 0.3 : 0),
      })),
    ),
  );
}

function variantBetween(path: string, before: string, after: string): Variant {
  const [old, now] = [splitLines(before), splitLines(after)];
  const most = Math.min(old.length, now.length);
  let [start, kept] = [0, 0];
  while (start < most && old[start] === now[start]) start++;
  while (start + kept < most && old.at(-1 - kept) === now.at(-1 - kept)) kept++;
  return { path, start, end: old.length - kept, lines: now.slice(start, now.length - kept) };
}
