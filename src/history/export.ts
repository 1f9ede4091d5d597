import { relative, resolve } from "node:path";
import { answerText } from "../human/pending-questions.js";
import type { HumanAnswer } from "../human/question.js";
import type { Entry } from "../run/entries.js";
import type { StoredRun } from "../store/store.js";
import { saveCopy } from "./copy.js";
import { RunProgress } from "./run-progress.js";
import { parseEntries, readSnapshot } from "./saved.js";

/** Saves a run from a database as a folder, with the `answers` that no worker has taken yet. */
export async function exportRun(
  stored: StoredRun,
  answers: ReadonlyMap<string, HumanAnswer>,
  folder: string,
): Promise<string> {
  const saved = readSnapshot(stored);
  const progress = new RunProgress(saved);
  const entries = parseEntries(saved, stored.journal);
  for (const entry of entries) progress.apply(entry);
  const added: Pick<Entry, "kind" | "path" | "value">[] = progress.questions.flatMap(({ id, path }) => {
    const answer = answers.get(id);
    return answer === undefined ? [] : { kind: "answer", path, value: { text: answerText(answer) } };
  });
  // In a database it is a path from the working folder, and in a folder one from that folder.
  const workspace = entries.findLast(({ kind }) => kind === "workspace")?.value as string | undefined;
  if (workspace !== undefined) added.push({ kind: "workspace", value: relative(folder, workspace) });
  const records = added.map((entry, index) =>
    JSON.stringify({ n: progress.length + index + 1, time: Date.now(), ...entry }),
  );
  await saveCopy(resolve(folder), progress.identity, [...(stored.journal?.records ?? []), ...records], stored.snapshot);
  return resolve(folder);
}
