import type { LaunchOptions } from "../../agent/launch.js";
import { type Message, revived } from "../../agent/message.js";
import { requestKey } from "../../agent/request-key.js";
import { parseEntries, readSnapshot } from "../../history/saved.js";
import { type FinishedStep, isEffect } from "../../run/entries.js";
import { parseResult } from "../../run/saved-result.js";
import type { StepInterceptor } from "../../run/step.js";
import { runStore } from "../../store/select-store.js";
import { WorkspaceCopy } from "../../testing/replay/workspace-copy.js";
import { type ErrorCode, TroupeError } from "../../util/errors.js";
import { findInterruption, isFatal } from "../stops.js";
import { type CaseRun, isFinished, type Outcome } from "../target.js";
import { type CallLayer, CallNames, type CallSources, fitsOwnBudgets } from "./calls.js";
import { SentRequest } from "./sent-request.js";

export interface SavedCheck {
  /** Whether today's code makes every model call that the saved run made. */
  readonly hasSameCalls: boolean;
  /** Whether it finishes every action and node that the saved run finished, with the same result. A resume skips those. */
  readonly hasSameResults: boolean;
  /** What today's code makes, if it finishes on the saved results alone. */
  readonly outcome?: Outcome;
}

/** These values are read anew, since a change in them must show. */
const todaysValues = new Set(["specs", "model", "image", "document", "delegation", "spent", "next"]);

/**
 * Runs today's code on the results of a saved run, in memory and in a copy of its workspace. No model or tool is called.
 * Unlike a replay, it compares each request after middleware and with its settings.
 */
export async function checkSavedRun(
  { run, launch }: CaseRun,
  folder: string,
  { log, workspace }: CallSources,
  options: LaunchOptions,
): Promise<SavedCheck> {
  const results = await readResults(folder);
  const copy = new WorkspaceCopy(workspace);
  const withRealPaths = <T>(value: T): T =>
    JSON.parse(JSON.stringify(value ?? null), (_, part) =>
      typeof part === "string" ? copy.withRealPaths(part) : part,
    );
  const unused = new Map(log.used.map((answer) => [answer.call, answer]));
  const unmatched = new Map([...results].filter(([, { kind }]) => kind === "action" || kind === "node"));
  const names = new CallNames();
  let isBeyondSaved = false;
  let hasRepeatedError = false;
  const stop = (): never => {
    isBeyondSaved = true;
    throw run.pause("ABORTED", "The saved run ends here.");
  };

  const callLayer: CallLayer = async (request, _next, step) => {
    const sent = new SentRequest(request, run.secrets, copy.folder);
    const call = names.take(sent.hash);
    const saved = unused.get(call);
    if (saved && fitsOwnBudgets(step, saved)) {
      unused.delete(call);
      return sent.decrypt(saved.encrypted);
    }
    names.free(call);
    // The saved run may have gone on after this error, as with a fallback model.
    const { code, overflow } = log.all("unanswered").findLast(({ hash }) => hash === sent.hash) ?? stop();
    hasRepeatedError = true;
    throw new TroupeError(code as ErrorCode, "The model did not answer this request.", { overflow });
  };
  const interceptor: StepInterceptor = {
    async perform(step, { kind, schema, input, readsOutside }, body) {
      const saved = results.get(step.path);
      // A tool has an `input` if it runs a role, a team or a graph, whose requests are compared too.
      const runsAgain = kind === "call" || (kind === "tool" && input) || !(isEffect(kind) || (readsOutside && saved));
      const result = runsAgain ? await body() : { value: parseResult(saved ?? stop(), schema) };
      if (unmatched.has(step.path) && withoutIds(saved?.value) === withoutIds(withRealPaths(result.value)))
        unmatched.delete(step.path);
      return result;
    },
    valueAt(path, { kind, schema }) {
      const saved = todaysValues.has(kind) ? undefined : results.get(path);
      return saved && parseResult(saved, schema);
    },
  };
  Object.assign(run, { callLayer, isDryRun: true, isUnattended: true, beforeInnerRun: stop });
  run.services.requestKey = (step, request) =>
    requestKey(step, { ...request, identity: withRealPaths(request.identity) });
  try {
    const made = await launch({ ...options, interceptor, storage: false, workspace: copy.folder }).catch((error) => {
      // A mistake in today's config is no reason to drop a saved run.
      if (!hasRepeatedError && isFatal(findInterruption(error)?.code)) throw error;
    });
    const same = { hasSameCalls: unused.size === 0, hasSameResults: unmatched.size === 0 };
    if (isBeyondSaved || !made || !isFinished(made)) return same;
    const outcome = withRealPaths(made);
    return { ...same, outcome: { ...outcome, history: outcome.history.map((each: Message) => revived(each)) } };
  } finally {
    copy.remove();
  }
}

/** A message gets a new id in each run. */
function withoutIds(value: unknown): string {
  return JSON.stringify(value ?? null, (key, part) =>
    key === "id" && typeof part === "string" && /^[\da-f]{32}$/.test(part) ? undefined : part,
  );
}

/** The latest result of each step, also of those inside a finished one. */
async function readResults(folder: string): Promise<Map<string, FinishedStep>> {
  const stored = await runStore(folder).peek();
  const entries = parseEntries(readSnapshot(stored), stored.journal);
  return new Map(entries.flatMap(({ n, kind, path, value }) => (path ? [[path, { n, kind, path, value }]] : [])));
}
