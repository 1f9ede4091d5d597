import type { AgentRequest } from "../agent/request-key.js";
import type { RunHistory } from "../history/run-history.js";
import { isTeam } from "../history/saved.js";
import type { SavedQuestion } from "../human/pending-questions.js";
import { withHashes } from "../llm/chat.js";
import { nameOf, outermostOf, parentOf, roleAt } from "../run/paths.js";
import { readableName } from "../testing/replay/changes.js";
import { promptText, shortDiff, similarity } from "../testing/replay/compare.js";
import type { NewStep, NewWork, SavedWork } from "./new-work.js";

/** Why a run would not simply carry on. */
export interface Problem {
  readonly verdict: "ask again" | "refuse" | "unknown";
  readonly reason: string;
  readonly remedy?: string;
}

const keepCode = "Keep that code as it was until the run has finished, or accept the repeat.";

/** Explains the saved work that a dry resume did not come to. */
export class ProblemSearch {
  readonly #work: NewWork;
  readonly #questions: ReadonlyMap<string, SavedQuestion>;
  readonly #history: RunHistory;
  readonly #asSaved: (text: string) => string;

  constructor(work: NewWork, open: readonly SavedQuestion[], history: RunHistory, asSaved: (text: string) => string) {
    this.#work = work;
    this.#questions = new Map(open.map((question) => [question.path, question]));
    this.#history = history;
    this.#asSaved = asSaved;
  }

  /** At most one for each action of a team. */
  async find(): Promise<Problem[]> {
    const { unused, held, busy } = this.#work;
    if (held.some(({ kind }) => kind === "run")) {
      const reason = "The code starts a separate run, which a check does not do. A resume starts that run again.";
      return [{ verdict: "unknown", reason, remedy: "Use ctx.run(), whose steps are saved with this run." }];
    }
    // Any node of a graph may depend on any other.
    const partOf = (path: string): string => (isTeam(this.#history.saved) ? outermostOf(path) : "");
    const problems: Problem[] = [];
    const repeats = held.filter((step) => this.#asksAgain(step));
    for (const part of new Set([...unused, ...repeats].map(({ path }) => partOf(path)))) {
      const isInPart = ({ path }: { path: string }): boolean => partOf(path) === part;
      const isBusy = busy.some((path) => isInPart({ path }));
      const problem =
        (await this.#explain(unused.filter(isInPart), held.filter(isInPart), isBusy)) ??
        repeatOf(repeats.find(isInPart));
      const who = held.find(isInPart)?.place.role ?? roleAt(part);
      if (problem) problems.push({ ...problem, reason: `${part === "" ? "The graph" : who} ${problem.reason}` });
    }
    return problems;
  }

  /** Whether it follows a saved answer that today's code reads and does not accept. */
  #asksAgain(step: NewStep): boolean {
    if (!isRequest(step) || this.#questions.has(step.path)) return false;
    if ((step.input as AgentRequest).identity.rejected !== undefined) return true;
    // An approval is a question directly inside the step of its call.
    const isBeside = (path = ""): boolean => parentOf(path) === parentOf(step.path);
    const isApproval = step.kind === "answer" && nameOf(parentOf(step.path)).includes(` ${step.place.tool} `);
    return isApproval && this.#history.entries.some(({ kind, path }) => kind === "answer" && isBeside(path));
  }

  async #explain(all: readonly SavedWork[], held: readonly NewStep[], isBusy: boolean): Promise<Problem | undefined> {
    const isInside = (saved: SavedWork, step: NewStep): boolean => saved.path.startsWith(`${step.path}/`);
    // What a model call has inside it is used when that call is made.
    const unused = all.filter((saved) => !held.some((step) => step.kind === "call" && isInside(saved, step)));
    const fresh = held.filter(({ path }) => !this.#questions.has(path));
    const asked = unused.find(({ kind }) => kind === "question" || kind === "answer");
    // It waits for the same people as before, so it has no more need of the rest.
    if (unused.length === 0 || (!asked && held.length > 0 && fresh.length === 0)) return undefined;

    const unapproved = fresh.find((step) => step.isApproved && asked && step.path.startsWith(parentOf(asked.path)));
    if (unapproved && asked?.kind === "question") {
      const reason = `no longer asks for the approval that is open, so a resume calls ${unapproved.place.tool} without it.`;
      return { verdict: "ask again", reason, remedy: "Have it answered before the deploy, or keep the approval." };
    }
    const [lost] = unused.filter((saved) => !fresh.some((step) => isInside(saved, step)));
    const instead = lost && (fresh.find(({ kind }) => kind === stepKindOf(lost)) ?? fresh.find(isRequest));
    if (lost && instead) {
      const what = `does not come to ${this.#describe(lost)}${andMore(unused)}, and ${verbOf(instead)} instead.`;
      const others = fresh.filter(({ kind }) => kind === instead.kind);
      const difference = instead.kind === stepKindOf(lost) && (await this.#difference(lost, others));
      const reason = [what, difference].filter(Boolean).join("\n");
      return { verdict: "ask again", reason, remedy: keepCode };
    }
    const first = lost ?? (unused[0] as SavedWork);
    const blocking = fresh.find((step) => isInside(first, step)) ?? fresh[0];
    const what = `${this.#describe(first)}${andMore(unused)}`;
    if (!blocking && !isBusy) return { verdict: "ask again", reason: `no longer uses ${what}.`, remedy: keepCode };
    const why = blocking ? `${verbOf(blocking)}, which a check does not do` : "is busy for too long outside any step";
    return { verdict: "unknown", reason: `${why}. Only that would show whether it comes to ${what}.` };
  }

  #describe({ kind, path }: SavedWork): string {
    if (kind === "question") return `the open question ${this.#questions.get(path)?.id}`;
    if (kind === "call") return "a saved answer of the model";
    if (kind === "answer") return "a person's saved answer";
    return `the saved result of "${readableName(path, kind)}"`;
  }

  /** How the most similar of today's requests differs from the saved one, if that is known. */
  async #difference({ path, result }: SavedWork, steps: readonly NewStep[]): Promise<string | undefined> {
    const entry = result && this.#history.entries.find(({ n }) => n === result.n);
    const request = entry && this.#history.prompts.request(entry);
    const saved = this.#questions.get(path)?.prompt ?? (request && promptText(request.parts));
    const requests = steps.filter(isRequest).map(({ input }) => {
      const { parts, identity } = input as AgentRequest;
      return {
        identity,
        today: this.#asSaved(result ? promptText(parts.map(withHashes)) : (parts.at(-1)?.content ?? "")),
      };
    });
    const [closest] = requests.sort((a, b) => similarity(saved ?? "", b.today) - similarity(saved ?? "", a.today));
    if (!closest) return undefined;
    const { identity, today } = closest;
    if (saved !== undefined && saved !== today) return shortDiff(saved, today);
    const { insteadOf, model = identity.model } = Object(result?.value);
    if ((insteadOf ?? model) !== identity.model)
      return `The model was ${insteadOf ?? model}, and is now ${identity.model}.`;
    return saved && "The text is the same. The schema, the tools or the messages before it differ.";
  }
}

function repeatOf(step: NewStep | undefined): Problem | undefined {
  const reason = step && `does not accept a saved answer, and ${verbOf(step)} again.`;
  return reason ? { verdict: "ask again", reason, remedy: keepCode } : undefined;
}

function isRequest({ kind }: NewStep): boolean {
  return kind === "call" || kind === "answer";
}

function stepKindOf({ kind }: SavedWork): string {
  return kind === "question" ? "answer" : kind;
}

function verbOf({ kind, path, place }: NewStep): string {
  if (kind === "call") return "calls the model";
  if (kind === "answer") return "asks a person";
  return kind === "tool" ? `calls the tool ${place.tool}` : `runs "${readableName(path, kind)}"`;
}

function andMore({ length }: readonly SavedWork[]): string {
  return length > 1 ? ` (and ${length - 1} more)` : "";
}
