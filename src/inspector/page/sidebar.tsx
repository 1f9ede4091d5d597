import { Keyboard, PanelLeft } from "lucide-react";
import { useState } from "react";
import { Virtuoso } from "react-virtuoso";
import type { RunSummary } from "../view.js";
import icon from "./icon.svg";
import { IconButton } from "./parts/controls.js";
import { ago, clip, date } from "./parts/format.js";
import { Badge, statusOf } from "./parts/status.js";
import { hashOf } from "./state/route.js";
import { ThemeSwitch } from "./theme.js";
import "./sidebar.css";

/** It tells a fork from its original, and is by default the run's name. */
const folderOf = ({ location }: RunSummary): string | undefined => location.split(/[\\/]/).findLast(Boolean);

export function Sidebar({ runs = [], chosen, onHelp }: { runs?: RunSummary[]; chosen?: string; onHelp(): void }) {
  // Only a narrow window folds it away.
  const [isOut, setIsOut] = useState(false);
  const [filter, setFilter] = useState("");
  const textOf = (run: RunSummary): string => `${run.name} ${run.idea} ${run.location} ${statusOf(run)[1]}`;
  const shown = runs.filter((run) => textOf(run).toLowerCase().includes(filter.toLowerCase()));
  return (
    <nav className={`sidebar ${isOut ? "out" : ""}`} aria-label="Runs">
      <header>
        <IconButton icon={PanelLeft} label="List of runs" aria-expanded={isOut} onClick={() => setIsOut(!isOut)} />
        <img src={icon} alt="" width={20} height={20} />
        <strong>Troupe</strong>
        <span className="muted">Inspector</span>
      </header>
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
              href={hashOf({ run: run.key })}
              aria-current={run.key === chosen ? "page" : undefined}
              title={run.location}
              onClick={() => setIsOut(false)}
            >
              <span className="idea">{clip(run.idea || run.name, 200)}</span>
              <Badge status={statusOf(run)} />
              <span className="name">{run.location === run.key ? run.name : folderOf(run)}</span>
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
