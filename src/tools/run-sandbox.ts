import type { Layer } from "../config/layer.js";
import type { Run } from "../run/run.js";
import { type WorkspaceService, warnIfExposed } from "./run-workspace.js";
import type { Sandbox } from "./sandbox/sandbox.js";

export interface SandboxService {
  open(): Promise<Sandbox>;
}

/** A run's sandbox. It is opened on first need, and again after each stop. */
export class RunSandbox implements SandboxService {
  readonly #run: Run;
  readonly #services: { readonly workspace: WorkspaceService };
  readonly #settings: () => Layer["sandbox"];
  #sandbox: Promise<Sandbox> | undefined;

  constructor(run: Run, services: { readonly workspace: WorkspaceService }, settings: () => Layer["sandbox"]) {
    this.#run = run;
    this.#services = services;
    this.#settings = settings;
  }

  open(): Promise<Sandbox> {
    if (this.#sandbox) return this.#sandbox;
    const run = this.#run;
    const { workspace } = this.#services;
    warnIfExposed(run, workspace);
    this.#sandbox = import("./sandbox/sandbox.js").then(({ Sandbox }) =>
      Sandbox.open(run, this.#settings(), workspace.open()),
    );
    run.waitFor(this.#sandbox);
    run.onStop(() => {
      this.#sandbox = undefined;
    });
    return this.#sandbox;
  }
}
