import type { Message } from "../../agent/message.js";
import { isContainer, type StepKind } from "../../run/entries.js";
import { ancestorsOf, nameOf, outermostOf, parentOf, roleAt } from "../../run/paths.js";
import type { Place } from "../../run/reporting/events.js";
import { messageOf, TroupeError } from "../../util/errors.js";
import { comparable, excerpt, matchesSaved, shortDiff, similarity } from "./compare.js";
import type { EffectRequest, Playback } from "./playback.js";
import type { RecordedEvent, Recording } from "./recording.js";

interface TodaysResult {
  readonly reason: string;
  readonly history?: readonly Message[];
}

const nouns: Partial<Record<string, string>> = {
  call: "request to the model",
  answer: "question to a person",
  tool: "tool call",
  exec: "program",
  cell: "cell of Python",
  file: "use of a file",
  recall: "search of long-term memory",
} satisfies Partial<Record<StepKind, string>>;

const schemaHint = /\n\nAnswer with JSON alone.*/s;

function describeKind(kind: string): string {
  return nouns[kind] ?? "step";
}

function mismatch(place: Place, path: string, what: string, detail?: string, cause?: unknown): TroupeError {
  const { role, action, node, round } = place;
  const actor = role !== undefined && action !== undefined ? `${role} (${action})` : undefined;
  const who = node === undefined ? (actor ?? role) : [`Node ${node}`, actor].filter(Boolean).join(", ");
  const when = round === undefined ? path && `at ${nameOf(outermostOf(path))}` : `round ${round}`;
  const where = [who, when].filter(Boolean).join(", ") || "The run";
  const details = node === undefined ? { role, action } : { node };
  return new TroupeError("REPLAY_MISMATCH", [`${where}: ${what}`, detail].filter(Boolean).join("\n"), {
    ...details,
    cause,
  });
}

/** Finds the first difference. It goes by the saved run's order, so today's timing does not matter. */
export class DifferenceSearch {
  readonly #recording: Recording;
  readonly #playback: Playback;
  readonly #unexpected: EffectRequest[];

  constructor(recording: Recording, playback: Playback) {
    this.#recording = recording;
    this.#playback = playback;
    this.#unexpected = playback.unexpected.toSorted((a, b) => (a.path < b.path ? -1 : 1));
  }

  async findFirst({ reason, history }: TodaysResult): Promise<TroupeError | undefined> {
    const recording = this.#recording;
    const { changes, sequencer, requested, delegated, errors } = this.#playback;
    const runError = errors.get("");
    if (runError instanceof TroupeError && runError.code === "INVALID_SAVE") return runError;
    for (const event of recording.steps) {
      const change = changes.get(event);
      if (change)
        return mismatch(
          this.#findPlace(event),
          event.path,
          `${change.what}.`,
          await shortDiff(change.saved, change.today),
        );
      if (
        !sequencer.matched.has(event) &&
        !event.isOptional &&
        !ancestorsOf(event.path).some((path) => requested.has(path) && !delegated.has(path))
      )
        return this.#explainMissing(event);
    }
    const stoppedEarly = recording.stoppedEarly(recording.lastSession);
    const inHistory = history && (await this.#compareHistory(history, stoppedEarly));
    if (stoppedEarly && !inHistory) return undefined;
    const unfinished = recording.lastSession.ending === "done" && reason !== "done";
    return (
      this.#explainUnexpected(this.#unexpected[0]) ??
      this.#explainFailure("", {}) ??
      inHistory ??
      (unfinished ? mismatch({}, "", "the saved run was done, and today's still has work to do.") : undefined)
    );
  }

  /** Why a saved step did not happen again. */
  async #explainMissing(event: RecordedEvent): Promise<TroupeError> {
    const { path, kind } = event;
    const { errors, places } = this.#playback;
    const place = this.#findPlace(event);
    const inside = (step: string): EffectRequest[] =>
      this.#unexpected.filter((request) => request.path.startsWith(`${step}/`));
    const steps = [...(isContainer(kind) ? [path] : []), ...ancestorsOf(path)];
    const nearby = steps.map(inside).find((requests) => requests.length > 0) ?? [];
    const sameKind = nearby.filter((request) => request.kind === kind);
    if (sameKind.length > 0) return this.#explainChanged(event, sameKind);
    const thrown = steps.find((step) => errors.has(step));
    // A step that never began may have been delayed by any other.
    const hasBegun = places.has(outermostOf(path));
    const cause =
      this.#explainUnexpected(nearby[0]) ??
      (thrown === undefined ? undefined : this.#explainFailure(thrown, places.get(thrown) ?? place)) ??
      (hasBegun ? undefined : (this.#explainUnexpected(this.#unexpected[0]) ?? this.#explainFailure("", {})));
    if (cause) return cause;
    if (isContainer(kind))
      return mismatch(place, path, "the saved run has this step, and today's code never takes it.");
    const what = `the saved run has a ${describeKind(kind)} that today's code never makes.`;
    return mismatch(place, path, what, excerpt(this.#playback.findChange.savedInput(event), "-"));
  }

  async #explainChanged(event: RecordedEvent, requests: EffectRequest[]): Promise<TroupeError> {
    const saved = this.#playback.findChange.savedInput(event);
    const { place, path, kind, text, tools } = requests.reduce((best, request) =>
      similarity(saved, request.text) > similarity(saved, best.text) ? request : best,
    );
    const differs = `the ${describeKind(kind)} differs`;
    if (kind === "file" && text.startsWith(`${saved}\n`))
      return mismatch(place, path, `it writes something else to ${saved}.`, excerpt(text.slice(saved.length + 1), "+"));
    if (saved !== text && saved.replace(schemaHint, "") === text.replace(schemaHint, ""))
      return mismatch(place, path, "only the schema of the answer differs.", await shortDiff(saved, text));
    if (saved !== text) return mismatch(place, path, `${differs}.`, await shortDiff(saved, text));
    if (parentOf(path) !== parentOf(event.path))
      return mismatch(
        place,
        path,
        `the same ${describeKind(kind)} is made in another step.`,
        await shortDiff(parentOf(event.path), parentOf(path)),
      );
    const change = kind === "call" ? this.#playback.findChange.inTools(event, tools) : undefined;
    if (change) return mismatch(place, path, `${change.what}.`, await shortDiff(change.saved, change.today));
    const hasPrompt = kind === "call" || kind === "answer";
    const what = hasPrompt
      ? "the prompt is the same, and only the schema of the answer, or the way its tools are chosen, differs."
      : `${differs} in its input.`;
    return mismatch(place, path, what, excerpt(text, "+"));
  }

  #explainUnexpected(request: EffectRequest | undefined): Promise<TroupeError> | TroupeError | undefined {
    if (!request) return undefined;
    const { matched } = this.#playback.sequencer;
    const [unused] = this.#recording
      .effectsIn(parentOf(request.path))
      .filter((event) => event.kind === request.kind && !matched.has(event))
      .map((event) => ({ event, score: similarity(this.#playback.findChange.savedInput(event), request.text) }))
      .sort((a, b) => b.score - a.score);
    if (unused) return this.#explainChanged(unused.event, [request]);
    const what = `today's code makes a ${describeKind(request.kind)} that the saved run lacks.`;
    return mismatch(request.place, request.path, what, excerpt(request.text, "+"));
  }

  #explainFailure(path: string, place: Place): TroupeError | undefined {
    const { errors } = this.#playback;
    if (!errors.has(path)) return undefined;
    const error = errors.get(path);
    const what = `today's code fails where the saved run went on: ${this.#playback.services.asSaved(messageOf(error))}`;
    return mismatch(place, path, what, undefined, error);
  }

  async #compareHistory(history: readonly Message[], stoppedEarly: boolean): Promise<TroupeError | undefined> {
    const { history: saved, roundOf } = this.#recording.history.team;
    for (let at = 0; at < Math.max(saved.length, stoppedEarly ? 0 : history.length); at++) {
      const [before, after] = [saved[at], history[at]].map((message) => (message ? comparable(message) : "")) as [
        string,
        string,
      ];
      const today = this.#playback.services.asSaved(after);
      if (matchesSaved(before, today)) continue;
      const { sent_from, cause_by } = (history[at] ?? saved[at]) as Message;
      const place = { role: sent_from || undefined, action: cause_by, round: roundOf.get(saved[at] as Message) };
      return mismatch(place, "", `message ${at + 1} of the history differs.`, await shortDiff(before, today));
    }
    return undefined;
  }

  /** From today's step around it, or else from the names in its path. */
  #findPlace({ path, round }: RecordedEvent): Place {
    const known = [path, ...ancestorsOf(path)].map((step) => this.#playback.places.get(step)).find(Boolean);
    if (known) return known;
    const outermost = outermostOf(path);
    if (round === 0) return { node: nameOf(outermost).replace(/#\d+/g, "") };
    const result = this.#recording.resultAt(outermost);
    return { role: roleAt(outermost), action: result?.kind === "action" ? result.value.action : undefined, round };
  }
}
