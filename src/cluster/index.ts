export { Cluster, type ClusterResult, type ResumeOptions, type SubmitOptions } from "./cluster.js";
export type { ClusterOptions } from "./connection.js";
export type { ClusterEvent } from "./events.js";
export type { Servable, Served } from "./servable.js";
export type { RunOutcome, RunStatus } from "./status.js";
export { startWorker, type Worker, type WorkerOptions } from "./worker.js";
