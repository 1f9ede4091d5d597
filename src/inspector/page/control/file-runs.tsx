import { MessageCircle, Play } from "lucide-react";
import type { TargetView } from "../../control-view.js";
import { routeHash } from "../state/route.js";
import { LoadError } from "./parts.js";

/** In the list of files: the ways to run one, or why it did not load. */
export function FileRuns({ path, view }: { path: string; view: TargetView | undefined }) {
  const kind = view?.target?.kind;
  if (view?.error) return <LoadError view={view} />;
  if (!kind) return <span className="muted">Loading…</span>;
  return (
    <>
      {(kind === "team" || kind === "chat") && (
        <a className="button" href={routeHash({ page: "chat", file: path })} aria-label={`Chat with ${path}`}>
          <MessageCircle size={13} /> Chat
        </a>
      )}
      {kind !== "chat" && (
        <a className="button" href={routeHash({ page: "start", file: path })} aria-label={`Run ${path}`}>
          <Play size={13} /> Run
        </a>
      )}
    </>
  );
}
