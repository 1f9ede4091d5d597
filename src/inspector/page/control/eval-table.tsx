import type { SavedEvalReport } from "../../../evals/report/schema.js";
import type { EvalResultView, EvalRowView, EvalTableView } from "../../control-view.js";
import { count, date, dollars, duration, pluralize } from "../parts/format.js";
import { Badge } from "../parts/status.js";
import { routeHash, useRoute } from "../state/route.js";
import { evalStatus, formatScore } from "./evals.js";
import { Problem } from "./parts.js";
import { studioPath, usePoll, useTitle } from "./requests.js";

const pageSize = 100;
const statusWords = { done: "", failed: "Failed", waiting: "Waiting", unfinished: "Unfinished", notRun: "Not run" };
const tones = { better: "good", worse: "bad", unclear: "quiet" } as const;

/** `#/eval?folder=&only=&from=` */
export function EvalTable() {
  const { folder = "", only, from } = useRoute<"folder" | "only" | "from">();
  const pause = (view?: EvalTableView): number | undefined => (view?.report.reason === "running" ? 5000 : undefined);
  const { value, error } = usePoll(studioPath("eval", { folder, only, from }), pause) ?? {};
  useTitle(folder);
  if (!value)
    return <div className="studio-page">{error ? <Problem text={error} /> : <p className="muted">Loading…</p>}</div>;
  const { report, baseline, baselineError, rows, total } = value;
  const hasBaseline = baseline !== undefined && !baselineError;
  const first = Number(from ?? 0);
  const pageLink = (label: string, to: number) => (
    <a className="button" href={routeHash({ page: "eval", folder, only, from: String(Math.max(0, to)) })}>
      {label}
    </a>
  );
  const filters = Object.entries({
    All: undefined,
    ...(report.comparison && { Worse: "worse", Better: "better" }),
    Failed: "failed",
  });
  return (
    <div className="studio-page wide eval">
      <header>
        <h1>{folder.replace(/^storage\/(evals\/)?/, "")}</h1>
        <Badge status={evalStatus(report)} />
      </header>
      <p className="muted">
        {date(Date.parse(report.started))} · {pluralize(report.cases, "case")} · {duration(report.seconds * 1000)} ·{" "}
        {pluralize(report.usage.calls, "paid call")} ·{" "}
        {report.usage.cost === null ? "cost unknown" : dollars(report.usage.cost)}
        {baseline !== undefined && (
          <>
            {" · baseline "}
            <a className="link" href={routeHash({ page: "eval", folder: baseline })}>
              {baseline}
            </a>
          </>
        )}
      </p>
      <Problem text={[...new Set([report.error?.message ?? [], report.failures].flat())].join("\n")} />
      <Problem text={baselineError && `The baseline's rows cannot be shown. ${baselineError}`} />
      {report.warnings.length > 0 && (
        <p className="callout">{report.warnings.map(({ message }) => message).join("\n")}</p>
      )}
      <Scores report={report} />
      <nav className="tabs" aria-label="Rows">
        {filters.map(([label, name]) => (
          <a
            key={label}
            href={routeHash({ page: "eval", folder, only: name })}
            aria-current={name === only ? "page" : undefined}
          >
            {label} {name === only && <span className="count">{count(total)}</span>}
          </a>
        ))}
      </nav>
      <table className="cases">
        <thead>
          <tr>
            <th>Case</th>
            {hasBaseline && <th>Baseline</th>}
            <th>{hasBaseline ? "This eval" : "Result"}</th>
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <Case key={`${row.repetition} ${row.id}`} row={row} hasBaseline={hasBaseline} repeats={report.repeat > 1} />
          ))}
        </tbody>
      </table>
      <p className="toolbar">
        <span>
          {total === 0 ? "No rows" : `Rows ${count(first + 1)} to ${count(first + rows.length)} of ${count(total)}`}
        </span>
        {first > 0 && pageLink("Previous", first - pageSize)}
        {first + pageSize < total && pageLink("Next", first + pageSize)}
      </p>
    </div>
  );
}

function Scores({ report: { summaries, comparison } }: { report: SavedEvalReport }) {
  return (
    <ul className="scores" aria-label="Scores">
      {Object.entries(summaries).map(([name, { mean, interval, labelledBy, errors }]) => {
        const compared = comparison?.scores[name];
        return (
          <li key={name}>
            <h2>{name}</h2>
            <p>
              <b>{formatScore(mean)}</b>{" "}
              {interval && <span className="muted">95%: {interval.map(formatScore).join(" to ")}</span>}
            </p>
            {errors > 0 && <p className="muted">It failed on {pluralize(errors, "row")}, which the mean leaves out</p>}
            {labelledBy.length > 0 && <p className="muted">Model-labelled by {labelledBy.join(", ")}</p>}
            {compared && (
              <>
                <p className="muted">
                  From {formatScore(compared.baselineMean)} to {formatScore(compared.mean)} in{" "}
                  {pluralize(compared.cases, "compared case")}
                </p>
                <p className="muted">
                  <Badge status={[tones[compared.verdict], compared.verdict]} /> {count(compared.better.length)} better,{" "}
                  {count(compared.worse.length)} worse,{" "}
                  {compared.p < 0.001 ? "p < 0.001" : `p = ${formatScore(compared.p)}`}
                </p>
              </>
            )}
          </li>
        );
      })}
    </ul>
  );
}

function Case({ row, hasBaseline, repeats }: { row: EvalRowView; hasBaseline: boolean; repeats: boolean }) {
  const { id, repetition, input, expected, result, baseline, isChanged } = row;
  return (
    <tr>
      <th scope="row">
        <p>
          <b>{id}</b> {repeats && <span className="chip">#{repetition}</span>}{" "}
          {isChanged && <span className="chip">changed, not compared</span>}
        </p>
        <p>{input}</p>
        {expected !== undefined && <p className="muted">Expected: {expected}</p>}
        {result?.run && baseline?.run && (
          <a className="link" href={routeHash({ page: "case", folder: result.run, baseline: baseline.run })}>
            Compare
          </a>
        )}
      </th>
      {hasBaseline && <Result label="Baseline" result={baseline} />}
      <Result label="This eval" result={result} before={isChanged ? undefined : baseline} />
    </tr>
  );
}

function Result({ label, result, before }: { label: string; result?: EvalResultView; before?: EvalResultView }) {
  if (!result)
    return (
      <td className="muted" data-label={label}>
        It has no such row.
      </td>
    );
  const { status, scores, reasons, scorerErrors, output, error, run } = result;
  return (
    <td data-label={label}>
      <p className="marks">
        {Object.entries(scores).map(([name, score]) => {
          const change = Math.sign(score - (before?.scores[name] ?? score));
          return (
            <span key={name} className={`chip ${["worse", "", "better"][change + 1]}`}>
              {name} {formatScore(score)} {["↓", "", "↑"][change + 1]}
            </span>
          );
        })}
        {Object.keys(scorerErrors).map((name) => (
          <span key={name} className="chip">
            {name}: no score
          </span>
        ))}
        {status !== "done" && <Badge status={[status === "failed" ? "bad" : "quiet", statusWords[status]]} />}
        {run && (
          <a className="link" href={routeHash({ page: "case", folder: run })}>
            Open run
          </a>
        )}
      </p>
      <p>{output}</p>
      {error && <p className="error">{error}</p>}
      {Object.entries(scorerErrors).map(([name, message]) => (
        <p key={name} className="error">
          The scorer {name} failed: {message}
        </p>
      ))}
      {Object.entries(reasons).map(([name, reason]) => (
        <p key={name} className="muted">
          {name}: {reason}
        </p>
      ))}
    </td>
  );
}
