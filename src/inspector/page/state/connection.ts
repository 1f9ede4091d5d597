import { useEffect, useState } from "react";
import type { RunSummary, Update } from "../../view.js";
import { type ApiResult, request, streamPath } from "./api.js";
import { RunModel } from "./model.js";

const RETRY_MS = 1500;
const POLL_MS = 2500;
/** The server sends a ping every two seconds, so a stream that is silent for this long has died. */
const SILENCE_MS = 7000;

/** Tells the list that the open run has changed its state, so that the two do not disagree until the next poll. */
const changes = new EventTarget();

/** Follows a run's stream, and renders again at each update. A hidden tab disconnects, since a browser allows six connections. */
export function useRun(key: string): { model?: RunModel; isDisconnected?: boolean } {
  const [state, setState] = useState<{ model?: RunModel; isDisconnected?: boolean }>({});
  useEffect(() => {
    let model: RunModel | undefined;
    let source: EventSource | undefined;
    let timer: number | undefined;
    let silences = 0;
    const disconnect = (): void => {
      source?.close();
      clearTimeout(timer);
    };
    const retry = (): void => {
      disconnect();
      setState({ model, isDisconnected: true });
      timer = window.setTimeout(connect, RETRY_MS);
    };
    // It waits longer each time, since a large run may be slow to send its first update.
    const expectMore = (): void => {
      clearTimeout(timer);
      const giveUp = (): void => {
        silences = Math.min(silences + 1, 4);
        retry();
      };
      timer = window.setTimeout(giveUp, SILENCE_MS * 2 ** silences);
    };
    const connect = (): void => {
      disconnect();
      if (document.hidden) return;
      source = new EventSource(streamPath(key));
      expectMore();
      source.addEventListener("ping", expectMore);
      source.onmessage = ({ data }) => {
        silences = 0;
        const update: Update = JSON.parse(data);
        if (model && (model.run.state !== update.run.state || model.run.questions !== update.run.questions))
          changes.dispatchEvent(new Event("change"));
        if (model && !update.reset) model.apply(update);
        else model = new RunModel(update);
        setState({ model });
        expectMore();
      };
      // The browser would never try again after an error status.
      source.onerror = retry;
    };
    connect();
    document.addEventListener("visibilitychange", connect);
    return () => {
      disconnect();
      document.removeEventListener("visibilitychange", connect);
    };
  }, [key]);
  return state;
}

/** The list of runs as it was last seen, and how the latest poll went. A hidden tab polls too, for its title. */
export function useRuns(): { runs?: RunSummary[]; reply?: ApiResult<RunSummary[]> } {
  const [state, setState] = useState<ReturnType<typeof useRuns>>({});
  useEffect(() => {
    let isBusy = false;
    const poll = async (): Promise<void> => {
      if (isBusy) return;
      isBusy = true;
      const reply = await request<RunSummary[]>("/api/runs");
      isBusy = false;
      setState((old) => ({ runs: reply.value ?? old.runs, reply }));
    };
    void poll();
    const timer = setInterval(poll, POLL_MS);
    document.addEventListener("visibilitychange", poll);
    changes.addEventListener("change", poll);
    return () => {
      clearInterval(timer);
      changes.removeEventListener("change", poll);
      document.removeEventListener("visibilitychange", poll);
    };
  }, []);
  return state;
}
