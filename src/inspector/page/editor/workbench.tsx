import { ReactFlowProvider } from "@xyflow/react";
import { ChevronRight } from "lucide-react";
import { useCallback, useEffect, useMemo, useState, useSyncExternalStore } from "react";
import type { FormFields } from "../../../workflow/edit/form.js";
import { addNode, connect, idOf, removeNode, setListed } from "../../../workflow/edit/graph-edits.js";
import { Place, type PlacedFinding } from "../../../workflow/edit/place.js";
import { ErrorBoundary } from "../parts/error-boundary.js";
import type { RunModel } from "../state/model.js";
import { routeHash, useRoute } from "../state/route.js";
import { AddNode } from "./add-node.js";
import { Canvas } from "./canvas.js";
import { Details } from "./details.js";
import { innerGraph, type Outline, outlineOf, type Part, RESULT, TASK } from "./outline.js";
import { Problems } from "./problems.js";
import { markOf, WithRun } from "./run-marks.js";
import type { Session } from "./session.js";
import { Toolbar } from "./toolbar.js";

const POLL_MS = 2000;
const noRoot = new Place(undefined);

/** A subgraph's file may leave out the `graph` key. */
const isBare = (root: Place): boolean => !root.field("graph").item && Boolean(root.field("nodes").item);

/** The nodes that lead to the open subgraph, by their indexes, and its graph. A node that is gone ends the way. */
function openGraph(root: Place, indexes: readonly number[]): { around: Place[]; graph: Place } {
  const around: Place[] = [];
  let graph = isBare(root) ? root : root.field("graph");
  for (const index of indexes) {
    const node = graph.field("nodes").elements[index];
    if (node?.field("config").field("type").text.toLowerCase() !== "config") break;
    around.push(node);
    graph = innerGraph(node);
  }
  return { around, graph };
}

const lastLine = (place: Place): number => {
  const last = place.isMap ? place.entry(place.keys.at(-1) ?? "") : place.elements.at(-1);
  return Math.max(place.item?.line ?? 0, last?.item && last.item !== place.item ? lastLine(last) : 0);
};

/** The node or edge that is written on a line. */
function partAt({ nodes, edgeParts }: Outline, line: number): Part | undefined {
  return [...nodes, ...edgeParts].find(({ place }) => (place.item?.line ?? 0) <= line && line <= lastLine(place));
}

/** The editor of one file: its graph, the form of what is selected, and its YAML. */
export function Workbench({ session, form }: { session: Session; form: FormFields }) {
  useSyncExternalStore(session.subscribe, () => session.revision);
  const { run } = useRoute();
  const [selected, setSelected] = useState<string>();
  const [opened, setOpened] = useState<readonly number[]>([]);
  // Which of the two is shown where there is no room for both.
  const [side, setSide] = useState<"Form" | "YAML">(session.root ? "Form" : "YAML");
  const { root = noRoot, findings } = session;
  const { around, graph } = useMemo(() => openGraph(root, opened), [root, opened]);
  const outline = useMemo(() => outlineOf(graph, findings ?? []), [graph, findings]);
  const parts = [...outline.nodes, ...outline.edgeParts];

  useEffect(() => {
    const refresh = (): unknown => document.hidden || session.refresh();
    const timer = setInterval(refresh, POLL_MS);
    addEventListener("focus", refresh);
    void session.refresh();
    void session.check();
    return () => {
      clearInterval(timer);
      removeEventListener("focus", refresh);
    };
  }, [session]);
  useEffect(() => {
    session.onCursor = (line) => setSelected((old) => partAt(outline, line)?.key ?? old);
  }, [session, outline]);
  const mountYaml = useCallback((pane: HTMLElement | null) => pane?.append(session.view.dom), [session]);

  function select(key: string | undefined): void {
    setSelected(key);
    const part = parts.find((each) => each.key === key);
    if (part) session.showLine(part.place.item?.line);
  }
  function open(indexes: readonly number[]): void {
    setOpened(indexes);
    setSelected(undefined);
  }
  function add(type: string, config: object): void {
    session.edit(addNode(graph, type, config));
    setSelected(graph.field("nodes").next.path.join("/"));
    setSide("Form");
  }
  function link(from: string, to: string): void {
    const [source = "", target = ""] = [from, to].map((key) => outline.nodes.find((node) => node.key === key)?.id);
    if (from === TASK && to === RESULT) return;
    if (from === TASK) session.edit(setListed(graph, "start", target, true));
    else if (to === RESULT) session.edit(setListed(graph, "end", source, true));
    else session.edit(connect(graph, source, target));
  }
  function remove(): void {
    const node = outline.nodes.find(({ key }) => key === selected);
    const edge = outline.edgeParts.find(({ key }) => key === selected);
    const listed = outline.edges.find(({ key }) => key === selected)?.listed;
    if (node) session.edit(removeNode(graph, node.place));
    if (edge) session.edit([{ path: edge.place.path }]);
    if (listed) session.edit(setListed(graph, ...listed, false));
    setSelected(undefined);
  }
  function show(finding: PlacedFinding): void {
    if (finding.file !== undefined) location.hash = routeHash({ page: "edit", file: finding.file });
    else {
      const part = parts.find((each) => each.findings.includes(finding));
      setSelected(part?.key);
      setSide(part ? side : "YAML");
      session.showLine(finding.line);
    }
  }

  const panes = (model?: RunModel) => (
    <div className="editor-panes" data-side={side}>
      <div className="graph-pane">
        {!session.parsed.root && <p className="editor-notice bad">Fix the YAML to edit the graph again.</p>}
        <ErrorBoundary
          key={graph.pointer}
          fallback={(error) => <p className="empty muted">The graph could not be drawn. {String(error)}</p>}
        >
          <ReactFlowProvider>
            <Canvas
              {...{ outline, selected }}
              markOf={(id) => markOf(model, [...around.map(idOf), id].join("."))}
              onSelect={select}
              onConnect={link}
              onDelete={remove}
            >
              <AddNode form={form} onAdd={add} />
              {around.map((node, depth) => (
                <button key={node.pointer} type="button" className="crumb" onClick={() => open(opened.slice(0, depth))}>
                  {depth === 0 ? "Main graph" : idOf(around[depth - 1] as Place)} <ChevronRight size={13} />
                </button>
              ))}
              {around.length > 0 && <b>{idOf(around.at(-1) as Place)}</b>}
            </Canvas>
          </ReactFlowProvider>
        </ErrorBoundary>
        <Problems session={session} onShow={show} />
      </div>
      <div className="side-tabs">
        {(["Form", "YAML"] as const).map((name) => (
          <button key={name} type="button" aria-pressed={name === side} onClick={() => setSide(name)}>
            {name}
          </button>
        ))}
      </div>
      <Details
        {...{ session, form, outline, selected }}
        onDelete={remove}
        onOpen={({ place }) => open([...opened.slice(0, around.length), place.path.at(-1) as number])}
      />
      <div className="yaml-pane" ref={mountYaml} />
    </div>
  );

  return (
    <>
      <Toolbar session={session} canRun={!isBare(root)} />
      {run === undefined ? (
        panes()
      ) : (
        <WithRun key={run} runKey={run} isDirty={session.isDirty}>
          {panes}
        </WithRun>
      )}
    </>
  );
}
