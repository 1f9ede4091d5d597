export { Cluster, type ClusterResult, type ResumeOptions, type SubmitOptions } from "./cluster.js";
export type { ClusterEvent } from "./events.js";
export type { ClusterOptions } from "./link.js";
export type { Servable } from "./servable.js";
export type { RunStatus } from "./status.js";
export { startWorker, type Worker, type WorkerOptions } from "./worker.js";
