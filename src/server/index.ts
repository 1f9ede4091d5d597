export type { ServedSource } from "./core/source.js";
export { threadIdOf } from "./core/thread-ids.js";
export { createHandler, type Handler } from "./handler.js";
export type { HandlerOptions, Identity, LogEntry } from "./options.js";
