import { Trash2 } from "lucide-react";
import { useState } from "react";
import { messageOf } from "../../../util/errors.js";
import type { FormField, FormFields } from "../../../workflow/edit/form.js";
import { connect, endsOf, renameNode, setListed } from "../../../workflow/edit/graph-edits.js";
import type { Place } from "../../../workflow/edit/place.js";
import { IconButton } from "../parts/controls.js";
import { routeHash } from "../state/route.js";
import { Fields, PlaceFindings, VariantFields } from "./fields.js";
import { FormContext, useForm } from "./form-context.js";
import { Select } from "./inputs.js";
import { innerGraph, type Outline, type OutlineNode } from "./outline.js";
import type { Session } from "./session.js";

const fieldsOf = (field: FormField | undefined): FormFields => (field?.kind === "map" ? field.fields : {});
const elementOf = (field: FormField | undefined) => (field?.kind === "list" ? field.element : undefined);

/** The types of node, from the form of a file. */
export function nodeVariants(form: FormFields) {
  const node = elementOf(fieldsOf(form.graph).nodes);
  return node?.kind === "variants" ? node.variants : {};
}

interface DetailsProps {
  session: Session;
  form: FormFields;
  outline: Outline;
  selected: string | undefined;
  onDelete(): void;
  /** Opens the graph that is written inside a node. */
  onOpen(node: OutlineNode): void;
}

/** The form of the selected node or edge, or else of the graph. */
export function Details({ session, form, outline, selected, onDelete, onOpen }: DetailsProps) {
  const { graph, nodes } = outline;
  const node = nodes.find(({ key }) => key === selected);
  const edge = outline.edgeParts.find(({ key }) => key === selected);
  const listed = outline.edges.find(({ key }) => key === selected)?.listed;
  const findings = (node ?? edge ?? outline).findings.filter(({ file }) => file === undefined);
  const title = node ? "Node" : edge ? "Edge" : listed ? `In ${listed[0]}` : "Graph";
  const root = graph.path.length === 1 ? graph.parent : undefined;

  function body() {
    if (node)
      return (
        <>
          <NodeId key={node.id} graph={graph} node={node} />
          <SubgraphLink node={node} onOpen={onOpen} />
          <div className="node-type">
            <div className="name">type</div>
            <VariantFields variants={nodeVariants(form)} place={node.place} hidden={["id"]} />
          </div>
          <Connections graph={graph} id={node.id} />
        </>
      );
    if (listed)
      return (
        <p className="muted">
          {listed[1]} {listed[0] === "start" ? "is given the task." : "gives the result."}
        </p>
      );
    const place = edge?.place ?? graph;
    const fields = fieldsOf(edge ? elementOf(fieldsOf(form.graph).edges) : form.graph);
    return (
      <>
        <PlaceFindings place={place} />
        <Fields fields={fields} place={place} hidden={edge ? [] : ["nodes", "edges"]} />
        {!edge && root && (
          <>
            <h3>File</h3>
            <Fields fields={form} place={root} hidden={["graph"]} />
          </>
        )}
      </>
    );
  }

  return (
    <section className="form-pane" aria-label={title}>
      <header>
        <h2>{title}</h2>
        <span className="muted">
          {edge &&
            endsOf(edge.place)
              .map(({ text }) => text)
              .join(" → ")}
        </span>
        {title !== "Graph" && (
          <IconButton icon={Trash2} label={`Delete the ${node ? "node" : "edge"}`} onClick={onDelete} />
        )}
      </header>
      <FormContext value={{ session, findings, nodeIds: nodes.map(({ id }) => id) }}>
        <fieldset key={selected ?? graph.pointer} disabled={!session.parsed.root}>
          {body()}
        </fieldset>
      </FormContext>
    </section>
  );
}

/** It renames when a person is done typing, since a passing id may be another node's. */
function NodeId({ graph, node }: { graph: Place; node: OutlineNode }) {
  const { session } = useForm();
  const [id, setId] = useState(node.id);
  const [problem, setProblem] = useState<string>();
  const rename = (): void => {
    try {
      session.edit(renameNode(graph, node.place, id));
      setProblem(undefined);
    } catch (error) {
      setProblem(messageOf(error));
    }
  };
  return (
    <div className="form-row">
      <div className="name">id</div>
      <input
        aria-label="id"
        aria-invalid={problem !== undefined}
        data-own-undo={id === node.id ? undefined : ""}
        value={id}
        spellCheck={false}
        onChange={({ target }) => setId(target.value)}
        onBlur={rename}
        onKeyDown={({ key, ctrlKey, metaKey }) =>
          (key === "Enter" || ((ctrlKey || metaKey) && key === "s")) && rename()
        }
      />
      {problem && (
        <div className="field-findings" role="alert">
          <p className="error">{problem}</p>
        </div>
      )}
      <PlaceFindings place={node.place.field("id")} />
    </div>
  );
}

function SubgraphLink({ node, onOpen }: { node: OutlineNode; onOpen(node: OutlineNode): void }) {
  const { session } = useForm();
  if (node.type !== "subgraph") return null;
  const path = innerGraph(node.place).field("path").text.replaceAll("\\", "/");
  if (node.place.field("config").field("type").text.toLowerCase() === "config")
    return (
      <button type="button" className="button" onClick={() => onOpen(node)}>
        Open the subgraph
      </button>
    );
  return (
    path && (
      <a className="button" href={routeHash({ page: "edit", file: session.file.replace(/[^/]*$/, "") + path })}>
        Open the subgraph
      </a>
    )
  );
}

/** What dragging does, for a keyboard or a small screen. */
function Connections({ graph, id }: { graph: Place; id: string }) {
  const { session, nodeIds } = useForm();
  return (
    <div className="connections">
      <h3>Connections</h3>
      {(["start", "end"] as const).map((list) => (
        <label key={list}>
          <input
            type="checkbox"
            checked={graph.field(list).elements.some(({ text }) => text === id)}
            onChange={({ target }) => session.edit(setListed(graph, list, id, target.checked))}
          />
          {list === "start" ? "Is given the task" : "Gives the result"}
        </label>
      ))}
      <Select
        label="Connect to"
        value=""
        none="Connect to…"
        choices={nodeIds}
        onChange={(to) => session.edit(connect(graph, id, to))}
      />
    </div>
  );
}
