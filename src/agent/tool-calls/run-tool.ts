import { setMaxListeners } from "node:events";
import { Cancellation } from "../../run/cancellation.js";
import type { Tool } from "../../tools/tool.js";
import { Workspace } from "../../tools/workspace.js";
import type { Caller } from "../caller.js";
import { execute, keyOf, within } from "../effects/effect.js";
import { type ContextWithCaller, callerKey } from "./delegate.js";

/** Runs a tool's code in the caller's step. Its timeout cancels that code, and every step that the code has started. */
export function runTool(caller: Caller, tool: Tool, args: never, key = keyOf(caller.step)): Promise<unknown> {
  const { step } = caller;
  const { run, cancellation: outer } = step;
  const own = new Cancellation();
  step.cancellation = own;
  setMaxListeners(0, own.signal);
  const stopListening = outer.onAbort(() => own.abort(outer.signal.reason));
  const ctx = contextFor(caller, key, own.signal);
  let stopTimer: (() => void) | undefined;
  return new Promise((resolve, reject) => {
    const expire = (): void => {
      const error = new Error(
        `${tool.name} did not finish within ${tool.timeout} s. It may or may not have taken effect.`,
      );
      reject(error);
      own.abort(error);
    };
    if (tool.timeout !== Infinity) stopTimer = run.services.questions.timers.start(step, tool.timeout * 1000, expire);
    within(step, () => tool.run(args, ctx), outer).then(resolve, reject);
  }).finally(() => {
    stopTimer?.();
    // A call that the tool did not await must still hear of a cancel.
    if (step.isBusy) run.onStop(stopListening);
    else stopListening();
  });
}

function contextFor(caller: Caller, key: string, signal: AbortSignal): ContextWithCaller {
  const { run, place } = caller.step;
  return {
    key,
    signal,
    role: place.role ?? "",
    context: run.services.user.context,
    services: run.services.user.services,
    get workspace() {
      return run.services.workspace.open();
    },
    get files() {
      return new Workspace(run.services.workspace.open());
    },
    exec: (program) => execute(run, program, signal),
    redact: run.secrets.scrub,
    [callerKey]: () => caller,
  };
}
