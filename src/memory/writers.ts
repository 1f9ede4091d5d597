import { activeRuns } from "../run/run.js";
import { rootRunId } from "../util/fork-ids.js";
import type { Database } from "./database.js";

// A run and its forks are alternative histories. An entry written in one must not be recalled in another.

/** The id of the run that is using the memory. Empty outside a run. */
export function currentWriter(): string {
  return activeRuns()[0]?.identity.id ?? "";
}

/** An entry with no writer, such as one that the user added, is visible to all and stays so. */
export function addWriter(database: Database, entry: number, run: string, isNew: boolean): void {
  const isPublic = !isNew && database.all("select 1 from writers where entry = ? limit 1", entry).length === 0;
  if (run === "" || isPublic) database.run("delete from writers where entry = ?", entry);
  else database.run("insert or ignore into writers values (?, ?, ?)", entry, run, rootRunId(run));
}

/** The entries that only the original or another fork of the current run has stored. */
export function hiddenEntries(database: Database): Set<number> {
  const run = currentWriter();
  if (run === "") return new Set();
  const family = rootRunId(run);
  // Two ranges of the index, so that the run's own entries are not read.
  const sql = `
    select entry from (
      select entry from writers where family = ? and run < ? union select entry from writers where family = ? and run > ?
    ) as theirs
    where not exists (select 1 from writers where entry = theirs.entry and (run = ? or family != ?))`;
  const rows = database.all<{ entry: number }>(sql, family, run, family, run, run, family);
  return new Set(rows.map(({ entry }) => entry));
}
