import { rmSync } from "node:fs";
import { Config, toLayer } from "../../config/config.js";
import { addConfigSecrets } from "../../config/secrets.js";
import type { Usage } from "../../run/budget/ledger.js";
import type { Entry } from "../../run/entries.js";
import { RepeatReader, RepeatWriter } from "../../store/repeats.js";
import { defaultStore } from "../../store/select-store.js";
import type { RunStore } from "../../store/store.js";
import { TroupeError } from "../../util/errors.js";
import { forkId } from "../../util/fork-ids.js";
import { Secrets } from "../../util/secrets.js";
import { saveCopy, writeRun } from "../copy.js";
import { ResumeCommand } from "../resume-command.js";
import { RunHistory } from "../run-history.js";
import { isTeam } from "../saved.js";
import { chooseDestination } from "./destination.js";
import { inheritEntries } from "./inherit.js";
import { ForkPlan, type ForkPoint } from "./plan.js";
import { buildSnapshot } from "./snapshot.js";
import { forkWorkspace } from "./workspace.js";

export interface Fork {
  readonly storage: string;
  readonly id: string;
  /** The id of the original. */
  readonly from: string;
  /** The fork point, in words. */
  readonly at: string;
  /** What the calls that it inherits have used. */
  readonly kept: Usage;
  /** Its copy of the original's workspace, if that has been made. */
  readonly workspace?: string;
  /** The original's workspace, if that is copied only when the fork is resumed with it. */
  readonly toCopy?: string;
  /** The words of the command that resumes it, without its location. */
  readonly command: readonly string[];
  /** Warnings for the user. */
  readonly notes: readonly string[];
}

/** Makes a new run from a point of a saved one, with none of the user's code and no model. */
export async function fork(name: string, point: ForkPoint, requested?: string, store = defaultStore): Promise<Fork> {
  const original = store.run(name);
  const stored = await original.peek();
  const history = new RunHistory(stored, { state: true });
  assertForkable(history, original);
  const edits = redactKeys(point.edits);
  const plan = new ForkPlan(history, { ...point, edits });
  if (edits.some(({ text }, index) => text !== point.edits[index]?.text))
    plan.notes.push("An edit held an API key. The fork has [redacted] in its place.");
  const storage = await chooseDestination(original, requested);

  const from = history.saved.run.id;
  const identity = { id: forkId(from), started: new Date().toISOString() };
  const { at, edited, editedNodes, notes } = plan;
  const [reader, writer] = [new RepeatReader(), new RepeatWriter()];
  // As they were written, since checking an entry drops the fields that a resume does not need.
  const written = (stored.journal?.records ?? []).map((record) => ({
    ...(reader.parse(record) as Entry),
    crc: undefined,
  }));
  const entries = inheritEntries(written, plan, identity.id);
  const value = {
    run: from,
    at,
    edited: edited.length > 0 ? edited : undefined,
    editedNodes: editedNodes.length > 0 ? editedNodes : undefined,
  };
  // In a database, the path of a workspace is from the working folder.
  const base = original.folder ? storage : ".";
  const { entry, ...files } = forkWorkspace(history, original.folder ?? ".", { id: identity.id, base });
  try {
    for (const added of [entry, { kind: "fork", value }])
      entries.push({ n: entries.length + 1, time: Date.now(), ...added });
    const records = entries.map((each) => writer.shorten(JSON.stringify(each)));
    const { snapshot, usage, status } = buildSnapshot(stored, history.entries, { identity, records, plan });
    if (await stored.isOwned())
      notes.push("The original is still running. The fork has only what it had saved by now.");
    if (original.folder) await saveCopy(storage, identity, records, snapshot);
    else await writeRun(store.run(storage, { exactly: true }), identity, records, snapshot);
    const resume = new ResumeCommand(history.saved, [...history.entries, { n: 0, time: 0, kind: "fork", value }]);
    const command = [...resume.words, ...resume.limits(status, usage)];
    return { storage, id: identity.id, from, at, kept: usage, ...files, command, notes };
  } catch (error) {
    if (files.workspace) rmSync(files.workspace, { recursive: true, force: true });
    throw error;
  }
}

function redactKeys(edits: ForkPoint["edits"]): ForkPoint["edits"] {
  if (edits.length === 0) return edits;
  const secrets = new Secrets();
  addConfigSecrets(toLayer(Config.default(), ""), secrets);
  return edits.map(({ what, text }) => ({ what, text: secrets.scrub(text) }));
}

function assertForkable(
  { isComplete, hasInitialRoles, saved, migrations }: RunHistory,
  { folder, location }: RunStore,
): void {
  const refuse = (why: string): never => {
    throw new TroupeError(
      "INVALID_SAVE",
      `${location} cannot be forked: ${why}. To branch from its end, ${folder ? "copy the folder" : "export it"}.`,
    );
  };
  if (!isComplete) refuse("it has no journal that goes back to the start of the run");
  if (migrations.isInterrupted) refuse("it was killed as it was migrated, and must be resumed first");
  const hasState = isTeam(saved) && saved.roles.some(({ state }) => Object.keys(state).length > 0);
  if (hasState && !hasInitialRoles) refuse("its journal does not have the states that its roles began with");
}
