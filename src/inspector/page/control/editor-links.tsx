import { Pencil } from "lucide-react";
import type { FileVersion } from "../../editor-view.js";
import { readUnsaved } from "../editor/unsaved.js";
import { routeHash } from "../state/route.js";
import { useFiles } from "../studio/files.js";
import { studioPath, useFetch } from "./requests.js";

/** Leads to the editor, if the file is a workflow. With `run`, the graph there has that run's marks. */
export function EditLink({ file, run }: { file: string | undefined; run?: string }) {
  const isWorkflow = useFiles()?.some(({ path, kind }) => path === file && kind === "workflow");
  return isWorkflow ? (
    <a className="button" href={routeHash({ page: "edit", file, run })}>
      <Pencil size={13} /> Open in the editor
    </a>
  ) : null;
}

/** Says so if the editor has changes to a workflow that a run would lack. */
export function UnsavedNote({ file }: { file: string }) {
  const saved = useFetch<FileVersion>(studioPath("workflow", { file }))?.value;
  return saved && readUnsaved(saved.id) ? (
    <p className="callout">The editor has unsaved changes to {file}. The run uses the saved file, without them.</p>
  ) : null;
}
