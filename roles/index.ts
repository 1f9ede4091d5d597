export { DataInterpreter, type DataInterpreterOptions } from "./data-interpreter/role.js";
