import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import type { BoundMiddleware } from "../../llm/middleware/types.js";
import { align } from "../../structured/align.js";
import { parseExactJson } from "../../structured/big-integers.js";
import { escapeAdvice, findJson } from "../../structured/find-json.js";
import { describeSchema } from "../../structured/schema-prompt.js";
import { validateReply } from "../../structured/validate-reply.js";
import type { Tool, ToolContext } from "../../tools/tool.js";
import { Workspace } from "../../tools/workspace.js";
import { messageOf, TroupeError } from "../../util/errors.js";
import { isRecord, tryJson } from "../../util/json.js";
import { clip, takeStart } from "../../util/text.js";
import { describeIssues, didYouMean, listOf } from "../../util/validate.js";
import { placeOf } from "../caller.js";
import { execute, keyOf, shownAsTool, within } from "../effects/effect.js";
import { runToolHooks } from "../middleware/tool-hooks.js";
import type { AgentStep } from "../services.js";
import { InnerRuns, isForModel, jsonOf } from "./inner-runs.js";

/** What came of a call, as the journal keeps it. */
export const toolResultSchema = z.object({
  text: z.string(),
  failed: z.literal(true).optional(),
  /** Set if the tool returned a value, and this is its JSON. */
  isJson: z.literal(true).optional(),
});
export type ToolResult = z.infer<typeof toolResultSchema>;

export interface ToolCaller {
  readonly step: AgentStep;
  readonly tools: ReadonlyMap<string, Tool>;
  readonly label?: string;
  readonly middleware?: BoundMiddleware;
  /** Tools that middleware did not offer to the model. */
  readonly notOffered?: readonly string[];
  /** The model's id of the call, for traces. */
  readonly callId?: string;
  /** In place of each tool's own. */
  readonly maxOutput?: number;
  /** Asks a person from inside the call's step. Gives nothing if they approve, and else what they said. */
  objectionTo(step: AgentStep, tool: string, args: unknown): Promise<string | undefined>;
}

/** The origin of a call that a cell of Python makes. */
export const fromCode = "tool";

/** The arguments of a call as an object, or undefined if they are past repair. `asWritten` leaves valid JSON as it is. */
export function argumentsOf(text: string, { asWritten = false } = {}): Record<string, unknown> | undefined {
  const parsed = text.trim() === "" ? null : tryJson(text);
  if (parsed === null) return {};
  // Some models encode them twice.
  const json = typeof parsed === "string" ? parsed : text;
  const valid = asWritten ? parseExactJson(json) : undefined;
  // Only a whole object is repaired, never a part of one.
  const [found] = valid === undefined && /^\s*\{/.test(json) ? findJson(json) : [];
  const value = found?.source.trim() === json.trim() ? found.value : valid;
  return isRecord(value) ? value : undefined;
}

/**
 * One call of a tool, as a step. What the model can put right comes back as a result, and is not thrown.
 * `origin` names what asked for it, so that the same call from two conversations is not taken for one.
 */
export function callTool(caller: ToolCaller, origin: string, name: string, args: string): Promise<ToolResult> {
  const { step: parent, tools, maxOutput } = caller;
  const { secrets } = parent.run;
  const tool = tools.get(name);
  const hash = secrets.hashOf(`${name} ${args}`);
  // A server that was started again may not list a tool that it had added. The call's saved result still holds.
  const wasKnown = !tool && name.includes("__") && parent.earlierPaths.includes(`${origin} ${name} ${hash}#`);
  const spec = {
    kind: "tool",
    name: parent.numbered(`${origin} ${wasKnown ? name : (tool?.name ?? "?")} ${hash}`),
    schema: toolResultSchema,
    isInterchangeable: true,
    place: { ...placeOf(caller), tool: name.slice(0, 64) },
    // A model's arguments are in the entry of its answer.
    notes: () => (origin === fromCode ? { prompt: args } : {}),
  } as const;
  return parent.child(spec, async (step) => {
    const perform = async (): Promise<ToolResult> => {
      const outcome = await outcomeOf(caller, step, name, argumentsOf(args, { asWritten: origin === fromCode }));
      // Before the model sees it, so that no key is sent on, and a resume makes the same next request.
      const whole = secrets.scrub(outcome.text);
      const text = clip(whole, maxOutput ?? tool?.maxOutput ?? 2000);
      return { ...outcome, text, isJson: text === whole ? outcome.isJson : undefined };
    };
    return {
      value: await shownAsTool(step, [name, args, caller.callId], perform, ({ text, failed = false }) => ({
        result: text,
        failed,
      })),
    };
  });
}

async function outcomeOf(
  caller: ToolCaller,
  step: AgentStep,
  name: string,
  given: object | undefined,
): Promise<ToolResult> {
  const { tools } = caller;
  const { run } = step;
  const failure = (text: string): ToolResult => ({ text: `Error: ${text}`, failed: true });
  const tool = tools.get(name);
  if (name === "") return failure('that call could not be read. Write it as JSON, with "name" and "arguments".');
  if (!tool)
    return failure(`there is no tool "${name}".${didYouMean(name, tools.keys())} There are: ${listOf(tools.keys())}.`);
  if (caller.notOffered?.includes(name)) return failure(`you were not given the tool "${name}", so it was not run.`);
  try {
    if (!given)
      throw argumentError(
        tool,
        name,
        `the arguments are not one whole JSON object. If they were cut off, send less at a time. ${escapeAdvice}`,
      );
    const original = await parseArguments(tool, name, given);
    const value = await (caller.middleware
      ? runInMiddleware(caller, caller.middleware, step, tool, name, original)
      : approve(caller, step, tool, name, original).then(() => runWithTimeout(step, tool, original.parsed)));
    if (typeof value === "string") return { text: value === "" ? "(Nothing.)" : value };
    return value === undefined ? { text: "Done." } : { text: jsonOf(value), isJson: true };
  } catch (error) {
    run.assertLive();
    if (!isForModel(error)) throw error;
    // The model may work around it, and the user would then never hear of a bug in their tool.
    if (!(error instanceof TroupeError) || error.code === "INVALID_ARGUMENT")
      step.warn(
        "TOOL_FAILED",
        `The tool ${name} failed, and the model was told: ${takeStart(run.secrets.scrub(messageOf(error)), 300)}`,
      );
    return failure(messageOf(error));
  }
}

interface Arguments {
  /** As they were given, with names and types adjusted to the tool's schema. */
  readonly aligned: Record<string, unknown>;
  /** What the tool's schema made of them. */
  readonly parsed: never;
}

function argumentError(tool: Tool, name: string, why: string): TroupeError {
  return new TroupeError("TOOL_FAILED", `${why}. Call ${name} again with ${describeSchema(tool.parameters)}`);
}

async function parseArguments(tool: Tool, name: string, given: object): Promise<Arguments> {
  const aligned = align(given, tool.parameters, { takesBigInts: tool.ownName !== undefined }) as Arguments["aligned"];
  const result = await validateReply(tool.input, aligned);
  if (!result.success) throw argumentError(tool, name, `the arguments do not fit (${describeIssues(result.error)})`);
  return { aligned, parsed: result.data as never };
}

function runInMiddleware(
  caller: ToolCaller,
  middleware: BoundMiddleware,
  step: AgentStep,
  tool: Tool,
  name: string,
  original: Arguments,
): Promise<unknown> {
  const runs = new InnerRuns(step);
  const runWith = async (given: object): Promise<unknown> => {
    await runs.begin();
    const args = isDeepStrictEqual(given, original.aligned) ? original : await parseArguments(tool, name, given);
    await approve(caller, step, tool, name, args);
    return runs.run(args.aligned, (inner, key) => runWithTimeout(inner, tool, args.parsed, key));
  };
  return runs.around(() =>
    runToolHooks(step, middleware, { name, arguments: structuredClone(original.aligned) }, runWith),
  );
}

/** Throws unless the tool may run now. */
async function approve(
  caller: ToolCaller,
  step: AgentStep,
  tool: Tool,
  name: string,
  { aligned, parsed }: Arguments,
): Promise<void> {
  if (typeof tool.approval === "function" ? await tool.approval(parsed) : tool.approval) {
    // Without what the tool's defaults fill in. That may differ each time, so no approval would ever hold.
    const isGiven = ([key]: [string, unknown]): boolean =>
      key in aligned || !(key in Object(tool.parameters.properties));
    const shown = isRecord(parsed) ? Object.fromEntries(Object.entries(parsed).filter(isGiven)) : parsed;
    const objection = await caller.objectionTo(step, name, shown);
    if (objection !== undefined)
      throw new TroupeError(
        "TOOL_FAILED",
        `a person did not approve this call, so it was not made. They said: ${objection}`,
      );
  }
  step.run.assertLive();
}

function runWithTimeout(step: AgentStep, tool: Tool, args: never, key = keyOf(step)): Promise<unknown> {
  const { run } = step;
  const controller = new AbortController();
  const { signal } = controller;
  const ctx: ToolContext = {
    key,
    signal,
    role: step.place.role ?? "",
    context: run.services.user.context,
    services: run.services.user.services,
    get workspace() {
      return run.services.workspace.open();
    },
    get files() {
      return new Workspace(run.services.workspace.open());
    },
    exec: (program) => execute(run, program, signal),
    redact: run.secrets.scrub,
  };
  const stopListening = run.cancellation.onAbort(() => controller.abort(run.signal.reason));
  let timer: NodeJS.Timeout | undefined;
  return new Promise((resolve, reject) => {
    const expire = (): void => {
      const error = new Error(
        `${tool.name} did not finish within ${tool.timeout} s. It may or may not have taken effect.`,
      );
      reject(error);
      controller.abort(error);
    };
    if (tool.timeout !== Infinity) timer = setTimeout(expire, tool.timeout * 1000);
    within(step, () => tool.run(args, ctx)).then(resolve, reject);
  }).finally(() => {
    clearTimeout(timer);
    stopListening();
  });
}
