import { existsSync } from "node:fs";
import { checkRuns, type RunCheck, type Verdict, verdicts } from "../src/deploy/check.js";
import { ownStore, type Program } from "../src/deploy/program.js";
import { openStore } from "../src/store/select-store.js";
import type { Store } from "../src/store/store.js";
import { type Migration, migrationSchema } from "../src/team/migration/migration.js";
import { tryJson } from "../src/util/json.js";
import { check } from "../src/util/validate.js";
import { type LoadFlags, loadServable } from "./load.js";
import { printResult, reportFailure, reserveStandardOutput, shortStorage, usageError } from "./print.js";
import { openStoreFlag, type StoreFlags } from "./store.js";

interface CheckFlags extends LoadFlags, StoreFlags {
  readonly migrate?: string;
  readonly all?: boolean;
  readonly json?: boolean;
}

const exitCodes: Record<Verdict, number> = { "carry on": 0, unknown: 3, "ask again": 3, refuse: 1 };

/** `troupe check`. Returns the exit code. */
export async function checkFile(file: string, folder: string | undefined, flags: CheckFlags): Promise<number> {
  reserveStandardOutput();
  try {
    const migrate = flags.migrate === undefined ? undefined : parseMigration(flags.migrate);
    // Importing a script must not cost money, or move a saved run aside.
    process.env.TROUPE_VALIDATING = "1";
    const servable = await loadServable(file, flags).finally(() => delete process.env.TROUPE_VALIDATING);
    const database = (await openStoreFlag(flags)) ?? (folder === undefined ? await openOwnStore(servable) : undefined);
    const store = database ?? openFolder(folder ?? "storage");
    const runs: RunCheck[] = [];
    for await (const run of checkRuns(servable, store, { migrate, all: flags.all, prefix: database && folder })) {
      runs.push(run);
      if (!flags.json) printResult(describeRun(run));
    }
    const worst = verdicts.findLast((verdict) => runs.some((run) => run.verdict === verdict)) ?? "carry on";
    printResult(flags.json ? JSON.stringify({ ok: worst === "carry on", runs }) : summarize(runs, flags));
    return exitCodes[worst];
  } catch (error) {
    reportFailure(error, flags.json && { ok: false });
    // 1 is for a run that would be refused.
    return 2;
  }
}

function parseMigration(text: string): Migration {
  const json = tryJson(text);
  if (json === undefined) throw usageError(`--migrate takes JSON, such as '{"roles":{"Bot":"Assistant"}}'.`);
  return check(migrationSchema, json, "--migrate");
}

async function openOwnStore(program: Program): Promise<Store | undefined> {
  const own = await ownStore(program);
  return typeof own === "string" ? openStoreFlag({ store: `sqlite:${own}` }) : own;
}

/** A missing folder is an error, since a check of the wrong place would pass. */
function openFolder(folder: string): Store {
  if (existsSync(folder)) return openStore(folder);
  throw usageError(`${folder}: there is no such folder. Give that of a run, or one that holds runs.`);
}

function describeRun({ run, status, verdict, reasons, remedies, notes }: RunCheck): string {
  const lines = [...reasons, ...notes.map((note) => `Note: ${note}`), ...remedies.map((text) => `Remedy: ${text}`)];
  return [
    `${shortStorage(run)} (${status ?? "damaged"}): ${verdict}`,
    ...lines.map((line) => line.replace(/^/gm, "  ")),
  ].join("\n");
}

function summarize(runs: readonly RunCheck[], { all }: CheckFlags): string {
  const kind = all ? "saved" : "unfinished";
  if (runs.length === 0) return `There are no ${kind} runs.`;
  const counts = verdicts.flatMap((verdict) => {
    const count = runs.filter((run) => run.verdict === verdict).length;
    return count > 0 ? `${count} ${verdict}` : [];
  });
  return `${runs.length} ${kind} ${runs.length === 1 ? "run" : "runs"}: ${counts.join(", ")}.`;
}
