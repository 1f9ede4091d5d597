import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Action, Config } from "troupe";
import { Graph } from "troupe/graph";
import { loadWorkflow } from "troupe/workflow";
import { expect, test } from "vitest";
import { checkout } from "../support/cli.js";
import { graph, literal, save } from "../support/workflows.js";

// A member that the declarations leave out collides with a subclass's member of that name, and the compiler cannot warn.

const read = (path) => readFileSync(join(checkout, path), "utf8");
const declarations = readdirSync(join(checkout, "dist"), { recursive: true })
  .filter((path) => path.endsWith(".d.ts"))
  .map((path) => read(join("dist", path)))
  .join("\n");
const entryPoints = Object.values(JSON.parse(read("package.json")).exports).flatMap(({ types }) =>
  types ? join(checkout, types.replace("dist/", "").replace(".d.ts", ".ts")) : [],
);
const modules = await Promise.all(entryPoints.map((path) => import(path)));
// Only a class has a read-only `prototype`.
const classes = modules
  .flatMap(Object.entries)
  .filter(([, value]) => Object.getOwnPropertyDescriptor(Object(value), "prototype")?.writable === false);

const constructorArguments = {
  Agent: [{ name: "a" }],
  AgentSwitch: [{ name: "a", routes: {} }],
  Cluster: [{ redis: "redis://127.0.0.1:59901" }],
  FunctionNode: [{ name: "a", run() {} }],
  InstructorAssistantGraph: [{ instructor: {}, assistant: {} }],
  LogicSwitch: [{ name: "a", routes: {} }],
  LongTermMemory: [{ namespace: "a" }],
  RoundTable: [{ members: [{ name: "a", role: "b" }] }],
  Threads: [() => {}],
  TroupeError: ["INVALID_ARGUMENT", "a"],
};

/** The members that the declaration files show for a class and its base classes. */
function declaredMembers(name) {
  if (name === "Error") return ["name", "message", "stack", "cause"];
  const found = declarations.match(new RegExp(`^(?:export )?declare (?:abstract )?class ${name}\\b[^]*?^}$`, "gm"));
  expect(found, `the declarations of ${name}`).toHaveLength(1);
  const [declaration] = found;
  const members = declaration.matchAll(
    /^ {4}(?:(?:abstract|private|protected|readonly|get|set) )*"?([\w$~]+)"?[?(<:;= ]/gm,
  );
  const base = /^[^<]*?(?:<.*?>)? extends (\w+)/.exec(declaration.split("\n")[0])?.[1];
  return [...[...members].map(([, member]) => member), ...(base ? declaredMembers(base) : [])];
}

function hiddenMembers(name, instance) {
  const declared = new Set(["constructor", ...declaredMembers(name)]);
  const found = [];
  for (let level = instance; ![Object.prototype, Error.prototype].includes(level); level = Object.getPrototypeOf(level))
    found.push(...Object.getOwnPropertyNames(level));
  return found.filter((member) => !declared.has(member));
}

test.each(classes)("%s has only the members that its declaration shows", (name, Class) => {
  const instance = Class === Config ? Config.default() : new Class(...(constructorArguments[name] ?? []));
  expect(hiddenMembers(name, instance)).toEqual([]);
});

test("so do the objects whose classes are exported only as types", async () => {
  expect(hiddenMembers("Workflow", await loadWorkflow(save(graph([literal("A")]))))).toEqual([]);
  expect(hiddenMembers("FunctionNode", new Graph().addNode(new Action({ name: "A" })))).toEqual([]);
});

test("the check finds the classes, and finds a hidden field or method", () => {
  class Leaky extends Graph {
    field = 1;
    method() {}
  }
  expect(classes.map(([name]) => name)).toEqual(expect.arrayContaining(["Role", "Loop", "Engineer", "Cluster"]));
  expect(hiddenMembers("Graph", new Leaky())).toEqual(["field", "method"]);
});
