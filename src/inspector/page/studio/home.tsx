import { FileCode, type LucideIcon, Pencil, Workflow } from "lucide-react";
import { useEffect } from "react";
import type { StudioFile } from "../../studio-view.js";
import { FileRuns } from "../control/file-runs.js";
import { useTargets } from "../control/requests.js";
import { NewWorkflow } from "../editor/new-workflow.js";
import { routeHash } from "../state/route.js";
import { refreshFiles, useFiles } from "./files.js";

interface FileAction {
  /** It is opened with the field `file`. */
  readonly page: string;
  readonly label: string;
  readonly icon: LucideIcon;
  readonly kinds: readonly StudioFile["kind"][];
}

/** What can be done with a file. */
const actions: readonly FileAction[] = [{ page: "edit", label: "Edit", icon: Pencil, kinds: ["workflow"] }];

/** The list of loaded files. */
export function Home() {
  const files = useFiles();
  const targets = useTargets()?.value;
  useEffect(() => {
    document.title = "Files · Troupe";
    void refreshFiles();
  }, []);
  return (
    <div className="studio-page">
      <header>
        <h1>Files</h1>
        <NewWorkflow />
      </header>
      {files?.length === 0 && <p className="muted">There is no workflow below this folder yet.</p>}
      <ul className="file-list" aria-label="Files">
        {files?.map(({ path, kind }) => (
          <li key={path}>
            {kind === "workflow" ? <Workflow size={16} /> : <FileCode size={16} />}
            <span className="path">{path}</span>
            {actions
              .filter(({ kinds }) => kinds.includes(kind))
              .map(({ page, label, icon: Icon }) => (
                <a key={page} className="button" href={routeHash({ page, file: path })} aria-label={`${label} ${path}`}>
                  <Icon size={13} /> {label}
                </a>
              ))}
            <FileRuns path={path} view={targets?.find((each) => each.path === path)} />
          </li>
        ))}
      </ul>
    </div>
  );
}
