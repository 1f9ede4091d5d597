import { Coins } from "lucide-react";
import { type CSSProperties, type ReactNode, useMemo, useState } from "react";
import type { Usage } from "../../run/budget/ledger.js";
import type { StepView } from "../view.js";
import { ActorName, Avatar, actorStyle } from "./parts/actor.js";
import { Empty } from "./parts/controls.js";
import { count, dollars } from "./parts/format.js";
import type { RunModel } from "./state/model.js";
import { routeHash } from "./state/route.js";
import "./cost.css";

const totalTokens = (usage: Usage): number => usage.inputTokens + usage.outputTokens;

/** The most expensive first. */
function totalsBy(steps: readonly StepView[], groupBy: (step: StepView) => string): [string, Usage][] {
  const totals = new Map<string, Usage>();
  for (const step of steps) {
    if (!step.usage) continue;
    const total = totals.get(groupBy(step)) ?? { calls: 0, inputTokens: 0, outputTokens: 0, cost: 0 };
    total.calls += 1;
    total.inputTokens += step.usage.inputTokens;
    total.outputTokens += step.usage.outputTokens;
    total.cost = total.cost === null || step.usage.cost === null ? null : total.cost + step.usage.cost;
    totals.set(groupBy(step), total);
  }
  return [...totals].sort(([, a], [, b]) => (b.cost ?? 0) - (a.cost ?? 0) || totalTokens(b) - totalTokens(a));
}

export function Cost({ model }: { model: RunModel }) {
  const { usage, key } = model.run;
  // biome-ignore lint/correctness/useExhaustiveDependencies: the model changes in place, and only a call adds cost
  const { byActor, byModel, isEstimated } = useMemo(() => {
    const paid = [...model.steps.values()].flatMap((step) => [
      ...(step.failedTries ?? []).map(({ model, usage }) => ({ ...step, title: model, usage })),
      ...(step.usage ? [step] : []),
    ]);
    return {
      byActor: totalsBy(paid, ({ actor }) => actor),
      byModel: totalsBy(paid, ({ title }) => title),
      isEstimated: paid.some((step) => step.usage?.estimated),
    };
  }, [model, usage.calls]);
  if (byActor.length === 0) return <Empty icon={Coins} title="No calls to a model are on record" />;
  const actor = (id: string): ReactNode => (
    <a href={routeHash({ run: key, actor: id })}>
      <Avatar model={model} actor={id} /> <ActorName model={model} actor={id} />
    </a>
  );
  return (
    <section className="cost" aria-label="Cost">
      <Table title="By role" rows={byActor} total={usage} label={actor} style={(id) => actorStyle(model, id)} />
      <Table title="By model" rows={byModel} total={usage} label={(name) => name} />
      {usage.cost === null && <p className="muted">The cost is unknown if the price of a model is unknown.</p>}
      {isEstimated && <p className="muted">Some counts are estimates, because the model's server gave none.</p>}
    </section>
  );
}

interface TableProps {
  title: string;
  rows: [string, Usage][];
  total: Usage;
  label(name: string): ReactNode;
  style?(name: string): CSSProperties;
}

function Table({ title, rows, total, label, style }: TableProps) {
  const [length, setLength] = useState(100);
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
          {rows.slice(0, length).map(([name, usage]) => (
            <tr key={name}>
              <th scope="row">{label(name)}</th>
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
        </tbody>
        <tfoot>
          <tr>
            <th scope="row" colSpan={2}>
              Total
            </th>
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
