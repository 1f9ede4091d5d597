import {
  ChartGantt,
  Coins,
  FileWarning,
  MessagesSquare,
  Search as SearchIcon,
  Unplug,
  Workflow,
  X,
} from "lucide-react";
import { use, useEffect, useState } from "react";
import type { RunSummary, SearchHit } from "../view.js";
import { Conversation } from "./conversation/conversation.js";
import { Cost } from "./cost.js";
import { DiagramPane } from "./diagram/diagram.js";
import { Header } from "./header.js";
import { ActorName } from "./parts/actor.js";
import { Empty, IconButton } from "./parts/controls.js";
import { ErrorBoundary } from "./parts/error-boundary.js";
import { clip, count } from "./parts/format.js";
import { Found } from "./parts/found.js";
import { useKeys } from "./parts/hooks.js";
import { Questions } from "./questions/questions.js";
import { Search } from "./search.js";
import { Slots } from "./slots.js";
import { useRun } from "./state/connection.js";
import type { RunModel } from "./state/model.js";
import { go, routeHash, useRoute } from "./state/route.js";
import { StepPanel } from "./step/panel.js";
import { Timeline } from "./timeline/timeline.js";
import "./run-page.css";

export function RunPage({ runKey, listed, isUnlisted }: { runKey: string; listed?: RunSummary; isUnlisted: boolean }) {
  const { model, isDisconnected } = useRun(runKey);
  // From the list, which is still polled while the tab is hidden.
  const run = listed ?? model?.run;
  const title =
    run && `${run.questions > 0 ? `(${run.questions}) ` : ""}${clip(run.idea || run.name || run.location, 60)}`;
  useEffect(() => {
    if (title) document.title = `${title} · Troupe`;
  }, [title]);

  if (model) return <Run model={model} isDisconnected={isDisconnected} />;
  if (!isDisconnected) return <p className="empty muted">Loading…</p>;
  if (isUnlisted)
    return (
      <Empty icon={FileWarning} title="There is no such run">
        <p>It may have been moved or deleted. Choose one from the list.</p>
      </Empty>
    );
  return (
    <Empty icon={Unplug} title="This run could not be loaded">
      <p>{listed?.error ?? "Trying again…"}</p>
    </Empty>
  );
}

const ownViews = [
  [undefined, "Conversation", MessagesSquare],
  ["timeline", "Timeline", ChartGantt],
  ["cost", "Cost", Coins],
] as const;

/** Whether the diagram is shown. The choice is kept for the tab, and by default a narrow window has no room for it. */
function useDiagramSwitch(): [isShown: boolean, toggle: () => void] {
  const [isShown, setIsShown] = useState(
    () => (sessionStorage.getItem("diagram") ?? String(matchMedia("(width > 640px)").matches)) === "true",
  );
  const toggle = (): void => {
    setIsShown(!isShown);
    sessionStorage.setItem("diagram", String(!isShown));
  };
  return [isShown, toggle];
}

function Run({ model, isDisconnected }: { model: RunModel; isDisconnected?: boolean }) {
  const route = useRoute();
  const { Controls, views: addedViews = [] } = use(Slots);
  const views = [...ownViews, ...addedViews];
  const [view, , , AddedView] = views.find(([name]) => name === route.view) ?? ownViews[0];
  const [hit, setHit] = useState<SearchHit>();
  const [showsDiagram, toggleDiagram] = useDiagramSwitch();
  const hasDiagram = view === undefined && model.diagram.nodes.length > 0;
  useKeys({
    d: toggleDiagram,
    ...Object.fromEntries(views.map(([name], index) => [index + 1, () => go({ view: name })])),
    "/": () => go({ search: "" }),
    Escape: () => go(route.step === undefined ? { actor: undefined, message: undefined } : { step: undefined }),
  });

  return (
    <>
      {isDisconnected && (
        <p className="lost" role="alert">
          <Unplug size={14} /> The connection is lost. Trying again… If the command was restarted, open its new link.
        </p>
      )}
      {!isDisconnected && model.outage && (
        <p className="lost" role="alert">
          <Unplug size={14} /> {model.outage} Trying again… The run is shown as it was last seen.
        </p>
      )}
      <Header model={model} />
      {Controls && <Controls model={model} />}
      <nav className="tabs" aria-label="Views">
        {views.map(([name, label, Icon]) => (
          <a key={label} href={routeHash({ ...route, view: name })} aria-current={name === view ? "page" : undefined}>
            <Icon size={14} /> <span className="label">{label}</span>
            {name === undefined && <span className="count">{count(model.messages.length)}</span>}
          </a>
        ))}
        {route.actor !== undefined && view !== "cost" && !AddedView && (
          <button type="button" className="filter" title="Clear the filter" onClick={() => go({ actor: undefined })}>
            Only <ActorName model={model} actor={route.actor} /> <X size={13} />
          </button>
        )}
        <button type="button" className="open-search" onClick={() => go({ search: "" })}>
          <SearchIcon size={14} /> <span className="label">Search</span> <kbd>/</kbd>
        </button>
        {hasDiagram && (
          <IconButton icon={Workflow} label="Show the diagram" aria-pressed={showsDiagram} onClick={toggleDiagram} />
        )}
      </nav>
      <div className="panes">
        <div className="column">
          <Found value={hit}>{view === undefined && <Conversation key={`only ${route.actor}`} model={model} />}</Found>
          {view === "timeline" && <Timeline model={model} />}
          {view === "cost" && <Cost model={model} />}
          {AddedView && <AddedView model={model} />}
          <Questions model={model} />
        </div>
        {route.step !== undefined ? (
          <Found value={hit}>
            <StepPanel model={model} id={route.step} />
          </Found>
        ) : (
          hasDiagram &&
          showsDiagram && (
            <ErrorBoundary
              fallback={(error) => (
                <aside className="empty muted">The diagram could not be drawn. {String(error)}</aside>
              )}
            >
              <DiagramPane model={model} />
            </ErrorBoundary>
          )
        )}
      </div>
      {route.search !== undefined && <Search model={model} query={route.search} onOpen={setHit} />}
    </>
  );
}
