// All that the user has selected is in the hash, so that refresh and Back work.
import { useSyncExternalStore } from "react";

const fields = ["view", "step", "message", "actor", "search"] as const;
export type Route = { readonly [field in "run" | (typeof fields)[number]]?: string };

function parse(): Route {
  const [, run, query] = /^#\/runs\/([^?]+)\??(.*)$/.exec(location.hash) ?? [];
  return {
    ...Object.fromEntries(new URLSearchParams(query)),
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

export const useRoute = (): Route => useSyncExternalStore(subscribe, () => route);

export function routeHash(target: Route): string {
  const query = new URLSearchParams();
  for (const field of fields) if (target[field] !== undefined) query.set(field, target[field]);
  return `#/runs/${encodeURIComponent(target.run ?? "")}${query.size > 0 ? `?${query}` : ""}`;
}

/** Changes part of the route. Small changes use `replace`, so that Back skips them. */
export function go(change: Route, how: "push" | "replace" = "push"): void {
  const hash = routeHash({ ...route, ...change });
  if (hash === location.hash) return;
  history[`${how}State`](null, "", hash);
  changed();
}
