import type { Message } from "../../agent/message.js";
import { isContainer } from "../../run/entries.js";
import { ancestorsOf, nameOf, outermostOf, parentOf, roleAt } from "../../run/paths.js";
import type { Place } from "../../run/reporting/events.js";
import { messageOf, TroupeError } from "../../util/errors.js";
import { comparable, excerpt, fits, likeness, shortDiff } from "./compare.js";
import type { Asked, Playback } from "./playback.js";
import type { RecordedStep, Recording, Session } from "./recording.js";

/** What today's run came to. */
export interface Outcome {
  readonly reason: string;
  readonly history?: readonly Message[];
}

const nouns: Record<string, string> = {
  call: "request to the model",
  answer: "question to a person",
  tool: "tool call",
  exec: "program",
  cell: "cell of Python",
  file: "use of a file",
  recall: "search of long-term memory",
};

const schemaHint = /\n\nAnswer with JSON alone.*/s;

function nounOf(kind: string): string {
  return nouns[kind] ?? "step";
}

function mismatch(place: Place, path: string, what: string, shown?: string, cause?: unknown): TroupeError {
  const { role, action, node, round } = place;
  const actor = role !== undefined && action !== undefined ? `${role} (${action})` : undefined;
  const who = node === undefined ? (actor ?? role) : [`Node ${node}`, actor].filter(Boolean).join(", ");
  const when = round === undefined ? path && `at ${nameOf(outermostOf(path))}` : `round ${round}`;
  const where = [who, when].filter(Boolean).join(", ") || "The run";
  const details = node === undefined ? { role, action } : { node };
  return new TroupeError("REPLAY_MISMATCH", [`${where}: ${what}`, shown].filter(Boolean).join("\n"), {
    ...details,
    cause,
  });
}

/** Finds the first difference. That is first in the saved run's order, so timing plays no part. */
export class Verdict {
  readonly #tape: Recording;
  readonly #playback: Playback;
  readonly #strays: Asked[];

  constructor(tape: Recording, playback: Playback) {
    this.#tape = tape;
    this.#playback = playback;
    this.#strays = playback.strays.toSorted((a, b) => (a.path < b.path ? -1 : 1));
  }

  async on({ reason, history }: Outcome): Promise<TroupeError | undefined> {
    const tape = this.#tape;
    const { changes, conductor, requested, errors } = this.#playback;
    const fault = errors.get("");
    if (fault instanceof TroupeError && fault.code === "INVALID_SAVE") return fault;
    for (const cue of tape.steps) {
      const change = changes.get(cue);
      if (change)
        return mismatch(this.#placeOf(cue), cue.path, `${change.what}.`, await shortDiff(change.saved, change.today));
      if (!conductor.met.has(cue) && !cue.isExcused && !ancestorsOf(cue.path).some((path) => requested.has(path)))
        return this.#whyNot(cue);
    }
    const mayGoOn = tape.isCutShort(tape.sessions.at(-1) as Session);
    const other = history && (await this.#ofHistory(history, mayGoOn));
    if (mayGoOn && !other) return undefined;
    const unfinished = tape.ending === "done" && reason !== "done";
    return (
      this.#extra(this.#strays[0]) ??
      this.#failure("", {}) ??
      other ??
      (unfinished ? mismatch({}, "", "the saved run was done, and today's still has work to do.") : undefined)
    );
  }

  /** Why a saved step did not happen again. */
  async #whyNot(cue: RecordedStep): Promise<TroupeError> {
    const { path, kind } = cue;
    const { errors, places } = this.#playback;
    const place = this.#placeOf(cue);
    const inside = (step: string): Asked[] => this.#strays.filter((stray) => stray.path.startsWith(`${step}/`));
    const steps = [...(isContainer(kind) ? [path] : []), ...ancestorsOf(path)];
    const near = steps.map(inside).find((strays) => strays.length > 0) ?? [];
    const alike = near.filter((stray) => stray.kind === kind);
    if (alike.length > 0) return this.#changed(cue, alike);
    const thrown = steps.find((step) => errors.has(step));
    // A step that never began may have been held up by any other.
    const hasBegun = places.has(outermostOf(path));
    const cause =
      this.#extra(near[0]) ??
      (thrown === undefined ? undefined : this.#failure(thrown, places.get(thrown) ?? place)) ??
      (hasBegun ? undefined : (this.#extra(this.#strays[0]) ?? this.#failure("", {})));
    if (cause) return cause;
    if (isContainer(kind))
      return mismatch(place, path, "the saved run has this step, and today's code never takes it.");
    const what = `the saved run has a ${nounOf(kind)} that today's code never makes.`;
    return mismatch(place, path, what, excerpt(this.#playback.textOf(cue), "-"));
  }

  async #changed(cue: RecordedStep, strays: Asked[]): Promise<TroupeError> {
    const saved = this.#playback.textOf(cue);
    const { place, path, kind, text, tools } = strays.reduce((best, stray) =>
      likeness(saved, stray.text) > likeness(saved, best.text) ? stray : best,
    );
    const differs = `the ${nounOf(kind)} differs`;
    if (kind === "file" && text.startsWith(`${saved}\n`))
      return mismatch(place, path, `it writes something else to ${saved}.`, excerpt(text.slice(saved.length + 1), "+"));
    if (saved !== text && saved.replace(schemaHint, "") === text.replace(schemaHint, ""))
      return mismatch(place, path, "only the schema of the answer differs.", await shortDiff(saved, text));
    if (saved !== text) return mismatch(place, path, `${differs}.`, await shortDiff(saved, text));
    if (parentOf(path) !== parentOf(cue.path))
      return mismatch(
        place,
        path,
        `the same ${nounOf(kind)} is made in another step.`,
        await shortDiff(parentOf(cue.path), parentOf(path)),
      );
    const change = kind === "call" ? this.#playback.changeOfTools(cue, tools) : undefined;
    if (change) return mismatch(place, path, `${change.what}.`, await shortDiff(change.saved, change.today));
    const isAsked = kind === "call" || kind === "answer";
    const what = isAsked
      ? "the prompt is the same, and only the schema of the answer, or the way its tools are chosen, differs."
      : `${differs} in its input.`;
    return mismatch(place, path, what, excerpt(text, "+"));
  }

  #extra(stray: Asked | undefined): Promise<TroupeError> | TroupeError | undefined {
    if (!stray) return undefined;
    const { met } = this.#playback.conductor;
    const [unused] = this.#tape.steps
      .filter((cue) => cue.kind === stray.kind && parentOf(cue.path) === parentOf(stray.path) && !met.has(cue))
      .map((cue) => ({ cue, score: likeness(this.#playback.textOf(cue), stray.text) }))
      .sort((a, b) => b.score - a.score);
    if (unused) return this.#changed(unused.cue, [stray]);
    const what = `today's code makes a ${nounOf(stray.kind)} that the saved run lacks.`;
    return mismatch(stray.place, stray.path, what, excerpt(stray.text, "+"));
  }

  #failure(path: string, place: Place): TroupeError | undefined {
    const { errors } = this.#playback;
    if (!errors.has(path)) return undefined;
    const error = errors.get(path);
    const what = `today's code fails where the saved run went on: ${this.#playback.asSaved(messageOf(error))}`;
    return mismatch(place, path, what, undefined, error);
  }

  async #ofHistory(history: readonly Message[], mayGoOn: boolean): Promise<TroupeError | undefined> {
    const { history: saved, roundOf } = this.#tape.history.team;
    for (let at = 0; at < Math.max(saved.length, mayGoOn ? 0 : history.length); at++) {
      const [was, is] = [saved[at], history[at]].map((message) => (message ? comparable(message) : "")) as [
        string,
        string,
      ];
      const today = this.#playback.asSaved(is);
      if (fits(was, today)) continue;
      const { sent_from, cause_by } = (history[at] ?? saved[at]) as Message;
      const place = { role: sent_from || undefined, action: cause_by, round: roundOf.get(saved[at] as Message) };
      return mismatch(place, "", `message ${at + 1} of the history differs.`, await shortDiff(was, today));
    }
    return undefined;
  }

  /** From today's step around it, or else from the names in its path. */
  #placeOf({ path, round }: RecordedStep): Place {
    const known = [path, ...ancestorsOf(path)].map((step) => this.#playback.places.get(step)).find(Boolean);
    if (known) return known;
    const outermost = outermostOf(path);
    if (round === 0) return { node: nameOf(outermost).replace(/#\d+/g, "") };
    const { action } = Object(this.#tape.results.get(outermost)?.value);
    return { role: roleAt(outermost), action, round };
  }
}
