import { mermaidText } from "../run/mermaid.js";
import type { Chart } from "./chart.js";

/** Mermaid source. A dotted edge only carries data, and a thick one fans out. */
export function drawChart({ nodes, start }: Chart): string {
  const ids = new Map(nodes.map((node, index) => [node, `n${index + 1}`]));
  const boxes = nodes.map((node) => {
    const label = mermaidText(`${node.id} (${node.type})`);
    return `${ids.get(node)}${node.type === "subgraph" ? `[[${label}]]` : `[${label}]`}`;
  });
  const arrows = nodes.flatMap((from) =>
    from.edges.map(({ to, triggers, isDynamic, label }) => {
      const arrow = isDynamic ? "==>" : triggers ? "-->" : "-.->";
      return `${ids.get(from)} ${arrow}${label ? `|${mermaidText(label)}|` : ""} ${ids.get(to)}`;
    }),
  );
  return [
    "flowchart TD",
    "task([task])",
    ...boxes,
    ...start.map((node) => `task --> ${ids.get(node)}`),
    ...arrows,
  ].join("\n  ");
}
