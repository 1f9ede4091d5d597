// All that the user has selected is in the hash, so that refresh and Back work.
import { useSyncExternalStore } from "react";

const fields = ["view", "step", "message", "actor", "search"] as const;
/** A run is at `#/runs/KEY`. A page of the studio is at `#/PAGE`, and may have any further fields. */
export type Route<Further extends string = never> = {
  readonly [field in "run" | "page" | (typeof fields)[number] | Further]?: string;
};

function parse(): Route {
  const [, page, own] = /^#\/([\w-]+)(?:\?(.*))?$/.exec(location.hash) ?? [];
  if (page) return { ...Object.fromEntries(new URLSearchParams(own)), page };
  const [, run, query] = /^#\/runs\/([^?]+)\??(.*)$/.exec(location.hash) ?? [];
  return {
    ...Object.fromEntries(new URLSearchParams(query)),
    page: undefined,
    run: run && (new URLSearchParams(`=${run}`).get("") ?? run),
  };
}

let route = parse();
const listeners = new Set<() => void>();

function changed(): void {
  route = parse();
  for (const listener of listeners) listener();
}
addEventListener("hashchange", changed);

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export function useRoute<Further extends string = never>(): Route<Further> {
  return useSyncExternalStore(subscribe, () => route as Route<Further>);
}

export function routeHash({ page, ...target }: Route<string>): string {
  const query = new URLSearchParams();
  for (const field of page ? Object.keys(target) : fields)
    if (target[field] !== undefined) query.set(field, target[field]);
  return `#/${page ?? `runs/${encodeURIComponent(target.run ?? "")}`}${query.size > 0 ? `?${query}` : ""}`;
}

/** Changes part of the route. Small changes use `replace`, so that Back skips them. */
export function go(change: Route<string>, how: "push" | "replace" = "push"): void {
  const hash = routeHash({ ...route, ...change });
  if (hash === location.hash) return;
  history[`${how}State`](null, "", hash);
  changed();
}
