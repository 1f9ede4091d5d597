import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Document, visit } from "yaml";
import { addNode, connect, nodesOf, removeNode, renameNode, setListed } from "../../src/workflow/edit/graph-edits.js";
import { applySplices } from "../../src/workflow/edit/splice.js";
import { toValue } from "../../src/workflow/edit/value.js";
import { merge, splicesBetween, toEditorText, toFileText } from "../../src/workflow/edit/versions.js";
import { WorkflowText } from "../../src/workflow/edit/workflow-text.js";
import { changedRange, dataOf, expectOwnLinesOnly, isLeaf, placesUnder } from "../support/workflow-edits.js";

const runs = { seed: 24, numRuns: Number(process.env.RUNS ?? 60), endOnFailure: true };
const set = (text, path, json?) =>
  new WorkflowText(text).apply([{ path, value: json === undefined ? undefined : toValue(json) }]).text;
function onGraph(text, edit) {
  const parsed = new WorkflowText(text);
  const graph = parsed.root.field("graph");
  return parsed.apply(edit(graph, nodesOf(graph))).text;
}

describe("one edit", () => {
  test.each([
    ["keeps the comment", "a: x  # why\nb: 1\n", ["a"], "y", "a: y  # why\nb: 1\n"],
    ["keeps single quotes", "a: 'x'\n", ["a"], "it's", "a: 'it''s'\n"],
    ["quotes what would be read otherwise", "a: x\n", ["a"], "no", 'a: "no"\n'],
    ["quotes a variable in flow style", "a: [x]\n", ["a", 0], "${A}", 'a: ["${A}"]\n'],
    ["makes a block of lines", "a: x # why\nb: 1\n", ["a"], "1\n2", "a: |- # why\n  1\n  2\nb: 1\n"],
    [
      "keeps a block's indent",
      "a: | # why\n     1\n     2\n\nb: 1\n",
      ["a"],
      "1\n3\n",
      "a: | # why\n     1\n     3\n\nb: 1\n",
    ],
    ["does not take a comment into a block", "a: x\n   # deep\n", ["a"], "1\n2", 'a: "1\\n2"\n   # deep\n'],
    ["fills an empty value", "a: # why\nb: 1\n", ["a"], 2, "a: 2 # why\nb: 1\n"],
    ["opens an empty map", "a: {}\n", ["a", "b", "c"], 1, "a:\n  b:\n    c: 1\n"],
    ["adds to a flow map", "a: { b: 1 }\n", ["a", "c"], true, "a: { b: 1, c: true }\n"],
    ["adds after a block that keeps blank lines", "a: |+\n  x\n\n", ["b"], 1, "a: |+\n  x\n\nb: 1\n"],
    ["adds to a file with no last line end", "a:\n- x", ["a", 1], "z", "a:\n- x\n- z"],
    ["makes a list of a single value", "a: x\n", ["a", 1], "z", "a: [x, z]\n"],
    ["changes a single value as it is", "a: x\n", ["a", 0], "z", "a: z\n"],
    ["removes the key after a dash", "a:\n  - b: 1\n    c: 2\n", ["a", 0, "b"], undefined, "a:\n  - c: 2\n"],
    ["removes the last element", "a: # why\n  - x\nb: 1\n", ["a", 0], undefined, "a: [] # why\nb: 1\n"],
    ["overrides behind an alias", "a: &s { b: 1 }\nc: *s\n", ["c", "b"], 2, "a: &s { b: 1 }\nc: { <<: *s, b: 2 }\n"],
    [
      "overrides what is merged",
      "a: &s { b: 1 }\nc:\n  <<: *s\n",
      ["c", "b"],
      undefined,
      "a: &s { b: 1 }\nc:\n  <<: *s\n  b: null\n",
    ],
    ["keeps an anchor", "a: &s x\nb: *s\n", ["a"], "1\n2", "a: &s |-\n  1\n  2\nb: *s\n"],
    [
      "moves a removed anchor to its first alias",
      "a: &s\n  b: 1\nc: *s\nd: *s\n",
      ["a"],
      undefined,
      "c: &s { b: 1 }\nd: *s\n",
    ],
  ])("%s", (_, before, path, json, after) => {
    expect(set(before, path, json)).toBe(after);
  });

  test("is refused in invalid YAML, and where aliases would make it vast", () => {
    expect(() => set("a: [", ["a"], 1)).toThrow("The YAML has a mistake");
    const levels = Array.from({ length: 12 }, (_, n) => `a${n + 1}: &a${n + 1} [${Array(9).fill(`*a${n}`)}]`);
    expect(() => set(`a0: &a0 x\n${levels.join("\n")}\nb: *a12`, ["b", 0], 1)).toThrow("too large");
  });
});

describe("in generated files with comments, anchors, flow style and block scalars", () => {
  const pieces = [
    "a",
    "b c",
    " ",
    "\n",
    "\n\n",
    ": ",
    " #",
    "'",
    '"',
    "\\",
    "${VAR}",
    "- ",
    "[",
    "}",
    ",",
    "*",
    "é需😀",
    "\t",
    "true",
    "7",
  ];
  const text = fc.array(fc.constantFrom(...pieces), { maxLength: 4 }).map((parts) => parts.join(""));
  const scalar = fc.oneof({ arbitrary: text, weight: 4 }, fc.nat(99), fc.boolean());
  const key = fc.constantFrom("id", "role", "config", "nodes", "x y");
  const mapOf = (value) => fc.dictionary(key, value, { minKeys: 1, maxKeys: 4, noNullPrototype: true });
  const nested = (value) => fc.oneof(scalar, mapOf(value), fc.array(value, { maxLength: 3 }));
  const value = nested(nested(scalar));
  const styles = ["PLAIN", "QUOTE_SINGLE", "QUOTE_DOUBLE", "BLOCK_LITERAL", "BLOCK_FOLDED"];
  const file = fc
    .tuple(
      mapOf(nested(value)),
      mapOf(value),
      fc.array(fc.nat(59), { minLength: 23, maxLength: 23 }),
      fc.boolean(),
      fc.constantFrom(2, 4),
    )
    .map(([graph, shared, dice, indentSeq, indent]) => {
      const document = new Document({ shared, graph, alias: null, merged: { "<<": null, own: 1 } });
      const anchor = document.get("shared");
      document.set("alias", document.createAlias(anchor, "s"));
      document.setIn(["merged", "<<"], document.createAlias(anchor));
      let [comments, rolls] = [0, 0];
      visit(document, {
        Value(position, node) {
          const roll = dice[rolls++ % dice.length];
          if (position === "key" || position === null) return;
          if (node.items) node.flow = roll % 4 === 0;
          else if (typeof node.value === "string")
            node.type = /^(\s|$)/.test(node.value) ? "QUOTE_DOUBLE" : styles[roll % 5];
          if (!node.items && roll % 3 === 0) node.comment = ` note${comments++}`;
        },
      });
      const written = document.toString({ indentSeq, indent, lineWidth: 0 });
      return { written, parsed: new WorkflowText(written) };
    })
    .filter(({ parsed }) => parsed.root);
  const pick = (places, index) => places[index % places.length];
  const commentsIn = (written) => written.match(/# note\d+/g);

  test("a changed field changes its own lines alone, and keeps every comment", () => {
    const property = fc.property(file, fc.nat(), scalar, ({ written, parsed }, index, json) => {
      const leaves = placesUnder(parsed.root.field("graph")).filter(isLeaf);
      fc.pre(leaves.length > 0);
      expect(commentsIn(expectOwnLinesOnly(parsed, pick(leaves, index), json))).toEqual(commentsIn(written));
    });
    fc.assert(property, runs);
  });

  test("setting, adding or removing anywhere changes that value alone, and the users of an anchor only from the anchor", () => {
    const property = fc.property(
      file,
      fc.nat(),
      fc.constantFrom("set", "add", "remove"),
      value,
      ({ written, parsed }, index, how, json) => {
        const isWholeAnchor = ({ path }) => how !== "remove" && path.join() === "shared";
        const place = pick(
          placesUnder(parsed.root).filter((each) => !isWholeAnchor(each)),
          index,
        );
        fc.pre(how !== "add" || !isLeaf(place));
        const { path } = how !== "add" ? place : place.isMap ? place.entry("new") : place.next;
        const after = set(written, path, how === "remove" ? undefined : json);

        const expected = dataOf(written);
        const [parent, last] = [path.slice(0, -1).reduce((data, part) => data[part], expected), path.at(-1)];
        const isOverride = path.length === 2 && /alias|merged/.test(path[0]);
        if (how !== "remove") parent[last] = json;
        else if (isOverride) parent[last] = null;
        else if (Array.isArray(parent)) parent.splice(last, 1);
        else delete parent[last];
        if (path[0] === "shared" && path.length > 1)
          Object.assign(expected, { alias: expected.shared, merged: { ...expected.shared, own: 1 } });
        expect(dataOf(after)).toEqual(expected);
        const [first, end] = changedRange(written, after);
        if (path[0] === "alias" && after !== written) expect(end).toBeLessThanOrEqual(first);
      },
    );
    fc.assert(property, runs);
  });
});

describe("a graph", () => {
  const flow = `Graph:
  start: A
  end: [B]
  nodes:
    - id: A # first
      type: agent
    # The second.
    - { ID: B, type: human }
  edges:
    - { from: A, to: B }
    - from: B
      to: A # back
`;

  test("gets a node and an edge in the style of those before them", () => {
    expect(
      onGraph(flow, (graph) => [
        ...addNode(graph, "loop_counter"),
        ...connect(graph, "A", "A"),
        ...connect(graph, "A", "B"),
      ]),
    ).toBe(
      `${flow.replace("human }\n", "human }\n    - { id: LoopCounter, type: loop_counter, config: {} }\n")}    - from: A\n      to: A\n`,
    );
    expect(onGraph("graph:\n", (graph) => addNode(graph, "agent"))).toBe(
      "graph:\n  start: [Agent]\n  nodes:\n    - id: Agent\n      type: agent\n      config: {}\n",
    );
  });

  test("renames a node wherever it is named, unless the id is taken", () => {
    expect(onGraph(flow, (graph, [a]) => renameNode(graph, a, "New one"))).toBe(flow.replace(/\bA\b/g, "New one"));
    expect(() => onGraph(flow, (graph, [a]) => renameNode(graph, a, "B"))).toThrow('Another node has the id "B"');
    const anchored = "graph:\n  nodes: [{ id: &a A }]\n  start: [*a]\n";
    expect(onGraph(anchored, (graph, [a]) => renameNode(graph, a, "C"))).toBe(anchored.replace("A", "C"));
  });

  test("loses a node with its edges and its place in start and end", () => {
    expect(onGraph(flow, (graph, [, b]) => removeNode(graph, b))).toBe(
      "Graph:\n  start: A\n  nodes:\n    - id: A # first\n      type: agent\n    # The second.\n  edges: []\n",
    );
    expect(onGraph(flow, (graph) => setListed(graph, "start", "B", true))).toContain("start: [A, B]\n");
  });
});

describe("versions of a text", () => {
  const lines = fc
    .array(fc.constantFrom("a", "b", "c", "\n", "\r\n"), { maxLength: 12 })
    .map((parts) => parts.join(""));

  test("splices lead from one to the other, and a file's line ends survive", () => {
    const property = fc.property(lines, lines, fc.constantFrom("", "\ufeff"), (one, other, mark) => {
      const [file, before, after] = [mark + one, toEditorText(one), toEditorText(other)];
      expect(applySplices(before, splicesBetween(before, after))).toBe(after);
      expect(toFileText(before, file)).toBe(file);
      expect(toEditorText(toFileText(after, file))).toBe(after);
    });
    fc.assert(property, runs);
    expect(toFileText("a\nB\nc\nd\ne\n", "\ufeffa\r\nb\nc\r\nd\r\n")).toBe("\ufeffa\r\nB\nc\r\nd\r\ne\r\n");
  });

  test("are merged unless they change the same line", () => {
    expect(merge("a\nb\nc\n", "A\nb\nc\n", "a\nb\nC\nd\n")).toBe("A\nb\nC\nd\n");
    expect(merge("a\nb\n", "A\nb\n", "x\nb\n")).toBeUndefined();
    expect(merge("a\n", "a\nb\n", "a\nc\n")).toBeUndefined();
  });
});
