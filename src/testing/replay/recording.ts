import type { Message } from "../../agent/message.js";
import { RunHistory } from "../../history/run-history.js";
import { forkSchema, hasEdits, isTeam } from "../../history/saved.js";
import type { Entry, EntryValues } from "../../run/entries.js";
import { isContainer, isEffect } from "../../run/entries.js";
import { ancestorsOf, outermostOf } from "../../run/paths.js";
import type { StoredRun } from "../../store/store.js";
import { type StopReason, TroupeError } from "../../util/errors.js";
import { withFolders } from "../../util/user-folders.js";

const teamEvents = new Set(["start", "message", "turn", "deliver"]);

/** "unfinished" is for a run that was killed, or is still going on. */
export type Ending = StopReason | "failed" | "unfinished";

/** Something that happened in the saved run, and is to happen again. */
export interface RecordedStep {
  readonly entry: Entry;
  readonly kind: string;
  /** Empty for an entry of the team itself. */
  readonly path: string;
  /** Counts the starts before it. */
  readonly sitting: number;
  /** The latest round that had begun. */
  readonly round: number;
  /** Set for a step that failed. */
  failure?: unknown;
  /** Set if the saved run itself may have left it behind when it was resumed. */
  isExcused?: boolean;
}

/** One call of `run`. A graph's are played as one, since it starts over each time. */
export interface Session {
  readonly start: Entry;
  /** The messages that were published before it began. */
  readonly prelude: readonly Message[];
  /** The roles that were new, or had been changed since the last stop. */
  readonly cast: readonly { name: string; state?: string; memory?: readonly Message[] }[];
  cues: RecordedStep[];
  ending: Ending;
}

/** A saved run, sorted for replay. */
export class Recording {
  readonly history: RunHistory;
  readonly sessions: Session[] = [];
  /** The steps, in the order in which they ended. */
  readonly steps: RecordedStep[];
  /** A path has several where a failed request was made again. */
  readonly byPath = new Map<string, RecordedStep[]>();
  /** The result of each finished step, those that need no cue included. */
  readonly results = new Map<string, Entry>();

  constructor(stored: StoredRun, folder: string) {
    this.history = new RunHistory(stored);
    const refuse = (why: string): TroupeError =>
      new TroupeError("INVALID_SAVE", `${folder} cannot be replayed: ${why}. Make a new run to replay.`);
    if (!stored.journal) throw refuse("it has no journal.jsonl, which holds the requests");
    const { entries, isWhole, saved } = this.history;
    if (!isWhole || !entries.some(({ kind }) => kind === "start"))
      throw refuse("its journal does not go back to the start of the run");
    if (entries.length < saved.run.entries) throw refuse("the end of its journal is missing");
    if (entries.some(({ kind, value }) => kind === "fork" && hasEdits(forkSchema.parse(value))))
      throw refuse(
        "it is a fork with an edited message, node or input, so what it holds no longer follows from the code",
      );

    const cues = this.#pruned(this.#read());
    this.steps = cues.filter(({ path }) => path !== "");
    for (const cue of this.steps) this.byPath.set(cue.path, [...(this.byPath.get(cue.path) ?? []), cue]);
    if (isTeam(saved)) for (const cue of cues) this.sessions[cue.sitting]?.cues.push(cue);
    else this.sessions = [{ ...(this.sessions.at(-1) as Session), cues: this.steps }];
  }

  get ending(): Ending {
    return (this.sessions.at(-1) as Session).ending;
  }

  /** Whether today's code may go on past the end of a sitting. A team's limit holds for the replay too. */
  isCutShort({ ending }: Session): boolean {
    return ending !== "done" && !(ending === "limit" && isTeam(this.history.saved));
  }

  #read(): RecordedStep[] {
    const { history: chronicle, sessions: sittings } = this;
    const stage = chronicle.team;
    let cues: RecordedStep[] = [];
    let isStopped = true;
    const errors = new Map<string, RecordedStep>();
    for (const entry of chronicle.entries) {
      const { n, kind, path = "", value } = entry;
      if (kind === "start") this.#begin(entry, cues);
      else chronicle.apply(entry);
      if (kind === "start" || kind === "stop") isStopped = kind === "stop";
      const latest = sittings.at(-1);
      if (kind === "stop" && latest) latest.ending = (value as { reason: Ending }).reason;
      if (path !== "" && kind !== "failure") this.results.set(path, entry);

      const cue = { entry, kind, path, sitting: sittings.length - (isStopped ? 0 : 1), round: stage.round };
      if (path === "" ? teamEvents.has(kind) : isContainer(kind) || isEffect(kind)) cues.push(cue);
      if (kind === "error") {
        const { whole, ...failure } = value as EntryValues["error"];
        if (whole !== undefined) failure.message = withFolders(whole);
        const failed = { ...cue, kind: failure.kind, path: failure.path, failure };
        if (isEffect(failure.kind)) cues.push(failed);
        errors.set(failure.path, failed);
      }
      if (kind === "failure") {
        // It has the message just as it was thrown.
        Object.assign(errors.get(path) ?? {}, { failure: value });
        cues.push({ ...cue, failure: value, isExcused: true });
      }
      if (kind === "discard" && (chronicle.entries.findLast((later) => later.kind === "start")?.n as number) > n)
        cues = cues.filter(
          (each) => ![each.path, ...ancestorsOf(each.path)].some((at) => (value as string[]).includes(at)),
        );
    }
    return cues;
  }

  /** Takes the messages that lead up to a start out of `cues`. */
  #begin(start: Entry, cues: RecordedStep[]): void {
    const { members: seats } = this.history.team;
    const sitting = this.sessions.length;
    const prelude: Message[] = [];
    for (let at = cues.length - 1; cues[at]?.kind === "message" || cues[at]?.sitting === sitting; at--) {
      if (cues[at]?.kind !== "message") continue;
      for (const { entry } of cues.splice(at, 1)) prelude.unshift((entry.value as EntryValues["message"]).message);
    }
    const sizes = new Map([...seats].map(([name, { role }]) => [name, role.memory.size]));
    this.history.apply(start);
    const cast = ((start.value as EntryValues["start"]).cast ?? []).map(({ name, state, memory }) => ({
      name,
      state,
      memory: sizes.get(name) === memory ? undefined : seats.get(name)?.role.memory.get(),
    }));
    this.sessions.push({ start, prelude, cast, cues: [], ending: "unfinished" });
  }

  /** Leaves out what a resumed run did anew, and what lies inside a step that is served whole. */
  #pruned(all: RecordedStep[]): RecordedStep[] {
    const last = this.sessions.length - 1;
    const ends = new Map(all.filter(({ entry }) => entry.path).map((cue) => [cue.path, cue]));
    const failed = new Set(all.filter(({ entry }) => entry.kind === "error").map(({ path }) => path));
    const latest = new Map(all.map(({ path, kind, sitting }) => [`${kind} ${outermostOf(path)}`, sitting]));
    return all.filter((cue) => {
      const { entry, kind, path, sitting } = cue;
      const around = ancestorsOf(path).flatMap((at) => ends.get(at) ?? []);
      if (around.some((step) => isEffect(step.kind))) return false;
      if (path !== "" && (latest.get(`${kind} ${outermostOf(path)}`) as number) > sitting) cue.isExcused = true;
      if (kind === "failure") return !failed.has(path);
      if (entry.kind !== "error" || sitting >= last) return true;
      return ends.get(path)?.kind === "failure" || around.some((step) => step.sitting === sitting);
    });
  }
}
