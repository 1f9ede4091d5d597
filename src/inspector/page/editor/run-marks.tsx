import { X } from "lucide-react";
import type { ReactNode } from "react";
import type { StepView } from "../../view.js";
import { Problem } from "../control/parts.js";
import { StopButton, unsavedError, useControl, useStepsOnRunPage } from "../control/run-controls.js";
import { IconButton } from "../parts/controls.js";
import { clip } from "../parts/format.js";
import { Badge, runStatus } from "../parts/status.js";
import { Questions } from "../questions/questions.js";
import { useRun } from "../state/connection.js";
import type { RunModel } from "../state/model.js";
import { go, routeHash } from "../state/route.js";

/** How a node stands in a run. */
export interface RunMark {
  readonly state: StepView["state"];
  readonly executions: number;
}

/** The mark of a node that has run. In a subgraph, its id follows those of the nodes around it, with dots. */
export function markOf(model: RunModel | undefined, id: string): RunMark | undefined {
  const steps = [...(model?.actors.get(id)?.steps.values() ?? [])];
  const executions = steps.filter(({ kind }) => kind === "node");
  const last = executions.at(-1);
  if (!last) return undefined;
  const isWaiting = last.state === "running" && steps.some(({ state }) => state === "waiting");
  return { state: isWaiting ? "waiting" : last.state, executions: executions.length };
}

function RunState({ model: { run } }: { model: RunModel }) {
  const control = useControl(run);
  return (
    <>
      <Badge status={runStatus(run)} />
      <span className="about">{clip(run.idea, 300)}</span>
      {run.state === "running" && control?.job && <StopButton run={run.key} job={control.job} />}
      <Problem text={run.error ?? unsavedError(run, control)} />
    </>
  );
}

interface WithRunProps {
  runKey: string;
  /** Whether the graph has unsaved changes. */
  isDirty: boolean;
  children(model?: RunModel): ReactNode;
}

/** Follows a run, with a line about it above `children` and its open questions below. */
export function WithRun({ runKey, isDirty, children }: WithRunProps) {
  const { model, isDisconnected } = useRun(runKey);
  useStepsOnRunPage(runKey);
  const unknown = isDisconnected ? "The run cannot be reached. Trying again…" : "Loading the run…";
  return (
    <>
      <section className="editor-run" aria-label="Run">
        {model && !isDisconnected ? <RunState model={model} /> : <span className="about">{unknown}</span>}
        <a className="link" href={routeHash({ run: runKey })}>
          Open the run
        </a>
        <IconButton icon={X} label="Stop showing the run" onClick={() => go({ run: undefined })} />
      </section>
      {isDirty && <p className="editor-notice">The run does not have your unsaved changes.</p>}
      {children(model)}
      {model && <Questions model={model} />}
    </>
  );
}
