import { type Box, chain, type Diagram, diagramOf, entryId, exitId, portsOf } from "../diagram/diagram.js";
import { edgesBy, entry, exit, keysOn, type Shape, terminate } from "./shape.js";

const terminatePort: Box = { id: "<terminate>", label: terminate, kind: "port" };

/** A graph's nodes and edges. Those of a loop start from its `controller`, and lead back there. */
export function drawShape({ nodes, edges }: Shape, parents: readonly object[], controller?: Box): Diagram {
  const [into, outOf] = [edgesBy(edges, "to"), edgesBy(edges, "from")];
  const ends = new Map([
    [entry, controller?.id ?? entryId],
    [exit, controller?.id ?? exitId],
    [terminate, terminatePort.id],
  ]);
  const siteOf = (name: string) => ({ inputs: keysOn(into.get(name)), outputs: keysOn(outOf.get(name)), parents });
  const boxes = [...nodes].map(
    ([name, node]): Box => ({ id: name, label: name, kind: "code", ...node.draw?.(siteOf(name)) }),
  );
  const arrows = edges.map(({ from, to, keys }) => ({
    from: ends.get(from) ?? from,
    to: ends.get(to) ?? to,
    ...(keys.size > 0 && { label: [...keys.keys()].join(", ") }),
  }));
  const canBreak = into.has(terminate);
  return diagramOf(
    [...portsOf(), ...(controller ? [controller] : []), ...(canBreak ? [terminatePort] : []), ...boxes],
    [
      ...(controller ? chain([entryId, controller.id, exitId]) : []),
      ...arrows,
      ...(canBreak ? chain([terminatePort.id, exitId]) : []),
    ],
  );
}
