import { mermaidText } from "../run/mermaid.js";
import { edgesBy, entry, exit, keysOn, type Shape, terminate } from "./shape.js";

/** The lines of Mermaid for a graph's nodes and edges. Ids start with `id`, so that nested graphs do not clash. */
export function drawShape({ nodes, edges }: Shape, id: string, isLoop: boolean, parents: readonly object[]): string[] {
  const [into, outOf] = [edgesBy(edges, "to"), edgesBy(edges, "from")];
  const ids = new Map([...nodes.keys()].map((name, index) => [name, `${id}_${index + 1}`]));
  const portOf = (name: string): string => (isLoop && name !== terminate ? "controller" : name);
  const idOf = (name: string): string => ids.get(name) ?? `${id}_${portOf(name)}`;
  const ports = [entry, exit, ...(into.has(terminate) ? [terminate] : [])].map(
    (name) => `${idOf(name)}([${portOf(name)}])`,
  );
  const boxes = [...nodes].flatMap(([name, node]) => {
    const site = { inputs: keysOn(into.get(name)), outputs: keysOn(outOf.get(name)), parents };
    return node.draw?.(idOf(name), mermaidText(name), site) ?? `${idOf(name)}[${mermaidText(name)}]`;
  });
  const arrows = edges.map(
    ({ from, to, keys }) =>
      `${idOf(from)} -->${keys.size > 0 ? `|${mermaidText([...keys.keys()].join(", "))}|` : ""} ${idOf(to)}`,
  );
  return [...new Set(ports), ...boxes, ...arrows];
}
