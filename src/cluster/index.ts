export { Cluster, type ClusterResult, type ResumeOptions, type SubmitOptions } from "./cluster.js";
export type { ClusterOptions } from "./connection.js";
export type { ClusterEvent } from "./events.js";
export type { Servable } from "./servable.js";
export type { RunStatus } from "./status.js";
export { startWorker, type Worker, type WorkerOptions } from "./worker.js";
