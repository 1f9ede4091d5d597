import { z } from "zod";
import { moveTo } from "../../agent/launch.js";
import { type AgentRequest, hashRequest, type RequestIdentity } from "../../agent/request-key.js";
import type { AgentRun } from "../../agent/services.js";
import type { Provider } from "../../llm/provider.js";
import type { Step } from "../../run/step.js";
import { isInstructionsFor, isMcpServer, toolNamePrefix } from "../../tools/mcp-server.js";
import type { Sandbox } from "../../tools/sandbox/sandbox.js";
import { type Tool, toolDefaults } from "../../tools/tool.js";
import { choiceName, Toolbox, type ToolChoice, type ToolSelection } from "../../tools/toolbox.js";
import { TroupeError } from "../../util/errors.js";
import { isRecord } from "../../util/json.js";
import { StandInModels } from "../stand-in-models.js";
import type { RecordedEvent, Recording } from "./recording.js";
import { WorkspaceCopy } from "./workspace-copy.js";

type SavedCalls = Pick<Recording, "history" | "steps" | "stepsAt" | "effectsIn">;

const neverCalled: Provider = {
  complete: () => Promise.reject(new TroupeError("UNEXPECTED_CALL", "A replay calls no model.")),
};

/** Replaces a run's services with ones that reach no model, server, sandbox or real file. */
export class ReplayServices {
  readonly #recording: SavedCalls;
  readonly #run: AgentRun;
  /** The models that the saved run asked for. */
  readonly #models = new Set<string | undefined>();
  readonly #stubbed = new Set<string>();
  #serverTools: Map<string, Tool> | undefined;
  #workspace: WorkspaceCopy | undefined;
  #isClosed = false;

  constructor(recording: SavedCalls, run: AgentRun) {
    this.#recording = recording;
    this.#run = run;
    for (const { kind, value } of recording.history.entries) {
      if (kind !== "call" || !isRecord(value)) continue;
      const model = value.insteadOf ?? value.model;
      this.#models.add(typeof model === "string" ? model : undefined);
    }
    moveTo(run, undefined);
    run.isDryRun = true;
    this.#install();
  }

  /** Why a difference may be caused by the replay itself. */
  get workspaceWarning(): string | undefined {
    const skipped = this.#workspace?.skipped ?? [];
    if (skipped.length === 0) return undefined;
    const what = `The replay's copy of the workspace lacks ${skipped.length} links, unreadable files or files over its limit, such as ${skipped[0]}.`;
    return `${what} Read them with ctx.files.`;
  }

  /** A text with the paths of the real workspace in place of those of its copy. */
  withRealPaths(text: string): string {
    return this.#workspace?.withRealPaths(text) ?? text;
  }

  withRealPathsIn(identity: RequestIdentity): RequestIdentity {
    const replacer = (_: string, value: unknown): unknown =>
      typeof value === "string" ? this.withRealPaths(value) : value;
    return this.#workspace ? JSON.parse(JSON.stringify(identity, replacer)) : identity;
  }

  /** A text of today's run as it would have been saved. */
  asSaved(text: string): string {
    return this.withRealPaths(this.#run.secrets.scrub(text));
  }

  assertOpen(): void {
    if (this.#isClosed)
      throw new TroupeError("INVALID_ARGUMENT", "This team was used for a replay. Make a new one to run.");
  }

  close(): void {
    this.#isClosed = true;
    this.#workspace?.remove();
  }

  #install(): void {
    const run = this.#run;
    const { services } = run;
    const { workspace, tools } = services;
    services.requestKey = (parent, request) => this.#requestKey(parent, request);
    // A replay may have no `models:` to look a name up in.
    services.createModels = (configs) =>
      new StandInModels(
        run,
        configs.filter((config) => typeof config !== "string"),
        neverCalled,
      );
    // Only its paths are ever read, for programs that are not run.
    services.sandbox = { open: async () => ({ python: "python3", workspacePath: "" }) as Sandbox };
    services.tools = {
      registry: tools.registry,
      check() {},
      select: (choices) => this.#selectTools(choices),
      placeholdersAt: (path) => this.#stubTools(this.#recording.effectsIn(path)),
    };
    services.workspace = {
      given: workspace.given,
      get path() {
        return workspace.path;
      },
      open: () => this.#openWorkspace(workspace.path),
      acquire: () => this.assertOpen(),
      release() {},
      relativePath: (path) => workspace.relativePath(this.withRealPaths(path)),
      savedFrom: () => undefined,
    };
    services.forgetConfig();
  }

  /** The key that the saved run has for a request, whichever model it used. */
  #requestKey(parent: Step, { identity }: AgentRequest): string {
    const real = this.withRealPathsIn(identity);
    const keys = [...new Set([identity.model, ...this.#models])].map((model) =>
      hashRequest(parent, { ...real, model }, this.#run.services.hasher),
    );
    const lastUse = (key: string): number => this.#recording.stepsAt(parent.pathOf(`${key}#1`)).at(-1)?.entry.n ?? 0;
    // The latest, since a run that was resumed with another model asked again.
    return keys.reduce((best, key) => (lastUse(key) > lastUse(best) ? key : best));
  }

  /** Local tools are today's own. Those of MCP servers are stubs, made from the saved calls. */
  async #selectTools(choices: readonly ToolChoice[]): Promise<ToolSelection> {
    const local = new Toolbox(this.#run, () => new Map());
    local.registry = this.#run.services.tools.registry;
    const isLocal = (choice: ToolChoice): boolean => {
      try {
        local.check([choice]);
        return typeof choice === "string" || !isMcpServer(choice);
      } catch {
        return false;
      }
    };
    const selection = await local.select(choices.filter(isLocal));
    const [tools, named] = [new Map(selection.tools), new Set(selection.named)];
    for (const choice of choices.filter((each) => each === "<all>" || !isLocal(each)).map(choiceName)) {
      this.#serverTools ??= new Map(this.#stubTools(this.#recording.steps).map((tool) => [tool.name, tool]));
      for (const [name, tool] of this.#serverTools) {
        const matches =
          choice === "<all>" ? name.includes("__") : name === choice || name.startsWith(toolNamePrefix(choice));
        if (matches && !tools.has(name)) {
          tools.set(name, tool);
          this.#stubbed.add(name);
        }
        if (name === choice) named.add(tool);
      }
    }
    return { tools, named };
  }

  /** Whether a tool stands for a server's. The saved run may have been given it only from some call on. */
  readonly isServerTool = (name: string): boolean => this.#stubbed.has(name);

  #stubTools(calls: readonly RecordedEvent[]): Tool[] {
    const { prompts } = this.#recording.history;
    return calls.flatMap(({ entry }) => {
      let texts: string[] | undefined;
      return (prompts.offeredTools(entry) ?? []).map(({ name, description = "", parameters = {} }) => ({
        ...toolDefaults,
        name,
        description,
        parameters,
        input: z.unknown(),
        run: () => undefined,
        // Read late, since few of the stubs are used.
        get instructions() {
          texts ??= prompts.request(entry)?.parts.map(({ content }) => content) ?? [];
          return texts.find((text) => isInstructionsFor(name, text));
        },
      }));
    });
  }

  /** Always a copy, since code may write there with node:fs. */
  #openWorkspace(folder: string): string {
    this.assertOpen();
    if (this.#workspace) return this.#workspace.folder;
    this.#workspace = new WorkspaceCopy(folder);
    if (this.workspaceWarning) this.#run.reporter.warn({}, "RECOVERY", this.workspaceWarning);
    return this.#workspace.folder;
  }
}
