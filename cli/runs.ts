import type { RunSummary } from "../src/inspector/view.js";
import type { ClusterFlags } from "./cluster.js";
import { defaultFolder, openSource } from "./inspect.js";
import { describeCost, printResult, say } from "./print.js";

const maxIdeaLength = 60;
const units = [
  ["d", 86_400],
  ["h", 3600],
  ["min", 60],
] as const;

/** `troupe runs`. */
export async function listRuns(
  folder: string | undefined,
  flags: ClusterFlags & { readonly json?: boolean },
): Promise<void> {
  const runs = await (await openSource(folder, flags)).list();
  if (flags.json) return printResult(JSON.stringify({ runs: runs.map(({ key, ...run }) => ({ id: key, ...run })) }));
  if (runs.length === 0)
    return say(`There are no saved runs in ${folder ?? (flags.redis ? "this queue" : defaultFolder)}.`);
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

function toRow({ location, state, reason, usage, started, idea }: RunSummary): string[] {
  if (state === "damaged") return [location, state, "-", "-", "-", "-", ""];
  const letters = [...idea.replace(/[\s\p{Cc}]+/gu, " ").trim()];
  const shortIdea =
    letters.length > maxIdeaLength ? `${letters.slice(0, maxIdeaLength - 1).join("")}…` : letters.join("");
  return [
    location,
    state,
    reason ?? "-",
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
