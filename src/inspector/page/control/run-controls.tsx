import { Columns2, MessageCircle, Play, Square } from "lucide-react";
import { useEffect, useState } from "react";
import type { ControlView, ResumeView } from "../../control-view.js";
import type { RunSummary } from "../../view.js";
import { Dialog } from "../parts/controls.js";
import { pluralize } from "../parts/format.js";
import type { RunModel } from "../state/model.js";
import { routeHash, useRoute } from "../state/route.js";
import { useFiles } from "../studio/files.js";
import { EditLink } from "./editor-links.js";
import { EditDialog, forkNotes } from "./fork.js";
import { Problem, Row } from "./parts.js";
import { post, studioPath, useFetch, usePoll } from "./requests.js";
import { StartForm } from "./start-form.js";

export function canResume({ state, reason }: RunSummary): boolean {
  return state === "killed" || (state === "stopped" && reason !== "done");
}

/** What the studio knows of a run besides what is saved. */
export function useControl({ key, location, state, updated }: RunSummary): ControlView | undefined {
  const isRunning = state === "running";
  const pause = (view: ControlView | undefined): number | undefined =>
    isRunning || !view || view.job ? 1000 : undefined;
  return usePoll(studioPath("control", { run: key, location }), pause, isRunning || `${state} ${updated}`)?.value;
}

/** For a page with parts of a run. A step that they open is shown on the run's own page. */
export function useStepsOnRunPage(run: string): void {
  const { step } = useRoute();
  useEffect(() => {
    if (step !== undefined) location.replace(routeHash({ run, step }));
  }, [step, run]);
}

/** Why its process ended, if the saved run does not say. */
export function unsavedError(run: RunSummary, control: ControlView | undefined): string | undefined {
  return run.state === "killed" ? control?.error : undefined;
}

export function StopButton({ run, job }: { run: string; job: ControlView["job"] }) {
  const [state, setState] = useState<{ isAsked?: boolean; error?: string }>({});
  const isStopping = state.isAsked || job === "stopping";
  const stop = async (): Promise<void> => {
    setState({ isAsked: true });
    const { error } = await post("stop", { run });
    if (error) setState({ error });
  };
  return (
    <>
      <button type="button" className="button" disabled={isStopping} onClick={({ detail }) => detail < 2 && stop()}>
        <Square size={12} /> {isStopping ? "Stopping…" : "Stop"}
      </button>
      <Problem text={state.error} />
    </>
  );
}

/** The buttons below the header of a run. */
export function RunControls({ model }: { model: RunModel }) {
  const { run, origin } = model;
  const control = useControl(run);
  const [isResuming, setIsResuming] = useState(false);
  const warnings = [...(forkNotes.get(run.key) ?? []), ...(control?.warnings ?? [])];
  return (
    <div className="run-controls">
      {run.state === "running" && control?.job && <StopButton run={run.key} job={control.job} />}
      {control?.thread ? (
        <a className="button" href={routeHash({ page: "chat", file: control.thread.file, thread: control.thread.id })}>
          <MessageCircle size={13} /> Open its chat
        </a>
      ) : (
        control &&
        canResume(run) && (
          <button type="button" className="button primary" onClick={({ detail }) => detail < 2 && setIsResuming(true)}>
            <Play size={13} /> {run.isNewFork ? "Run the fork" : "Resume"}
          </button>
        )
      )}
      <a className="button" href={routeHash({ page: "compare", a: origin?.run ?? run.key, b: origin && run.key })}>
        <Columns2 size={13} /> {origin ? "Compare with the original" : "Compare"}
      </a>
      {run.name !== "team" && <RunInEditor run={run.key} />}
      {run.state === "running" && control && !control.job && (
        <span className="muted">It can be stopped only where it was started.</span>
      )}
      <Problem text={unsavedError(run, control)} />
      {warnings.length > 0 && (
        <details className="notes">
          <summary>
            <b>{pluralize(warnings.length, "warning")}</b> <span>{warnings.at(-1)}</span>
          </summary>
          <ul>
            {[...new Set(warnings)].map((warning) => (
              <li key={warning}>{warning}</li>
            ))}
          </ul>
        </details>
      )}
      {isResuming && <ResumeDialog run={run} onClose={() => setIsResuming(false)} />}
      <EditDialog run={run.key} />
    </div>
  );
}

function RunInEditor({ run }: { run: string }) {
  return <EditLink file={useFetch<ResumeView>(studioPath("resume", { run }))?.value?.file} run={run} />;
}

function ResumeDialog({ run, onClose }: { run: RunSummary; onClose(): void }) {
  const { value: saved, error } = useFetch<ResumeView>(studioPath("resume", { run: run.key })) ?? {};
  const files = useFiles();
  const [chosen, setChosen] = useState<string>();
  const file = chosen ?? saved?.file ?? "";
  return (
    <Dialog label="Resume the run" onClose={onClose}>
      <div className="studio-dialog">
        <h2>{run.isNewFork ? "Run the fork" : "Resume the run"}</h2>
        <p className="muted">It goes on with the file as it is now. No recorded call is paid for again.</p>
        <Problem text={error} />
        {saved && (
          <Row name="File" hint={saved.file ? undefined : "The run names none of the loaded files"}>
            {(id) => (
              <select id={id} value={file} onChange={({ target }) => setChosen(target.value)}>
                {file === "" && <option value="">Choose its file</option>}
                {files?.map(({ path }) => (
                  <option key={path} value={path}>
                    {path}
                  </option>
                ))}
              </select>
            )}
          </Row>
        )}
        {saved && file !== "" && <StartForm file={file} resume={{ ...saved, run: run.key }} onStarted={onClose} />}
      </div>
    </Dialog>
  );
}
