import { Action, Role, UserRequirement } from "troupe";
import { expect, test } from "vitest";
import { team } from "../support/teams.js";

const does = (name, options) => new Action({ name, instruction: name, ...options });
const who = (name, actions, watch, options) => new Role({ name, actions, watch, ...options });
const found = (roles, options) =>
  team(roles)
    .validate(options)
    .map(({ severity, code, role }) => `${severity} ${code} ${role}`);

class Split extends Action {
  run(ctx) {
    ctx.publish({ content: "part", cause_by: "Subtask" });
  }
}
class Reply extends Action {
  run(ctx) {
    return { content: "hi", send_to: ctx.role.state.friend };
  }
}

test.each([
  ["a sound team", [who("A", [does("X")]), who("B", [does("Y")], ["X"])], []],
  [
    "a mistyped watch",
    [who("A", [does("Draft")]), who("B", [does("Y")], ["Darft", UserRequirement])],
    ["error NEVER_PUBLISHED B"],
  ],
  [
    "a watch on an action in the middle of by_order",
    [who("A", [does("X"), does("Y")], undefined, { mode: "by_order" }), who("B", [does("Z")], ["X"])],
    ["error NEVER_PUBLISHED B", "error NEVER_WOKEN B"],
  ],
  [
    "two roles that only wake each other",
    [who("A", [does("X")], ["Y"]), who("B", [does("Y")], ["X"])],
    ["error NEVER_WOKEN A", "error NEVER_WOKEN B"],
  ],
  [
    "a watch on a message that goes elsewhere",
    [who("A", [does("X", { send_to: "Nemo" })]), who("B", [does("Y")], ["X"])],
    ["error UNKNOWN_ADDRESS A", "error NEVER_WOKEN B"],
  ],
  [
    "one name for two actions",
    [who("A", [does("X")]), who("B", [does("X", { instruction: "other" })])],
    ["error REPEATED_NAME B"],
  ],
  ["a role with no action", [who("A", [])], ["error NO_ACTIONS A"]],
  [
    "a cause that code publishes",
    [who("A", [Split]), who("B", [does("Y")], ["Subtask"])],
    ["warning NEVER_PUBLISHED B", "warning NEVER_WOKEN B"],
  ],
  ["an address that only code knows", [who("Ann", [Reply]), who("Bob", [does("Y")], [])], ["warning NEVER_WOKEN Bob"]],
])("%s", (_, roles, findings) => {
  expect(found(roles)).toEqual(findings);
});

test("an idea that is sent to a role wakes it", () => {
  expect(found([who("A", [does("X")], ["Y"]), who("B", [does("Y")], ["X"])], { send_to: "A" })).toEqual([]);
});

test("a name stays text in the diagram", () => {
  const diagram = team([
    who('A"] --> <b>', [does("X|Y")]),
    who("B", [does("Z")], ["X|Y"], { is_human: true }),
  ]).toMermaid();
  expect(diagram.split("\n  ")).toEqual([
    "flowchart LR",
    'n1(["idea"])',
    'n2("A#34;#93; --#62; #60;b#62;")',
    'n3[/"B"/]',
    'n1 -->|"UserRequirement"| n2',
    'n2 -->|"X#124;Y"| n3',
  ]);
});
