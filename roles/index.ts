export { ChatDevLite, type ChatDevLiteOptions } from "./chatdev-lite/graph.js";
export { DataInterpreter, type DataInterpreterOptions } from "./data-interpreter/role.js";
