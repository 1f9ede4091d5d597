import { replay } from "../src/testing/replay/index.js";
import { describeError, TroupeError } from "../src/util/errors.js";
import { type Loaded, type LoadFlags, loadFile } from "./load.js";
import { printResult, reportFailure, reserveStandardOutput, say } from "./print.js";
import { openStoreFlag, type StoreFlags } from "./store.js";

export interface ReplayFlags extends LoadFlags, StoreFlags {
  readonly workspace?: string;
  readonly json?: boolean;
}

const earlyStops: Record<string, string> = {
  limit: "ran out of rounds",
  budget: "spent its budget",
  waiting: "was waiting for a person",
  aborted: "was interrupted",
  failed: "failed",
  unfinished: "was killed, or is still going on",
};

/** `troupe replay`. Returns the exit code. */
export async function replayFile(file: string, folder: string, flags: ReplayFlags): Promise<number> {
  if (flags.json) reserveStandardOutput();
  // With an empty event loop, Node would exit silently.
  const reportStuck = (): void => {
    say("error: the replay can never finish: an action awaits a promise that nothing will settle.", "red");
    process.exitCode = 1;
  };
  process.once("beforeExit", reportStuck);
  try {
    const loaded = await loadWithoutKeys(file, flags);
    const options = { workspace: flags.workspace, store: await openStoreFlag(flags) };
    const result = await ("team" in loaded
      ? replay(loaded.team, folder, options)
      : "graph" in loaded
        ? replay(loaded.graph, folder, options)
        : replay(loaded.workflow, folder, options));
    const { requests, reason, warnings } = result;
    // The others are about what a real run would do.
    for (const { code, message } of warnings) if (code === "RECOVERY") say(`warning: ${message}`, "yellow");
    const early = reason in earlyStops ? ` It ${earlyStops[reason]}, and today's code gets as far.` : "";
    const summary = `Matches the saved run: ${requests} ${requests === 1 ? "request" : "requests"}.${early}`;
    printResult(flags.json ? JSON.stringify({ matches: true, ...result }) : summary);
    return 0;
  } catch (error) {
    const isMismatch = error instanceof TroupeError && error.code === "REPLAY_MISMATCH";
    if (!isMismatch) return reportFailure(error, flags.json && { matches: false });
    const summary = `Differs from the saved run. ${error.message}`;
    printResult(flags.json ? JSON.stringify({ matches: false, error: describeError(error) }) : summary);
    return 1;
  } finally {
    process.off("beforeExit", reportStuck);
  }
}

/** A workflow's variables for keys and addresses need no values, since nothing is sent. */
async function loadWithoutKeys(file: string, flags: LoadFlags): Promise<Loaded> {
  try {
    return await loadFile(file, flags);
  } catch (error) {
    const pairs = ((error instanceof TroupeError && error.findings) || []).flatMap(({ code, message }) => {
      const [, name, kind] = /the variable (\w*(KEY|TOKEN|SECRET|URL)) is not defined/.exec(message) ?? [];
      if (code !== "UNDEFINED_VARIABLE" || !name) return [];
      return `${name}=${kind === "URL" ? "http://localhost" : "unused"}`;
    });
    if (pairs.length === 0) throw error;
    return loadFile(file, { ...flags, var: [...(flags.var ?? []), ...pairs] });
  }
}
