import { createInterface } from "node:readline";
import { z } from "zod";
import { parseExactJson, stringifyExactJson } from "../../structured/big-integers.js";
import { TroupeError } from "../../util/errors.js";
import { newId } from "../../util/ids.js";
import type { Tool } from "../tool.js";
import type { WorkspaceCopy } from "./backend.js";
import type { Capture } from "./capture.js";
import type { Child } from "./child.js";
import { pythonDriver } from "./python-driver.js";
import type { Sandbox } from "./sandbox.js";

const toolReplySchema = z.object({ value: z.unknown().optional(), error: z.string().optional() });
export type ToolReply = z.infer<typeof toolReplySchema>;

const cellResultSchema = z.object({
  /** The traceback, if it raised. */
  error: z.string().optional(),
  /** The plots that it drew or saved, as paths in the workspace. */
  images: z.array(z.string()),
});
export const cellSchema = cellResultSchema.extend({
  id: z.string(),
  code: z.string(),
  /** What it printed, and the value of its last line. */
  output: z.string(),
  /** Set if it ended the session, as at a timeout. It leaves no variables, and a rebuild skips it. */
  crashed: z.literal(true).optional(),
  /** What a rebuild needs: the cell's timeout, and its tool results, so that the tools are not called again. */
  replay: z
    .object({
      timeout: z.number().optional(),
      replies: z.array(toolReplySchema.extend({ call: z.string() })).optional(),
    })
    .optional(),
});
/** A Python cell as the journal records it. Your code gets a `Cell`. */
export type SavedCell = z.infer<typeof cellSchema>;

/** A Python cell that has run, as plain JSON. `replay` is internal. */
export type Cell = Omit<SavedCell, "replay"> & { replay?: unknown };
type CellResult = Pick<Cell, "output" | "error" | "images" | "crashed">;

export interface CellRequest {
  readonly code: string;
  readonly tools: readonly Tool[];
  /** The file name prefix for saving open plots. Without it they are discarded. */
  readonly plot?: string;
  /** The cell's number in the session, as shown in tracebacks. */
  readonly number?: number;
  readonly timeout?: number;
  readonly signal: AbortSignal;
  callTool(name: string, args: string): Promise<ToolReply>;
}

/** A cell, or a control request for the driver. `enter` is the path that the workspace copy has been moved to. */
type DriverRequest = CellRequest & { readonly again?: true; readonly leave?: true; readonly enter?: string };

const maxOutputChars = 20_000;
const messageSchema = z.union([z.object({ tool: z.string(), arguments: z.unknown() }), cellResultSchema]);

/** A Python process in the sandbox, whose variables last from cell to cell. */
export class PythonSession {
  /** The ids of the cells that have run in this session. */
  readonly cellIds: string[] = [];
  isAlive = true;
  readonly #sandbox: Sandbox;
  readonly #child: Child;
  readonly #lines: AsyncIterator<string>;
  readonly #output: Capture;
  readonly #copy: WorkspaceCopy | undefined;

  /** With `copy`, the session works in that copy until `leaveCopy`. */
  constructor(sandbox: Sandbox, copy?: WorkspaceCopy) {
    this.#sandbox = sandbox;
    this.#copy = copy;
    this.#child = sandbox.start([sandbox.python, "-c", pythonDriver], {}, copy);
    const { stdout, stderr } = this.#child.process;
    const lines = createInterface({ input: stdout });
    this.#lines = lines[Symbol.asyncIterator]();
    this.#output = sandbox.capture(stderr, maxOutputChars);
    void this.#child.ended.then(() => {
      this.isAlive = false;
      lines.close();
    });
  }

  close(): void {
    this.isAlive = false;
    this.#child.kill();
  }

  async run(request: CellRequest): Promise<CellResult> {
    return this.#withRealPaths(await this.#request(request));
  }

  /** Runs a cell that has run before, in the copy. */
  async rerun(request: CellRequest): Promise<CellResult> {
    const copy = this.#copy as WorkspaceCopy;
    const callTool: CellRequest["callTool"] = async (name, args) =>
      JSON.parse(copy.pathsToCopy(JSON.stringify(await request.callTool(name, copy.pathsToReal(args)))));
    const code = copy.pathsToCopy(request.code);
    return this.#withRealPaths(await this.#request({ ...request, code, callTool, again: true }));
  }

  /**
   * Switches to the real workspace. Returns a warning for each way in which the session may differ from the original.
   */
  async leaveCopy(signal: AbortSignal): Promise<string[]> {
    const control = async (what: Pick<DriverRequest, "leave" | "enter">): Promise<string> => {
      const { output, error } = await this.#request({
        ...what,
        code: "",
        tools: [],
        signal,
        callTool: async () => ({}),
      });
      if (error === undefined) return output;
      const problem = "A rebuilt Python session could not go on in the workspace. Resume to try again.";
      throw new TroupeError("ACTION_FAILED", `${problem} It said: ${error}`);
    };
    const warnings =
      (await control({ leave: true })) + (await control({ enter: (this.#copy as WorkspaceCopy).switchToReal() }));
    return warnings.split(/\r?\n/).filter(Boolean);
  }

  #withRealPaths(result: CellResult): CellResult {
    return { ...result, output: this.#copy?.pathsToReal(result.output) ?? result.output };
  }

  async #request({ tools, timeout, signal, callTool, ...request }: DriverRequest): Promise<CellResult> {
    signal.throwIfAborted();
    const child = this.#child;
    const send = (message: object): boolean => child.process.stdin.write(`${JSON.stringify(message)}\n`);
    const cancel = (): void => this.close();
    signal.addEventListener("abort", cancel);
    child.written = 0;
    const functions = tools.map(({ name, parameters }) => [
      name.replaceAll("-", "_"),
      { name, parameters: Object.keys(parameters.properties ?? {}) },
    ]);
    const mark = `\0${newId()}`;
    const output = this.#output.until(mark);
    send({ ...request, mark, tools: Object.fromEntries(functions) });
    try {
      // Time spent in a tool does not count against the timeout, since a tool may wait for a person.
      for (let remaining = this.#sandbox.timeoutMs(timeout); ; ) {
        const since = performance.now();
        const timer = setTimeout(() => child.kill("time"), Math.max(remaining, 1));
        const line = await this.#lines.next();
        const message = line.done ? undefined : messageSchema.safeParse(parseExactJson(line.value)).data;
        const printed = message && !("tool" in message) ? await Promise.race([output, child.ended]) : undefined;
        clearTimeout(timer);
        remaining -= performance.now() - since;
        signal.throwIfAborted();
        if (!message || typeof printed === "number") return await this.#crash();
        if (!("tool" in message)) return { ...message, output: printed ?? "" };
        send(await callTool(message.tool, stringifyExactJson(message.arguments)));
      }
    } catch (error) {
      this.close();
      throw error;
    } finally {
      signal.removeEventListener("abort", cancel);
    }
  }

  async #crash(): Promise<CellResult> {
    this.close();
    await this.#child.ended;
    const { stoppedBy } = this.#child;
    const what = stoppedBy ? `was stopped at the limit on ${stoppedBy}` : "ended the Python process";
    return {
      output: this.#output.take(),
      error: `The cell ${what}. The variables of earlier cells are kept.`,
      images: [],
      crashed: true,
    };
  }
}
