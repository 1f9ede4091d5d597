import { Download, File, FileImage, FolderOpen, Link2 } from "lucide-react";
import { useState } from "react";
import { Virtuoso } from "react-virtuoso";
import type { FileView, WorkspaceView } from "../../control-view.js";
import { Empty } from "../parts/controls.js";
import { count, pluralize } from "../parts/format.js";
import { Plain, Prose } from "../parts/text.js";
import { token } from "../state/api.js";
import type { RunModel } from "../state/model.js";
import { Diff, fileSize, Problem } from "./parts.js";
import { studioPath, useFetch, usePoll } from "./requests.js";
import "./workspace.css";

const maxPlots = 12;
const isImage = (path: string): boolean => /\.(png|jpe?g|gif|webp|svg)$/i.test(path);

/** The tab with the files of a run. */
export function Workspace({ model: { run } }: { model: RunModel }) {
  const pause = (): number | undefined => (run.state === "running" ? 2000 : undefined);
  const { value, error } = usePoll<WorkspaceView>(studioPath("workspace", { run: run.key }), pause, run.state) ?? {};
  const [chosen, setChosen] = useState<string>();
  if (error)
    return (
      <Empty icon={FolderOpen} title="Its files cannot be shown">
        <p>{error}</p>
      </Empty>
    );
  if (!value) return <p className="empty muted">Loading…</p>;
  const { folder, files, isShared, isPartial } = value;
  if (files.length === 0)
    return <Empty icon={FolderOpen} title={folder ? `${folder} is empty` : "This run has used no files"} />;
  const plots = files.filter(({ path, isLink }) => isImage(path) && !isLink);
  const selected = files.find(({ path }) => path === chosen) ?? (plots.length > 0 ? undefined : files[0]);
  return (
    <section className="workspace" aria-label="Workspace">
      <header>
        <p>
          <b>{folder}</b>{" "}
          <span className="muted">
            {isPartial ? `The first ${count(files.length)} files` : pluralize(files.length, "file")}, as they are now.
            {isShared && " Other runs may have used this folder too."}
          </span>
        </p>
        <a className="button" download href={studioPath("workspace/archive", { run: run.key, token })}>
          <Download size={13} /> Download all
        </a>
      </header>
      <nav aria-label="Files of the workspace">
        {plots.length > 0 && (
          <button type="button" aria-current={!selected} onClick={() => setChosen(undefined)}>
            <FileImage size={14} /> <span className="path">All images</span>{" "}
            <span className="muted">{count(plots.length)}</span>
          </button>
        )}
        <Virtuoso
          data={files}
          tabIndex={-1}
          itemContent={(_, { path, size, isLink }) => (
            <button type="button" title={path} aria-current={path === selected?.path} onClick={() => setChosen(path)}>
              {isLink ? <Link2 size={14} /> : isImage(path) ? <FileImage size={14} /> : <File size={14} />}
              <span className="path">{path}</span> <span className="muted">{isLink ? "link" : fileSize(size)}</span>
            </button>
          )}
        />
      </nav>
      <div key={selected?.path} className={selected ? "preview" : "preview plots"}>
        {(selected ? [selected] : plots.slice(0, maxPlots)).map(({ path, size }) => (
          <Preview key={path} run={run.key} path={path} revision={`${size} ${run.state}`} />
        ))}
        {!selected && plots.length > maxPlots && (
          <p className="muted">Choose the other {count(plots.length - maxPlots)} in the list.</p>
        )}
      </div>
    </section>
  );
}

/** One file of a run. HTML is shown as its source. */
export function Preview({ run, path, revision }: { run: string; path: string; revision?: string }) {
  const { value, error } = useFetch<FileView>(studioPath("workspace/preview", { run, path }), revision) ?? {};
  return (
    <figure className="file">
      <figcaption>
        <span className="path">{path}</span>
        {value && (
          <a
            className="link"
            download
            href={studioPath("workspace/download", { run, path, token })}
            aria-label={`Download ${path}`}
          >
            <Download size={13} /> {fileSize(value.size)}
          </a>
        )}
      </figcaption>
      <Problem text={error} />
      {value && <Content path={path} {...value} />}
    </figure>
  );
}

function Content({ path, text, image, isCut }: FileView & { path: string }) {
  if (image) return <img src={image} alt={path} />;
  if (text === undefined)
    return <p className="muted">It is not text, or is too large an image. Download it to open it.</p>;
  const Text = /\.(diff|patch)$/i.test(path) ? Diff : /\.md$/i.test(path) ? Prose : Plain;
  return (
    <>
      {isCut && <p className="callout">Only its start is shown. Download it for the rest.</p>}
      {text === "" ? <p className="muted">It is empty.</p> : <Text text={text} />}
    </>
  );
}
