import { FileCode, Pencil, Workflow } from "lucide-react";
import { useEffect } from "react";
import { FileRuns } from "../control/file-runs.js";
import { useTargets, useTitle } from "../control/requests.js";
import { NewWorkflow } from "../editor/new-workflow.js";
import { routeHash } from "../state/route.js";
import { refreshFiles, useFiles } from "./files.js";

/** The list of loaded files. */
export function Home() {
  const files = useFiles();
  const targets = useTargets()?.value;
  useTitle("Files");
  useEffect(() => void refreshFiles(), []);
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
            {kind === "workflow" && (
              <a className="button" href={routeHash({ page: "edit", file: path })} aria-label={`Edit ${path}`}>
                <Pencil size={13} /> Edit
              </a>
            )}
            <FileRuns path={path} view={targets?.find((each) => each.path === path)} />
          </li>
        ))}
      </ul>
    </div>
  );
}
