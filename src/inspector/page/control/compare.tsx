import { diffArrays, diffWordsWithSpace } from "diff";
import { Columns2 } from "lucide-react";
import { memo, useMemo, useState } from "react";
import type { ChangesView } from "../../control-view.js";
import type { MessageView, RunSummary } from "../../view.js";
import { Figures } from "../header.js";
import { ActorName } from "../parts/actor.js";
import { Empty } from "../parts/controls.js";
import { clip, count, date, pluralize } from "../parts/format.js";
import { Badge, runStatus } from "../parts/status.js";
import { Plain } from "../parts/text.js";
import { useRun, useRuns } from "../state/connection.js";
import type { RunModel } from "../state/model.js";
import { go, routeHash, useRoute } from "../state/route.js";
import { Diff, Problem } from "./parts.js";
import { studioPath, useFetch, useTitle } from "./requests.js";
import { Preview } from "./workspace.js";
import "./compare.css";

const maxOptions = 300;
const pageSize = 100;
/** Longer texts are shown without marks. */
const maxMarkedLength = 12_000;

/** `#/compare?a=&b=` */
export function Compare() {
  const { a, b } = useRoute<"a" | "b">();
  const { runs = [] } = useRuns();
  useTitle("Compare");
  return (
    <div className="studio-page wide compare">
      <header>
        <h1>Compare</h1>
      </header>
      <div className="pair">
        <Choice label="First run" runs={runs} chosen={a} onChange={(key) => go({ a: key })} />
        <Choice label="Second run" runs={runs} chosen={b} onChange={(key) => go({ b: key })} />
      </div>
      {a && b ? <Runs key={`${a} ${b}`} a={a} b={b} /> : <Empty icon={Columns2} title="Choose two runs" />}
    </div>
  );
}

function Choice({
  label,
  runs,
  chosen = "",
  onChange,
}: {
  label: string;
  runs: RunSummary[];
  chosen?: string;
  onChange(key: string): void;
}) {
  return (
    <select aria-label={label} value={chosen} onChange={({ target }) => onChange(target.value)}>
      {chosen === "" && <option value="">Choose a run</option>}
      {runs
        .filter(({ key }, index) => index < maxOptions || key === chosen)
        .map(({ key, idea, name, started }) => (
          <option key={key} value={key}>
            {clip(idea || name, 50)} · {date(started)} · {key.slice(0, 6)}
          </option>
        ))}
    </select>
  );
}

function Runs({ a, b }: { a: string; b: string }) {
  const [first, second] = [useRun(a), useRun(b)];
  const { view } = useRoute();
  if (!first.model || !second.model) {
    const isLost = [first, second].some(({ model, isDisconnected }) => !model && isDisconnected);
    return (
      <p className="empty muted">{isLost ? "One of these runs could not be loaded. Trying again…" : "Loading…"}</p>
    );
  }
  return (
    <>
      <div className="pair">
        <Side model={first.model} />
        <Side model={second.model} />
      </div>
      <nav className="tabs" aria-label="Views">
        {[undefined, "files"].map((name) => (
          <a
            key={name ?? ""}
            href={routeHash({ page: "compare", a, b, view: name })}
            aria-current={name === view ? "page" : undefined}
          >
            {name ? "Files" : "Conversation"}
          </a>
        ))}
      </nav>
      {view === "files" ? (
        <Changes a={a} b={b} revision={`${first.model.run.state} ${second.model.run.state}`} />
      ) : (
        <Messages first={first.model} second={second.model} />
      )}
    </>
  );
}

function Side({ model }: { model: RunModel }) {
  const { run } = model;
  return (
    <div className="side">
      <p>
        <Badge status={runStatus(run)} />
        <a className="link" href={routeHash({ run: run.key })}>
          Open
        </a>
      </p>
      <Figures model={model} />
    </div>
  );
}

type Pair = readonly [MessageView | undefined, MessageView | undefined];

/** Puts the messages of the same sender and action beside each other, in their order. */
function align(first: readonly MessageView[], second: readonly MessageView[]): Pair[] {
  const [left, right] = [first, second].map((messages) => messages.map(({ actor, cause }) => `${actor}\n${cause}`));
  const parts = diffArrays(left ?? [], right ?? [], { timeout: 300 });
  if (!parts) return Array.from({ length: Math.max(first.length, second.length) }, (_, at) => [first[at], second[at]]);
  let [a, b] = [0, 0];
  return parts.flatMap(({ value, added, removed }) =>
    value.map((): Pair => [added ? undefined : first[a++], removed ? undefined : second[b++]]),
  );
}

function Messages({ first, second }: { first: RunModel; second: RunModel }) {
  const [onlyDifferent, setOnlyDifferent] = useState(false);
  const [limit, setLimit] = useState(pageSize);
  // biome-ignore lint/correctness/useExhaustiveDependencies: a model's messages grow in place
  const pairs = useMemo(
    () => align(first.messages, second.messages),
    [first, second, first.messages.length, second.messages.length],
  );
  const different = pairs.filter(([a, b]) => a?.content !== b?.content);
  const shown = onlyDifferent ? different : pairs;
  return (
    <section aria-label="Messages">
      <p className="toolbar">
        <span>
          {count(different.length)} of {pluralize(pairs.length, "message")}{" "}
          {different.length === 1 ? "differs" : "differ"}
        </span>
        <label>
          <input type="checkbox" checked={onlyDifferent} onChange={({ target }) => setOnlyDifferent(target.checked)} />{" "}
          Only differences
        </label>
      </p>
      {shown.slice(0, limit).map(([a, b]) => (
        <MessagePair key={`${a?.id} ${b?.id}`} a={a} b={b} first={first} second={second} />
      ))}
      {shown.length > limit && (
        <button type="button" className="more" onClick={() => setLimit(limit + pageSize)}>
          Show more <span className="muted">{count(shown.length - limit)} left</span>
        </button>
      )}
    </section>
  );
}

const MessagePair = memo(function MessagePair({
  a,
  b,
  first,
  second,
}: {
  a: Pair[0];
  b: Pair[1];
  first: RunModel;
  second: RunModel;
}) {
  const isSame = a?.content === b?.content;
  const canMark = a && b && !isSame && Math.max(a.content.length, b.content.length) <= maxMarkedLength;
  const words = canMark ? diffWordsWithSpace(a.content, b.content, { maxEditLength: 300 }) : undefined;
  const side = (message: Pair[0], model: RunModel, Mark: "del" | "ins") =>
    message ? (
      <article className={Mark}>
        <header>
          <ActorName model={model} actor={message.actor} />
          {message.cause && <span className="chip">{message.cause}</span>}
          {isSame && Mark === "ins" && <span className="muted">same</span>}
        </header>
        {words ? (
          <pre className="plain">
            {words.map(({ value, added, removed }, index) =>
              // biome-ignore lint/suspicious/noArrayIndexKey: the words never move
              !added && !removed ? value : added === (Mark === "ins") && <Mark key={index}>{value}</Mark>,
            )}
          </pre>
        ) : (
          <Plain text={message.content} />
        )}
      </article>
    ) : (
      <p className="absent muted">Not in this run</p>
    );
  return (
    <div className={isSame ? "pair messages same" : "pair messages"}>
      {side(a, first, "del")}
      {side(b, second, "ins")}
    </div>
  );
});

function Changes({ a, b, revision }: { a: string; b: string; revision: string }) {
  const { value, error } = useFetch<ChangesView>(studioPath("workspace/changes", { a, b }), revision) ?? {};
  if (!value) return error ? <Problem text={error} /> : <p className="empty muted">Loading…</p>;
  const { changes, note } = value;
  return (
    <section aria-label="Changed files">
      <p className="toolbar">
        {note ??
          `${pluralize(changes.length, "file")} ${changes.length === 1 ? "differs" : "differ"}, as the two workspaces are now`}
      </p>
      {changes.map(({ path, change }, index) => (
        <Change
          key={`${path} ${revision}`}
          path={path}
          change={change}
          a={change === "added" ? undefined : a}
          b={change === "removed" ? undefined : b}
          isFirst={index < 5}
        />
      ))}
    </section>
  );
}

interface Sides {
  path: string;
  /** Absent if that run lacks the file. */
  a?: string;
  b?: string;
}

function Change({ change, isFirst, ...sides }: Sides & { change: string; isFirst: boolean }) {
  const [isOpen, setIsOpen] = useState(isFirst);
  return (
    <details className="change" open={isOpen} onToggle={({ currentTarget }) => setIsOpen(currentTarget.open)}>
      <summary>
        <b>{sides.path}</b> <span className="chip">{change}</span>
      </summary>
      {isOpen && (/\.svg$/i.test(sides.path) ? <BothFiles {...sides} /> : <FileDiff {...sides} />)}
    </details>
  );
}

function FileDiff(sides: Sides) {
  const { value, error } = useFetch<{ diff?: string }>(studioPath("workspace/diff", { ...sides })) ?? {};
  if (!value) return <Problem text={error} />;
  return value.diff ? <Diff text={value.diff} /> : <BothFiles {...sides} />;
}

function BothFiles({ path, a, b }: Sides) {
  const side = (run: string | undefined) =>
    run ? <Preview run={run} path={path} /> : <p className="absent muted">Not in this run</p>;
  return (
    <div className="pair">
      {side(a)}
      {side(b)}
    </div>
  );
}
