import { Keyboard, PanelLeft } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Virtuoso } from "react-virtuoso";
import type { RunSummary } from "../view.js";
import icon from "./icon.svg";
import { IconButton } from "./parts/controls.js";
import { ago, clip, date, dollars } from "./parts/format.js";
import { Badge, runStatus } from "./parts/status.js";
import { routeHash } from "./state/route.js";
import { ThemeSwitch } from "./theme.js";
import "./sidebar.css";

/** It tells a fork from its original, and is by default the run's name. */
const folderName = ({ location }: RunSummary): string | undefined => location.split(/[\\/]/).findLast(Boolean);

interface SidebarProps {
  runs?: RunSummary[];
  selected?: string;
  onHelp(): void;
  /** The studio's own links, above the runs. */
  children?: ReactNode;
}

export function Sidebar({ runs = [], selected, onHelp, children }: SidebarProps) {
  // It is collapsed only in a narrow window.
  const [isExpanded, setIsExpanded] = useState(false);
  const [filter, setFilter] = useState("");
  const searchText = (run: RunSummary): string => `${run.name} ${run.idea} ${run.location} ${runStatus(run)[1]}`;
  const shown = filter ? runs.filter((run) => searchText(run).toLowerCase().includes(filter.toLowerCase())) : runs;
  return (
    <nav className={`sidebar ${isExpanded ? "expanded" : ""}`} aria-label="Runs">
      <header>
        <IconButton
          icon={PanelLeft}
          label="List of runs"
          aria-expanded={isExpanded}
          onClick={() => setIsExpanded(!isExpanded)}
        />
        <img src={icon} alt="" width={20} height={20} />
        <strong>Troupe</strong>
        <span className="muted">{children ? "Studio" : "Inspector"}</span>
      </header>
      {children}
      <input
        type="search"
        aria-label="Filter the runs"
        placeholder="Filter runs"
        value={filter}
        onChange={({ target }) => setFilter(target.value)}
      />
      <div className="runs">
        {shown.length === 0 && filter && <p className="muted">No run matches.</p>}
        <Virtuoso
          data={shown}
          tabIndex={-1}
          increaseViewportBy={200}
          computeItemKey={(_, run) => run.key}
          itemContent={(_, run) => (
            <a
              href={routeHash({ run: run.key })}
              aria-current={run.key === selected ? "page" : undefined}
              title={run.location}
              onClick={() => setIsExpanded(false)}
            >
              <span className="top">
                <span className="idea">{clip(run.idea || run.name, 200)}</span>
                <span className="spent" title="Cost">
                  {run.usage.calls > 0 && (run.usage.cost === null ? "cost unknown" : dollars(run.usage.cost))}
                </span>
              </span>
              <Badge status={runStatus(run)} />
              <span className="name">{run.location === run.key ? run.name : folderName(run)}</span>
              {run.started > 0 && <time title={date(run.started)}>{ago(run.started)}</time>}
            </a>
          )}
        />
      </div>
      <footer>
        <ThemeSwitch />
        <IconButton icon={Keyboard} label="Keyboard shortcuts" onClick={onHelp} />
      </footer>
    </nav>
  );
}
