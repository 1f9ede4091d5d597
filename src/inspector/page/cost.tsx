import { Coins } from "lucide-react";
import { type CSSProperties, type ReactNode, useMemo, useState } from "react";
import type { Charge, Usage } from "../../run/budget/ledger.js";
import { ActorName, Avatar, actorStyle } from "./parts/actor.js";
import { Empty } from "./parts/controls.js";
import { count, dollars } from "./parts/format.js";
import type { RunModel } from "./state/model.js";
import { routeHash } from "./state/route.js";
import "./cost.css";

const totalTokens = (usage: Usage): number => usage.inputTokens + usage.outputTokens;

/** A line of a table, with the lines that it includes. */
interface Row {
  readonly name: string;
  readonly usage: Usage;
  readonly inside: Map<string, Row>;
}

/** Adds a call to the row at the end of `names`, and to each row around that. */
function addCharge(rows: Map<string, Row>, [name, ...rest]: readonly string[], charge: Charge): void {
  if (name === undefined) return;
  const row = rows.get(name) ?? {
    name,
    usage: { calls: 0, inputTokens: 0, outputTokens: 0, cost: 0 },
    inside: new Map(),
  };
  const { usage } = row;
  usage.calls += 1;
  usage.inputTokens += charge.inputTokens;
  usage.outputTokens += charge.outputTokens;
  usage.cost = usage.cost === null || charge.cost === null ? null : usage.cost + charge.cost;
  rows.set(name, row);
  addCharge(row.inside, rest, charge);
}

/** The most expensive first, each before the rows that it includes. */
function flatten(rows: Map<string, Row>, depth = 0): [Row, number][] {
  return [...rows.values()]
    .sort(({ usage: a }, { usage: b }) => (b.cost ?? 0) - (a.cost ?? 0) || totalTokens(b) - totalTokens(a))
    .flatMap((row): [Row, number][] => [[row, depth], ...flatten(row.inside, depth + 1)]);
}

/** What the total has and no row does. */
function remainder(total: Usage, rows: readonly [Row, number][]): Usage {
  const rest = (of: "calls" | "inputTokens" | "outputTokens" | "cost"): number =>
    rows.reduce((left, [{ usage }, depth]) => left - (depth === 0 ? (usage[of] ?? 0) : 0), total[of] ?? 0);
  const cost = total.cost === null ? null : Math.max(0, rest("cost"));
  return { calls: rest("calls"), inputTokens: rest("inputTokens"), outputTokens: rest("outputTokens"), cost };
}

function tabulate(model: RunModel) {
  const [byActor, byModel] = [new Map<string, Row>(), new Map<string, Row>()];
  let isEstimated = false;
  for (const step of model.steps.values()) {
    const { failedTries = [], usage, title } = step;
    for (const paid of usage ? [...failedTries, { model: title, usage }] : failedTries) {
      const actors = [...model.ancestors(step), step].map(({ actor }) => actor);
      const owners = actors.filter((actor, at) => actor !== actors[at - 1]);
      addCharge(byActor, owners, paid.usage);
      addCharge(byModel, [paid.model], paid.usage);
      isEstimated ||= Boolean(paid.usage.estimated);
    }
  }
  return { byActor: flatten(byActor), byModel: flatten(byModel), isEstimated };
}

export function Cost({ model }: { model: RunModel }) {
  const { usage, key } = model.run;
  // The model changes in place, and counts its changes.
  const { byActor, byModel, isEstimated } = useMemo(() => tabulate(model), [model, model.revision]);
  if (byActor.length + usage.calls === 0) return <Empty icon={Coins} title="No calls to a model are on record" />;
  const actor = (id: string): ReactNode => (
    <a href={routeHash({ run: key, actor: id })}>
      <Avatar model={model} actor={id} /> <ActorName model={model} actor={id} />
    </a>
  );
  return (
    <section className="cost" aria-label="Cost">
      <Table title="By role" rows={byActor} total={usage} label={actor} style={(id) => actorStyle(model, id)} />
      <Table title="By model" rows={byModel} total={usage} label={(name) => name} />
      {byActor.some(([, depth]) => depth > 0) && <p className="muted">A row includes those indented below it.</p>}
      {remainder(usage, byActor).calls > 0 && (
        <p className="muted">
          Other calls were made by runs that this one's code started, or before its journal begins.
        </p>
      )}
      {usage.cost === null && <p className="muted">The cost is unknown if the price of a model is unknown.</p>}
      {isEstimated && <p className="muted">Some counts are estimates, because the model's server gave none.</p>}
    </section>
  );
}

interface TableProps {
  title: string;
  rows: [row: Row, depth: number][];
  total: Usage;
  label(name: string): ReactNode;
  style?(name: string): CSSProperties;
}

function Table({ title, rows, total, label, style }: TableProps) {
  const [length, setLength] = useState(100);
  const other = remainder(total, rows);
  const share = (usage: Usage): number =>
    total.cost ? (usage.cost ?? 0) / total.cost : totalTokens(usage) / (totalTokens(total) || 1);
  const cells = ({ calls, inputTokens, outputTokens, cost }: Usage): ReactNode => (
    <>
      <td>{count(calls)}</td>
      <td>{count(inputTokens)}</td>
      <td>{count(outputTokens)}</td>
      <td>{dollars(cost)}</td>
    </>
  );
  return (
    <div>
      <table aria-label={title}>
        <thead>
          <tr>
            {[title, `Share of ${total.cost ? "cost" : "tokens"}`, "Calls", "Tokens in", "Tokens out", "Cost"].map(
              (name) => (
                <th key={name}>{name}</th>
              ),
            )}
          </tr>
        </thead>
        <tbody>
          {rows.slice(0, length).map(([{ name, usage }, depth], index) => (
            // biome-ignore lint/suspicious/noArrayIndexKey: one name may be inside several rows
            <tr key={index} className={depth > 0 ? "nested" : undefined}>
              <th scope="row" style={depth > 0 ? { paddingLeft: 14 + depth * 18 } : undefined}>
                {label(name)}
              </th>
              <td>
                <div className="share tinted" style={style?.(name)}>
                  <span>
                    <i style={{ width: `${share(usage) * 100}%` }} />
                  </span>
                  {Math.round(share(usage) * 100)}%
                </div>
              </td>
              {cells(usage)}
            </tr>
          ))}
          {other.calls > 0 && (
            <tr>
              <th scope="row">Other calls</th>
              <td />
              {cells(other)}
            </tr>
          )}
        </tbody>
        <tfoot>
          <tr>
            <th scope="row">Total</th>
            <td />
            {cells(total)}
          </tr>
        </tfoot>
      </table>
      {rows.length > length && (
        <button type="button" className="more" onClick={() => setLength(rows.length)}>
          Show all {count(rows.length)}
        </button>
      )}
    </div>
  );
}
