import {
  buildDiagram,
  chain,
  createPorts,
  type Diagram,
  entryId,
  exitId,
  type NestedNode,
} from "../diagram/diagram.js";
import { nodeKey } from "./node.js";
import { edgeKeys, edgesBy, entry, exit, type Topology, terminate } from "./topology.js";

const terminatePort: NestedNode = { id: "<terminate>", label: terminate, kind: "port" };

/** A graph's nodes and edges. Those of a loop start from its `controller`, and lead back there. */
export function drawTopology({ nodes, edges }: Topology, parents: readonly object[], controller?: NestedNode): Diagram {
  const [into, outOf] = [edgesBy(edges, "to"), edgesBy(edges, "from")];
  const ends = new Map([
    [entry, controller?.id ?? entryId],
    [exit, controller?.id ?? exitId],
    [terminate, terminatePort.id],
  ]);
  const siteFor = (name: string) => ({ inputs: edgeKeys(into.get(name)), outputs: edgeKeys(outOf.get(name)), parents });
  const boxes = [...nodes].map(
    ([name, node]): NestedNode => ({ id: name, label: name, kind: "code", ...node[nodeKey].draw?.(siteFor(name)) }),
  );
  const arrows = edges.map(({ from, to, keys }) => ({
    from: ends.get(from) ?? from,
    to: ends.get(to) ?? to,
    ...(keys.size > 0 && { label: [...keys.keys()].join(", ") }),
  }));
  const canTerminate = into.has(terminate);
  return buildDiagram(
    [...createPorts(), ...(controller ? [controller] : []), ...(canTerminate ? [terminatePort] : []), ...boxes],
    [
      ...(controller ? chain([entryId, controller.id, exitId]) : []),
      ...arrows,
      ...(canTerminate ? chain([terminatePort.id, exitId]) : []),
    ],
  );
}
