import type { Language } from "./example.js";
import { maskStrings, namesIn } from "./syntax.js";

const maxStatements = 40;
export const importStart = /^(?:import |from \S+ import |(?:const|let|var) .{1,200}= require\()/;
const binding =
  /^(?:(?:const|let|var) )?([\w$, ()[\]{}]{1,200}?)(?::[^=\n]{1,60})?=(?![=>])|^(?:async )?(?:def|class|function) ([\w$]+)/;

/** The names that a statement assigns. */
export function assignedNames(statement: string): string[] {
  if (importStart.test(statement)) return namesIn(statement.replace(/^from \S+/, ""));
  const [, targets = "", defined] = binding.exec(maskStrings(statement)) ?? [];
  return defined ? [defined] : /[\w$][([]/.test(targets) ? [] : namesIn(targets);
}

const keyword =
  /^(?:for|while|if|with|try|del|def|class|function|async|raise|throw|return|export)\b|^[\w.[\]"']+ ?[-+*/]?=(?![=>])/;

export function isStatement(code: string): boolean {
  return importStart.test(code) || keyword.test(code) || assignedNames(code).length > 0;
}

interface Statement {
  readonly code: string;
  readonly names: readonly string[];
  readonly bound: readonly string[];
}

/** The statements that a request has shown so far, which a later example may build on. */
export class Session {
  readonly #language: Language;
  #statements: Statement[] = [];
  #isInBlock = false;
  #isFull = false;

  constructor(language: Language) {
    this.#language = language;
  }

  add(code: string): void {
    const bound = assignedNames(code);
    this.#isInBlock = true;
    // A second script may declare the same name again, which JavaScript refuses.
    if (this.#language === "javascript" && /^(?:const|let|import|class) /.test(code))
      this.#statements = this.#statements.filter(
        ({ names }) => !names.some((name) => bound.includes(name) && !isKeyword(name)),
      );
    if (this.#statements.length < maxStatements) this.#statements.push({ code, names: namesIn(code), bound });
    else this.#isFull = true;
  }

  /** For a variable that was changed by a statement that is not kept. */
  forget(name: string): void {
    this.#statements = this.#statements.filter(({ code, bound }) => importStart.test(code) || !bound.includes(name));
  }

  /** Whether these variables have values. Once a statement has been dropped, no variable is trusted. */
  defines(names: readonly string[]): boolean {
    return names.every((name) => !this.#isFull && this.#statements.some(({ bound }) => bound.includes(name)));
  }

  /** Whether the code reads a variable, and so may change it. */
  isUsedBy(code: string): boolean {
    const names = namesIn(code);
    return this.#statements.some(
      (one) => !importStart.test(one.code) && one.bound.some((name) => names.includes(name)),
    );
  }

  /** Whether a statement is there only for its effect on the project, as `register("a")` is. */
  #standsAlone({ code, bound }: Statement): boolean {
    return bound.length === 0 && !this.isUsedBy(code);
  }

  /** Variables and imports stay in scope after their block. A bare call may have been only an illustration. */
  endBlock(): void {
    if (this.#isInBlock) this.#statements = this.#statements.filter((one) => !this.#standsAlone(one));
    this.#isInBlock = false;
  }

  setupFor(code: string): string[] {
    const names = namesIn(code);
    const hasState = this.isUsedBy(code);
    return this.#statements
      .filter((one) =>
        importStart.test(one.code)
          ? hasState || one.code.endsWith("*") || one.bound.some((name) => names.includes(name) && !isKeyword(name))
          : hasState || this.#standsAlone(one),
      )
      .map((one) => one.code);
  }
}

function isKeyword(name: string): boolean {
  return /^(?:const|let|var|import|from|as|require)$/.test(name);
}
