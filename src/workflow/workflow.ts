import { basename } from "node:path";
import { z } from "zod";
import type { RunOptions } from "../agent/run-options.js";
import type { Diagram } from "../diagram/diagram.js";
import type { GraphResult, Performance } from "../graph/execution.js";
import { Flow } from "../graph/flow.js";
import type { RunInput } from "../graph/graph-file.js";
import { TroupeError } from "../util/errors.js";
import type { Finding } from "../util/finding.js";
import { checkOptions } from "../util/validate.js";
import { attach, checkAttachments } from "./attachments.js";
import type { Chart, Loading } from "./chart.js";
import { drawChart } from "./draw.js";
import type { Session } from "./firing.js";
import { Inputs } from "./inputs.js";
import { failureMark } from "./nodes/python.js";
import { emptyNote, textOf } from "./note.js";
import { ChartRun } from "./schedule.js";

export interface WorkflowRunOptions extends RunOptions {
  /** Files that go with the task. They are copied to `attachments/` in the workspace. */
  readonly attachments?: readonly string[];
  /** The most rounds that a loop may play each time it is entered. By default 100, or what its counter or timer allows. */
  readonly n_round?: number;
}

export interface WorkflowDetails {
  /** What each node has given, oldest first, by its id. */
  readonly outputs: Readonly<Record<string, readonly string[]>>;
  /** If the reason is "limit": the nodes of the loop that ran out of rounds, and how many it had. */
  readonly limit?: { readonly loop: readonly string[]; readonly n_round: number };
}

export type WorkflowResult = GraphResult<string> & WorkflowDetails;

interface Loaded {
  readonly name: string;
  readonly chart: Chart;
  readonly findings: readonly Finding[];
  readonly checks: Loading["checks"];
  readonly n_round?: number;
  readonly instruction?: string;
}

const inputSchema = z.object({ task: z.string().default("") });

/** A workflow file, ready to run alone, as a role's action or as a graph's node. Make one with `loadWorkflow`. */
export class Workflow extends Flow<{ readonly task: string }, string, WorkflowRunOptions, WorkflowDetails> {
  /** The file's `initial_instruction`: its hint on what task to give. */
  readonly instruction: string | undefined;
  readonly #loaded: Loaded;

  /** @internal */
  constructor(loaded: Loaded) {
    super(loaded.name);
    this.instruction = loaded.instruction;
    this.#loaded = loaded;
  }

  override async run(task?: string | { readonly task: string }, options?: WorkflowRunOptions): Promise<WorkflowResult> {
    if (task === undefined && options?.recoverPath === undefined)
      throw new TroupeError("INVALID_ARGUMENT", `Give ${this.name} a task, or a recoverPath. For no task, give "".`);
    return super.run(task, options);
  }

  /** @internal */
  get inputKeys(): string[] {
    return ["task"];
  }

  /** @internal */
  override get outputKeys(): string[] {
    return [];
  }

  /** @internal */
  override get ownOptions(): z.ZodRawShape {
    return { attachments: z.array(z.string().min(1)).optional(), n_round: z.int().positive().optional() };
  }

  /** @internal */
  override textOf(output: string): string {
    return output;
  }

  override failureOf(output: string): string | undefined {
    return output.startsWith(failureMark) ? "The code of its last node failed." : undefined;
  }

  /** @internal */
  diagram(): Diagram {
    return drawChart(this.#loaded.chart);
  }

  /** @internal */
  override givenBy({ attachments = [] }: WorkflowRunOptions): Partial<RunInput> {
    return attachments.length > 0 ? { attachments: attachments.map((file) => basename(file)) } : {};
  }

  /** @internal */
  perform(given?: RunInput, { attachments: files }: WorkflowRunOptions = {}): Performance {
    const { chart, findings, checks } = this.#loaded;
    const { task } = checkOptions(inputSchema, given?.input ?? {}, `The input of ${this.name}`);
    const session: Session = { n_round: given?.n_round ?? this.#loaded.n_round, inputs: new Inputs() };
    const run = new ChartRun(chart, session);
    let attachments: string[] | undefined;
    return {
      findings,
      async check(play) {
        if (files && !play.run.isRunning) checkAttachments(play, files);
        // First, so that a run which a check stops is saved with them.
        if (given?.attachments && play.run.isRunning) attachments = await attach(play, given.attachments, files);
        for (const each of checks) await each(play);
      },
      play(play) {
        session.inputs.begin(play);
        return run.play(play, [{ role: "user", text: task, source: "TASK", attachments }]);
      },
      result: () => ({
        output: textOf(run.outputs.at(-1) ?? emptyNote),
        outputs: Object.fromEntries([...run.posts].map(([{ id }, { history }]) => [id, history.map(textOf)])),
        ...(session.limit && { limit: session.limit }),
      }),
    };
  }
}
