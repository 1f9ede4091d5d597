import { scriptedModel, toolCall } from "troupe/testing";
import { loadWorkflow } from "troupe/workflow";
import { stringify } from "yaml";
import { hasSandbox } from "./sandbox.js";
import { write } from "./teams.js";
import { resultsIn } from "./tools.js";

export const node = (type, id, config = {}, more = {}) => ({ id, type, config, ...more });
export const literal = (id, content = id.toLowerCase(), role = undefined) => node("literal", id, { content, role });
export const pass = (id, more = {}) => node("passthrough", id, {}, more);
export const passAll = (id) => node("passthrough", id, { only_last_message: false });
export const counter = (id, max_iterations, config = {}) => node("loop_counter", id, { max_iterations, ...config });
export const agent = (id, name = "show", config = {}, more = {}) => node("agent", id, { name, ...config }, more);
export const any = (...words) => ({ condition: { type: "keyword", config: { any: words } } });
export const none = (...words) => ({ condition: { type: "keyword", config: { none: words } } });
export const map = (split = undefined, config = {}) => ({ dynamic: { type: "map", split, config } });
export const byRegex = (pattern, config = {}) => ({ type: "regex", config: { pattern, ...config } });
export const byPath = (json_path) => ({ type: "json_path", config: { json_path } });
export const tools = (...names) => ({
  tooling: [{ type: "function", config: { tools: names.map((name) => ({ name })) } }],
});

/** Edges from texts such as "A>B B>C". An object after a text goes into its last edge. */
export function edges(...parts) {
  const all = [];
  for (const part of parts) {
    if (typeof part !== "string") Object.assign(all.at(-1), part);
    else all.push(...part.split(" ").map((pair) => ({ from: pair.split(">")[0], to: pair.split(">")[1] })));
  }
  return all;
}

/** A graph that starts at its first node. */
export const graph = (nodes, links = [], more = {}) => ({ start: [nodes[0].id], nodes, edges: links, ...more });

export const save = (content, file = "flow.yaml") => {
  write(file, typeof content === "string" ? content : stringify(content.graph ? content : { graph: content }));
  return file;
};

export const shown = (messages) =>
  `[${messages.flatMap(({ role, content }) => (role === "system" ? [] : `${role[0]}:${content}`)).join(" ")}]`;

/** The model "show" replies with the messages that it was sent, and "count" with n1, n2 and so on. */
export function showAndCount() {
  let count = 0;
  return scriptedModel(({ model, messages }) => (model === "count" ? `n${++count}` : shown(messages)));
}

/** Saves, loads and runs a workflow. Gives its result or its error, with the order in which nodes started, and its requests. */
export async function runWorkflow(content, { model = showAndCount(), task = "task", load = {}, ...options } = {}) {
  const workflow = await loadWorkflow(save(content), load);
  const started = [];
  const onEvent = (event) => event.type === "nodeStart" && started.push(event.node);
  const outcome = await workflow
    .run(options.recoverPath ? undefined : task, {
      config: model?.config,
      ...(!options.recoverPath && { storage: false }),
      onEvent,
      ...options,
    })
    .catch((error) => ({ error }));
  return {
    ...outcome,
    order: started.join(" "),
    calls: model?.calls,
    requests: model?.calls.map(({ messages }) => shown(messages)),
    warned: outcome.warnings?.map(({ message }) => message).join("\n"),
  };
}

/** What loading finds, whether or not it refuses, each as "line severity: message". */
export async function findingsOf(content, options = {}) {
  const findings = await loadWorkflow(save(content), options).then(
    (workflow) => workflow.validate(),
    (error) => error.findings ?? Promise.reject(error),
  );
  return findings.map(
    ({ file, line, severity, message }) => `${file === "flow.yaml" ? "" : `${file}:`}${line} ${severity}: ${message}`,
  );
}

/** Has an agent with every built-in tool make these calls, `[name, arguments]`. Gives their results, with JSON parsed, and the `warnings`. */
export async function useBuiltIn(calls, config = {}) {
  const model = scriptedModel([...calls.map((call) => toolCall(...call)), "ok"]);
  Object.assign(model.config, config);
  const groups = ["file", "uv_related", "code_executor", "web", "user", "utils", "deep_research"];
  const needed = groups.filter((group) => hasSandbox || !/uv|code/.test(group)).map((group) => `${group}:All`);
  const flow = graph([agent("A", "m", { ...tools(...needed), params: { tool_loop_limit: 99 } })]);
  const { error, warnings } = await runWorkflow(flow, { model, human: ({ prompt }) => `Yes to ${prompt}` });
  if (error) throw error;
  const results = resultsIn(model).map((text) => (/^(\{"|\[\{|\[\])/.test(text) ? JSON.parse(text) : text));
  const ofTools = warnings.filter(({ code }) => code === "TOOL_FAILED").map(({ message }) => message);
  return Object.defineProperty(results, "warnings", { value: ofTools });
}

/** The workflow of the saved run in fixtures/format-1/workflow. Do not change it. */
export const survey = graph(
  [
    pass("Task"),
    node("human", "Ask"),
    node("subgraph", "Each", { type: "config", config: graph([agent("Look")]) }),
    node("loop_timer", "Clock", { max_duration: 1e9, passthrough: true }),
    agent("Sum"),
  ],
  edges(
    "Task>Ask Task>Sum Ask>Each",
    { ...map(byRegex("\\w"), { max_parallel: 1 }), condition: "mine" },
    "Each>Clock Clock>Sum",
  ),
);
