import type { Diagram, DiagramNode } from "./diagram.js";

const brackets = {
  agent: ["(", ")"],
  person: ["[/", "/]"],
  code: ["[", "]"],
  switch: ["{", "}"],
  port: ["([", "])"],
  group: ["[", "]"],
} as const;
const arrows = { plain: "-->", weak: "-.->", wide: "==>" } as const;

/** Mermaid source. Its ids are numbers, so that names stand only in labels. */
export function renderMermaid({ nodes, edges }: Diagram): string {
  const ids = new Map<string, string>();
  const idOf = (id: string): string => ids.get(id) ?? (ids.set(id, `n${ids.size + 1}`).get(id) as string);
  const members = new Map<string | undefined, DiagramNode[]>();
  for (const node of nodes) (members.get(node.parent) ?? members.set(node.parent, []).get(node.parent))?.push(node);

  const linesIn = (group?: string): string[] =>
    (members.get(group) ?? []).flatMap(({ id, label, note, kind }) => {
      const box = idOf(id) + brackets[kind][0] + quoted(note ? `${label} (${note})` : label) + brackets[kind][1];
      return kind === "group" ? [`subgraph ${box}`, ...linesIn(id).map((line) => `  ${line}`), "end"] : box;
    });
  const boxes = linesIn();
  const lines = edges.map(
    ({ from, to, label, style }) =>
      `${idOf(from)} ${arrows[style ?? "plain"]}${label ? `|${quoted(label)}|` : ""} ${idOf(to)}`,
  );
  return ["flowchart LR", ...boxes, ...lines].join("\n  ");
}

/** Entities keep a name from being read as Mermaid or HTML. */
function quoted(text: string): string {
  return `"${text.replace(/[^\p{L}\p{N} ,.():_-]/gu, (mark) => `#${mark.codePointAt(0)};`)}"`;
}
