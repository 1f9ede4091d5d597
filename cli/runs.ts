import type { RunSummary } from "../src/inspector/view.js";
import type { ClusterFlags } from "./cluster.js";
import { type DeleteFlags, deleteRuns } from "./delete-runs.js";
import { chooseStore, defaultFolder, openSource } from "./inspect.js";
import { describeCost, printResult, say } from "./print.js";
import type { StoreFlags } from "./store.js";

const maxIdeaLength = 60;
const units = [
  ["d", 86_400],
  ["h", 3600],
  ["min", 60],
] as const;

/** `troupe runs`. Returns the exit code. */
export async function manageRuns(
  folder: string | undefined,
  flags: ClusterFlags & StoreFlags & DeleteFlags,
): Promise<number> {
  const source = await openSource(folder, flags);
  if (flags.delete || flags.prune !== undefined || flags.dryRun || flags.unfinished)
    return deleteRuns(source, { ...flags, prefix: folder }, await chooseStore(flags));
  const inStore = `this store${folder === undefined ? "" : ` whose names begin with ${folder}`}`;
  const place = flags.store ? inStore : (folder ?? (flags.redis ? "this queue" : defaultFolder));
  const runs = await source.list();
  if (flags.json) printResult(JSON.stringify({ runs: runs.map(({ key, ...run }) => ({ id: key, ...run })) }));
  else if (runs.length === 0) say(`There are no saved runs in ${place}.`);
  else printTable(runs);
  return 0;
}

function printTable(runs: readonly RunSummary[]): void {
  const rows = [["RUN", "STATE", "REASON", "CALLS", "COST", "AGE", "IDEA"], ...runs.map(toRow)];
  const widths = rows.reduce((max, row) => row.map((cell, column) => Math.max(cell.length, max[column] ?? 0)), [0]);
  printResult(
    rows
      .map((row) =>
        row
          .map((cell, column) => cell.padEnd(widths[column] ?? 0))
          .join("  ")
          .trimEnd(),
      )
      .join("\n"),
  );
  for (const { state, error } of runs) if (state === "damaged") say(`warning: ${error}`, "yellow");
}

function toRow({ location: name, state, reason, isNewFork, usage, started, idea }: RunSummary): string[] {
  // A name in a database may be any text.
  const location = /\p{Cc}/u.test(name) ? JSON.stringify(name) : name;
  if (state === "damaged") return [location, state, "-", "-", "-", "-", ""];
  const letters = [...idea.replace(/[\s\p{Cc}]+/gu, " ").trim()];
  const shortIdea =
    letters.length > maxIdeaLength ? `${letters.slice(0, maxIdeaLength - 1).join("")}…` : letters.join("");
  return [
    location,
    state,
    isNewFork ? "forked" : (reason ?? "-"),
    String(usage.calls),
    describeCost(usage.cost) ?? "unknown",
    formatAge(started),
    shortIdea,
  ];
}

function formatAge(time: number): string {
  const seconds = Math.max((Date.now() - time) / 1000, 0);
  const [unit, size] = units.find(([, size]) => seconds >= size) ?? ["s", 1];
  return `${Math.floor(seconds / size)} ${unit}`;
}
