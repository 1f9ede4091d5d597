import { useEffect, useState } from "react";

const TIMEOUT_S = 15;
export const token = new URLSearchParams(location.search).get("token") ?? "";

/** A status of 0 means that the server did not answer. */
export type ApiResult<T> =
  | { readonly value: T; readonly error?: undefined; readonly status: number }
  | { readonly value?: undefined; readonly error: string; readonly status: number };

export function runPath(key: string, route: string, query: Record<string, string> = {}): string {
  return `/api/runs/${encodeURIComponent(key)}/${route}?${new URLSearchParams(query)}`;
}

export const streamPath = (key: string): string => runPath(key, "stream", { token });

export async function request<T>(path: string, init: RequestInit = {}): Promise<ApiResult<T>> {
  const timeout = AbortSignal.timeout(TIMEOUT_S * 1000);
  const signal = init.signal ? AbortSignal.any([init.signal, timeout]) : timeout;
  try {
    const headers = { authorization: `Bearer ${encodeURIComponent(token)}`, "content-type": "application/json" };
    const response = await fetch(path, { ...init, headers, signal });
    const { status } = response;
    const body = status === 204 ? undefined : await response.json();
    return response.ok ? { value: body, status } : { error: body.error ?? `The server answered ${status}.`, status };
  } catch {
    const error = timeout.aborted
      ? `The inspector did not answer within ${TIMEOUT_S} s. If it is open in many windows, close some and try again.`
      : "The inspector does not answer. Is its command still running?";
    return { error, status: 0 };
  }
}

/** Fetches `path`, and again whenever `revision` changes. The last reply stays until the next has come. */
export function useApi<T>(path: string | undefined, revision?: unknown, delay = 0): ApiResult<T> | undefined {
  const [reply, setReply] = useState<ApiResult<T>>();
  // biome-ignore lint/correctness/useExhaustiveDependencies: a new revision is the reason to fetch again
  useEffect(() => {
    if (path === undefined) return setReply(undefined);
    const stop = new AbortController();
    const timer = setTimeout(async () => {
      const fresh = await request<T>(path, { signal: stop.signal });
      if (!stop.signal.aborted) setReply(fresh);
    }, delay);
    return () => {
      clearTimeout(timer);
      stop.abort();
    };
  }, [path, revision, delay]);
  return reply;
}
