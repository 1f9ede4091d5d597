import type { Observable } from "rxjs";
import { type Message, revived } from "../agent/message.js";
import { asTranscript } from "../agent/messages/transcript.js";
import type { RunEvent } from "../run/reporting/events.js";
import { type describeError, TroupeError } from "../util/errors.js";
import { newId } from "../util/ids.js";
import type { ThreadRequest, ThreadResult } from "./request.js";

/** What threads use of a `Cluster`. */
export interface ThreadCluster {
  /** Queues the run of an exchange. */
  submit(options: { id: string; idea: Readonly<Record<string, unknown>> }): Promise<unknown>;
  /** Follows the events of that run. */
  events(id: string): Observable<{ readonly type: string; readonly run: string }>;
  /** Waits until that run stops. */
  result(id: string): Promise<{ readonly reason: string; readonly output?: unknown }>;
  /** Stops that run. */
  cancel(id: string): Promise<unknown>;
}

/** What a worker gives back. It is JSON. */
export interface WorkerOutcome {
  readonly result?: ThreadResult;
  readonly error?: ReturnType<typeof describeError>;
}

/** Has a worker carry out a request, as one run of the cluster. Undefined if that run was cancelled. */
export async function runOnCluster(
  cluster: ThreadCluster,
  request: ThreadRequest,
  signals: readonly AbortSignal[],
  onEvent: ((event: RunEvent) => void) | undefined,
): Promise<ThreadResult | undefined> {
  const isAborted = (): boolean => signals.some(({ aborted }) => aborted);
  if (isAborted()) return undefined;
  const id = newId();
  await cluster.submit({ id, idea: { request: JSON.parse(JSON.stringify(request)) } });
  // If Valkey is down, the wait for the result reports that.
  const cancel = (): void => void cluster.cancel(id).catch(() => {});
  for (const signal of signals) signal.addEventListener("abort", cancel);
  if (isAborted()) cancel();
  const events = new Promise<unknown>((resolve) => {
    if (!onEvent) return resolve(undefined);
    // The others are of the cluster's run around the exchange.
    const next = (event: { run: string }): unknown => event.run !== id && onEvent(event as RunEvent);
    cluster.events(id).subscribe({ next, error: resolve, complete: () => resolve(undefined) });
  });
  try {
    const [{ reason, output }] = await Promise.all([cluster.result(id), events]);
    return reason === "aborted" ? undefined : fromOutcome(Object(output).outcome);
  } finally {
    for (const signal of signals) signal.removeEventListener("abort", cancel);
  }
}

function fromOutcome({ result, error }: WorkerOutcome = {}): ThreadResult {
  if (error) {
    const { code, message, ...place } = error;
    throw new TroupeError(code, message, place);
  }
  if (!result) {
    const remedy = "Give startWorker() the Threads, and give them a queue of their own.";
    throw new TroupeError("INVALID_ARGUMENT", `The workers of this queue do not serve threads. ${remedy}`);
  }
  const messages: Message[] = asTranscript(result.messages.map(revived));
  return { ...result, messages, reply: messages.find(({ id }) => id === result.reply?.id) };
}
