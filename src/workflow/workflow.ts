import { basename } from "node:path";
import { z } from "zod";
import type { RunOptions } from "../agent/run-options.js";
import type { FlowDefinition, FlowInstance } from "../graph/definition.js";
import { flowKey } from "../graph/definition.js";
import type { GraphResult } from "../graph/execution.js";
import { Flow } from "../graph/flow.js";
import type { RunInput } from "../graph/graph-file.js";
import { TroupeError } from "../util/errors.js";
import type { Finding } from "../util/finding.js";
import { checkOptions } from "../util/validate.js";
import { attach, checkAttachments } from "./attachments.js";
import type { CompiledWorkflow, LoadContext } from "./compiled-workflow.js";
import { drawWorkflow } from "./draw.js";
import { InputRecorder } from "./input-recorder.js";
import { emptyMessage, messageText } from "./message.js";
import type { WorkflowRunState } from "./node-state.js";
import { failureMark } from "./nodes/python.js";
import { findReplyNode } from "./reply-node.js";
import { WorkflowScheduler } from "./scheduler.js";

/** The options of `workflow.run`. */
export interface WorkflowRunOptions extends RunOptions {
  /** Files that go with the task. They are copied to `attachments/` in the workspace. */
  readonly attachments?: readonly string[];
  /** The maximum number of rounds each time a loop is entered. By default 100, or what its counter or timer allows. */
  readonly n_round?: number;
}

/** The fields that a workflow's result has besides those of a graph's. */
export interface WorkflowDetails {
  /** Each node's outputs, oldest first, by its id. */
  readonly outputs: Readonly<Record<string, readonly string[]>>;
  /** If the reason is "limit": the nodes of the loop that ran out of rounds, and how many it had. */
  readonly limit?: { readonly loop: readonly string[]; readonly n_round: number };
}

/** What `workflow.run` returns. Its `output` is text. */
export type WorkflowResult = GraphResult<string> & WorkflowDetails;

interface LoadedWorkflow extends Pick<RunOptions, "use"> {
  readonly name: string;
  readonly workflow: CompiledWorkflow;
  readonly findings: readonly Finding[];
  readonly checks: LoadContext["checks"];
  readonly n_round?: number;
  readonly instruction?: string;
}

const ownOptions = { attachments: z.array(z.string().min(1)).optional(), n_round: z.int().positive().optional() };
const inputSchema = z.object({ task: z.string().default("") });

/** A workflow file, ready to run alone, as a role's action or as a graph's node. Make one with `loadWorkflow`. */
export class Workflow extends Flow<{ readonly task: string }, string, WorkflowRunOptions, WorkflowDetails> {
  /** The file's `initial_instruction`: its hint on what task to give. */
  readonly instruction: string | undefined;
  readonly #loaded: LoadedWorkflow;

  /** @internal */
  constructor(loaded: LoadedWorkflow) {
    super(loaded.name, loaded.use);
    this.instruction = loaded.instruction;
    this.#loaded = loaded;
  }

  /** Runs the workflow on a task, which may be "". With `recoverPath`, the task may be left out. */
  override async run(task?: string | { readonly task: string }, options?: WorkflowRunOptions): Promise<WorkflowResult> {
    if (task === undefined && options?.recoverPath === undefined)
      throw new TroupeError("INVALID_ARGUMENT", `Give ${this.name} a task, or a recoverPath. For no task, give "".`);
    return super.run(task, options);
  }

  /** Reports a failure if the code of the last node failed. */
  override failureOf(output: string): string | undefined {
    return output.startsWith(failureMark) ? "The code of its last node failed." : undefined;
  }

  /** @internal */
  get [flowKey](): FlowDefinition<WorkflowRunOptions, string> {
    const { workflow } = this.#loaded;
    return {
      get replyNode() {
        return findReplyNode(workflow);
      },
      inputKeys: ["task"],
      acceptedKeys: ["task"],
      outputKeys: [],
      ownOptions,
      optionsToSave: ({ attachments = [] }) =>
        attachments.length > 0 ? { attachments: attachments.map((file) => basename(file)) } : {},
      instantiate: (given, options) => this.#instantiate(given, options),
      diagram: () => drawWorkflow(workflow),
      toText: (output) => output,
    };
  }

  #instantiate(given?: RunInput, { attachments: files }: WorkflowRunOptions = {}): FlowInstance {
    const { workflow, findings, checks } = this.#loaded;
    const { task } = checkOptions(inputSchema, given?.input ?? {}, `The input of ${this.name}`);
    const runState: WorkflowRunState = { n_round: given?.n_round ?? this.#loaded.n_round, inputs: new InputRecorder() };
    const scheduler = new WorkflowScheduler(workflow, runState);
    let attachments: string[] | undefined;
    return {
      findings,
      async check(context) {
        if (files && !context.run.isRunning) checkAttachments(context, files);
        // First, so that the attachments are saved even if a check fails.
        if (given?.attachments && context.run.isRunning) attachments = await attach(context, given.attachments, files);
        for (const each of checks) await each(context);
      },
      run(context) {
        runState.inputs.begin(context);
        return scheduler.run(context, [{ role: "user", text: task, source: "TASK", attachments }]);
      },
      result: () => ({
        output: messageText(scheduler.outputs.at(-1) ?? emptyMessage),
        outputs: Object.fromEntries(
          [...scheduler.states].map(([{ id }, { history }]) => [id, history.map(messageText)]),
        ),
        ...(runState.limit && { limit: runState.limit }),
      }),
    };
  }
}
