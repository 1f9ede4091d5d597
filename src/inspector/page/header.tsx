import { GitFork, Info } from "lucide-react";
import { clip, count, date, dollars, duration, pluralize } from "./parts/format.js";
import { useNow } from "./parts/hooks.js";
import { Badge, runStatus } from "./parts/status.js";
import { describeHalt, findHalts } from "./state/halts.js";
import type { RunModel } from "./state/model.js";
import { go, routeHash } from "./state/route.js";

const MAX_HALTS = 3;

export function Header({ model }: { model: RunModel }) {
  const { run, notes, origin } = model;
  const status = runStatus(run);
  return (
    <header className="run-header">
      <div className="about">
        <h1 title={clip(run.idea, 1000)}>{clip(run.idea || run.name, 300)}</h1>
        <p>
          <span role="status">
            <Badge status={status} />
          </span>
          {status[2] && <span>{status[2]}</span>}
          <span className="muted" title={run.location}>
            {run.started > 0 && `${date(run.started)} · `}
            {run.location}
          </span>
        </p>
      </div>
      <Figures model={model} />
      {run.error && <p className="callout bad">{clip(run.error, 4000)}</p>}
      <Halts model={model} />
      {origin && (
        <p className="origin">
          <GitFork size={13} /> Forked from{" "}
          <a className="link" href={routeHash({ run: origin.run })}>
            run {origin.run.slice(0, 6)}
          </a>{" "}
          at {origin.at}. Calls, tokens and cost include what it inherited, and the time does not.
        </p>
      )}
      {notes.length > 0 && (
        <details className="notes">
          <summary>
            <Info size={13} /> <b>{pluralize(notes.length, "note")}</b> <span>{clip(notes.at(-1) ?? "", 300)}</span>
          </summary>
          <ul>
            {[...new Set(notes)].map((note) => (
              <li key={note}>{note}</li>
            ))}
          </ul>
        </details>
      )}
    </header>
  );
}

/** The time, calls, tokens and cost of a run. */
export function Figures({ model: { run, clock } }: { model: RunModel }) {
  const now = useNow(run.state === "running");
  const { spent = 0, since = now } = clock ?? {};
  const figures = {
    Time: duration(spent + (run.state === "running" ? Math.max(0, now - since) : 0)),
    Calls: count(run.usage.calls),
    Tokens: count(run.usage.inputTokens + run.usage.outputTokens),
    Cost: dollars(run.usage.cost),
  };
  return (
    <dl className="figures">
      {Object.entries(figures).map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

function Halts({ model }: { model: RunModel }) {
  const halts = findHalts(model);
  if (halts.length === 0) return null;
  return (
    <p className="halts">
      {halts.slice(0, MAX_HALTS).map((step) => (
        <button key={step.id} type="button" className="link" onClick={() => go({ step: step.id })}>
          {step.actor} {step.kind === "action" && `(${step.title})`} {describeHalt(model, step)}
        </button>
      ))}
      {halts.length > MAX_HALTS && <span className="muted">and {count(halts.length - MAX_HALTS)} more</span>}
    </p>
  );
}
