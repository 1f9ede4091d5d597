import { useEffect, useRef, useState } from "react";
import type { StartView, TargetView } from "../../control-view.js";
import { type ApiResult, request } from "../state/api.js";

/** The path of one of the studio's routes. Undefined parameters are left out. */
export function studioPath(route: string, query: Record<string, string | undefined> = {}): string {
  const given = Object.entries(query).filter((pair): pair is [string, string] => pair[1] !== undefined);
  return `/api/studio/${route}?${new URLSearchParams(given)}`;
}

export function post<T>(route: string, body: object): Promise<ApiResult<T>> {
  return request<T>(`/api/studio/${route}`, { method: "POST", body: JSON.stringify(body) });
}

/** Fetches `path`, and again after `pause` gives so many milliseconds, or when `revision` changes. A hidden tab does not. */
export function usePoll<T>(
  path: string,
  pause: (value: T | undefined) => number | undefined,
  revision?: unknown,
): ApiResult<T> | undefined {
  const [last, setLast] = useState<{ path: string; reply: ApiResult<T> }>();
  // biome-ignore lint/correctness/useExhaustiveDependencies: a new revision is a reason to fetch again, and a new `pause` is none
  useEffect(() => {
    const stop = new AbortController();
    let timer: number | undefined;
    const poll = async (): Promise<void> => {
      const reply = await request<T>(path, { signal: stop.signal });
      if (stop.signal.aborted) return;
      setLast({ path, reply });
      const wait = pause(reply.value);
      const whenShown = (): void =>
        document.hidden
          ? document.addEventListener("visibilitychange", poll, { once: true, signal: stop.signal })
          : void poll();
      if (wait !== undefined) timer = window.setTimeout(whenShown, wait);
    };
    void poll();
    return () => {
      clearTimeout(timer);
      stop.abort();
    };
  }, [path, revision]);
  return last?.path === path ? last.reply : undefined;
}

/** Fetches `path`, and again when `revision` changes. It never gives the reply for another path. */
export function useFetch<T>(path: string, revision?: unknown): ApiResult<T> | undefined {
  return usePoll<T>(path, () => undefined, revision);
}

/** What the files export, or that one file. It follows their changes. */
export function useTargets(file?: string): ApiResult<TargetView[]> | undefined {
  const pause = (views: TargetView[] | undefined): number => (views?.some(({ isLoading }) => isLoading) ? 250 : 1500);
  return usePoll(studioPath("targets", { file }), pause);
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · Troupe`;
  }, [title]);
}

/** Sends one request at a time. If the server did not answer, the next try has the same id, and is not done twice. */
export function useOnce() {
  const [state, setState] = useState<{ isBusy?: boolean; error?: string }>({});
  const current = useRef({ id: crypto.randomUUID(), isBusy: false });
  async function send<T>(work: (id: string) => Promise<ApiResult<T>>): Promise<T | undefined> {
    if (current.current.isBusy) return undefined;
    const { id } = current.current;
    current.current.isBusy = true;
    setState({ isBusy: true });
    const { value, error, status } = await work(id);
    current.current = { id: status === 0 ? id : crypto.randomUUID(), isBusy: false };
    setState({ error });
    return value;
  }
  return { ...state, send, currentId: () => current.current.id };
}

const toBase64 = (file: File): Promise<string> =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).replace(/^[^,]*,?/, ""));
    reader.onerror = () => reject(new Error(`${file.name} cannot be read. Attach it again.`));
    reader.readAsDataURL(file);
  });

async function startAndWait(id: string, fields: object, files: readonly File[]): Promise<ApiResult<string>> {
  const uploads = Promise.all(files.map(async (file) => ({ name: file.name, data: await toBase64(file) })));
  const attachments = await uploads.catch((error: Error) => error);
  if (attachments instanceof Error) return { error: attachments.message, status: 400 };
  let reply = await post<StartView | undefined>("start", { ...fields, id, attachments });
  while (reply.error === undefined) {
    const { run, error } = reply.value ?? {};
    if (run !== undefined) return { value: run, status: 200 };
    if (error !== undefined) return { error, status: 400 };
    reply = await request<StartView>(studioPath("start", { id }));
  }
  return reply;
}

/** `start` gives the key of the run once it has begun, or sets `error`. */
export function useStart() {
  const { send, currentId, ...state } = useOnce();
  return {
    ...state,
    start: (fields: object, files: readonly File[] = []) => send((id) => startAndWait(id, fields, files)),
    cancel: () => post("stop", { run: currentId() }),
  };
}
