export type { GraphResult } from "./execution.js";
export type { AsActionOptions, Flow } from "./flow.js";
export { type EdgeEnd, Graph, type GraphOptions, type GraphRunOptions } from "./graph.js";
export {
  InstructorAssistantGraph,
  type InstructorAssistantGraphOptions,
  type SideOptions,
} from "./instructor-assistant.js";
export type { Fields, Keys } from "./keys.js";
export { Loop, type LoopOptions } from "./loop.js";
export type { BaseNode, GraphNode, NodeContext, NodeOptions, Reducers } from "./node.js";
export { Agent, type AgentOptions } from "./nodes/agent.js";
export { FunctionNode, type FunctionNodeOptions, type NodeFunction } from "./nodes/function-node.js";
export { HistoryMemory } from "./nodes/history-memory.js";
export type { NodeLike, NodeLikeOptions } from "./nodes/runnable-node.js";
export {
  AgentSwitch,
  type AgentSwitchOptions,
  type Condition,
  LogicSwitch,
  type LogicSwitchOptions,
  type SwitchOptions,
} from "./nodes/switches.js";
export type { TemplateText } from "./nodes/template.js";
export {
  type OnlyStateKeys,
  StateGraph,
  type StateGraphOptions,
  type StateGraphRunOptions,
  type StateNodeOptions,
  type StateUpdate,
} from "./state-graph.js";
