import { FileWarning, FlaskConical } from "lucide-react";
import { useEffect, useState } from "react";
import type { SavedEvalReport } from "../../../evals/report/schema.js";
import type { EvalView } from "../../control-view.js";
import { Command, Empty } from "../parts/controls.js";
import { date, pluralize } from "../parts/format.js";
import { Badge, type Status } from "../parts/status.js";
import { routeHash, useRoute } from "../state/route.js";
import { Problem } from "./parts.js";
import { post, studioPath, usePoll, useTitle } from "./requests.js";
import "./evals.css";

export const formatScore = (score: number): string => String(Number(score.toFixed(3)));

const stops: Record<SavedEvalReport["reason"], Status> = {
  done: ["good", "Passed"],
  // A killed eval has this reason too.
  running: ["quiet", "Unfinished"],
  budget: ["attention", "Out of budget"],
  waiting: ["attention", "Waiting"],
  unavailable: ["attention", "Model unavailable"],
  aborted: ["quiet", "Cancelled"],
  failed: ["bad", "Failed"],
};

export function evalStatus({ reason, failures }: SavedEvalReport): Status {
  return reason === "done" && failures.length > 0 ? ["bad", "Not passed"] : stops[reason];
}

/** `#/evals` */
export function Evals() {
  const { value: evals, error } = usePoll<EvalView[]>(studioPath("evals"), () => 5000) ?? {};
  useTitle("Evals");
  if (evals?.length === 0)
    return (
      <Empty icon={FlaskConical} title="No evals yet">
        <p>Evals that are saved below storage appear here. To run one:</p>
        <Command text="troupe eval team.ts cases.csv --scorer exact" />
      </Empty>
    );
  return (
    <div className="studio-page">
      <header>
        <h1>Evals</h1>
      </header>
      <Problem text={error} />
      <ul className="file-list" aria-label="Evals">
        {evals?.map(({ folder, report, error }) => (
          <li key={folder}>
            <FlaskConical size={16} />
            <span className="path">
              <a className="link" href={routeHash({ page: "eval", folder })}>
                {folder.replace(/^storage\/(evals\/)?/, "")}
              </a>
              {report && (
                <span className="muted about">
                  {date(Date.parse(report.started))} · {pluralize(report.cases, "case")}
                </span>
              )}
            </span>
            {Object.entries(report?.summaries ?? {}).map(([name, { mean, errors }]) => (
              <span key={name} className="chip">
                {name} {formatScore(mean)}
                {errors > 0 && `, ${pluralize(errors, "row")} not scored`}
              </span>
            ))}
            {report ? <Badge status={evalStatus(report)} /> : <Problem text={error} />}
          </li>
        ))}
      </ul>
    </div>
  );
}

/** `#/case?folder=&baseline=`. It leads on to the run in that folder, or to its comparison with the baseline's. */
export function EvalRun() {
  const { folder, baseline } = useRoute<"folder" | "baseline">();
  const [error, setError] = useState<string>();
  useEffect(() => {
    let isLeft = false;
    const open = async (): Promise<void> => {
      const own = await post<{ run: string }>("eval-run", { folder });
      const other = baseline === undefined ? undefined : await post<{ run: string }>("eval-run", { folder: baseline });
      if (isLeft) return;
      if (own.error ?? other?.error) return setError(own.error ?? other?.error);
      location.replace(
        routeHash(other ? { page: "compare", a: other.value?.run, b: own.value?.run } : { run: own.value?.run }),
      );
    };
    void open();
    return () => {
      isLeft = true;
    };
  }, [folder, baseline]);
  if (!error) return <p className="empty muted">Loading…</p>;
  return (
    <Empty icon={FileWarning} title="This run could not be opened">
      <p>{error}</p>
    </Empty>
  );
}
