import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import type { BoundMiddleware } from "../../llm/middleware/types.js";
import { parseExactJson } from "../../structured/big-integers.js";
import { escapeAdvice, findJson } from "../../structured/find-json.js";
import type { Tool } from "../../tools/tool.js";
import { messageOf, TroupeError } from "../../util/errors.js";
import { isRecord, tryJson } from "../../util/json.js";
import { clip, takeStart } from "../../util/text.js";
import { didYouMean, listOf } from "../../util/validate.js";
import { type Caller, placeOf } from "../caller.js";
import { shownAsTool } from "../effects/effect.js";
import { runToolHooks } from "../middleware/tool-hooks.js";
import type { AgentStep } from "../services.js";
import { CallApproval } from "./approval.js";
import { type Arguments, argumentError, parseArguments } from "./arguments.js";
import { rerunOf } from "./delegate.js";
import { InnerRuns, isForModel, jsonOf } from "./inner-runs.js";
import { runTool } from "./run-tool.js";

/** What came of a call, as the journal keeps it. */
export const toolResultSchema = z.object({
  text: z.string(),
  failed: z.literal(true).optional(),
  /** Set if the tool returned a value, and this is its JSON. */
  isJson: z.literal(true).optional(),
  /** Set if the call has passed the conversation to another role. */
  isHandoff: z.literal(true).optional(),
});
export type ToolResult = z.infer<typeof toolResultSchema>;

export interface ToolCaller {
  readonly step: AgentStep;
  /** Who asked the model, or ran the cell. */
  readonly asker: Caller;
  readonly tools: ReadonlyMap<string, Tool>;
  readonly label?: string;
  readonly middleware?: BoundMiddleware;
  /** Tools that middleware did not offer to the model. */
  readonly notOffered?: readonly string[];
  /** The model's id of the call, for traces. */
  readonly callId?: string;
  /** In place of each tool's own. */
  readonly maxOutput?: number;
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
    name: parent.numbered(`${origin} ${tool || wasKnown ? name : "?"} ${hash}`),
    schema: toolResultSchema,
    isInterchangeable: true,
    input: tool && rerunOf(tool, caller.asker),
    place: { ...placeOf(caller), tool: name.slice(0, 64) },
    // A model's arguments are in the entry of its answer.
    notes: () => (origin === fromCode ? { prompt: args } : {}),
  } as const;
  return parent.child(spec, async (step) => {
    const perform = async (): Promise<ToolResult> => {
      const outcome = await outcomeOf(caller, step, name, args, origin === fromCode);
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
  args: string,
  isFromCode: boolean,
): Promise<ToolResult> {
  const { tools } = caller;
  const { run, cancellation } = step;
  const failure = (text: string): ToolResult => ({ text: `Error: ${text}`, failed: true });
  const tool = tools.get(name);
  if (name === "") return failure('that call could not be read. Write it as JSON, with "name" and "arguments".');
  if (!tool)
    return failure(`there is no tool "${name}".${didYouMean(name, tools.keys())} There are: ${listOf(tools.keys())}.`);
  if (caller.notOffered?.includes(name)) return failure(`you were not given the tool "${name}", so it was not run.`);
  const inside = { ...caller.asker, step };
  const call = { caller: inside, tool, name, approval: new CallApproval(inside, tool, name), hasRun: false };
  // Code takes the text for the tool's value.
  const withNote = (result: ToolResult): ToolResult => {
    const { note } = call.approval;
    return note && (result.failed || !isFromCode) ? { text: `${note}\n${result.text}`, failed: result.failed } : result;
  };
  try {
    const given = argumentsOf(args, { asWritten: isFromCode });
    if (!given)
      throw argumentError(
        tool,
        name,
        `the arguments are not one whole JSON object. If they were cut off, send less at a time. ${escapeAdvice}`,
      );
    const result = resultOf(await runApproved(call, await parseArguments(tool, name, given), caller.middleware));
    return call.hasRun && inside.handoffs?.has(tool) ? { ...result, isHandoff: true } : withNote(result);
  } catch (error) {
    run.assertLive();
    // A tool call around this one has timed out.
    if (cancellation.isAborted) throw cancellation.signal.reason;
    if (!isForModel(error)) throw error;
    // The model may work around it, and the user would then never hear of a bug in their tool.
    if (!(error instanceof TroupeError) || error.code === "INVALID_ARGUMENT")
      step.warn(
        "TOOL_FAILED",
        `The tool ${name} failed, and the model was told: ${takeStart(run.secrets.scrub(messageOf(error)), 300)}`,
      );
    return withNote(failure(messageOf(error)));
  }
}

function resultOf(value: unknown): ToolResult {
  if (typeof value === "string") return { text: value === "" ? "(Nothing.)" : value };
  return value === undefined ? { text: "Done." } : { text: jsonOf(value), isJson: true };
}

/** One call of a known tool. */
interface Call {
  /** With the call's own step. */
  readonly caller: Caller;
  readonly tool: Tool;
  readonly name: string;
  readonly approval: CallApproval;
  /** Set once the tool has returned. Middleware may answer in its place. */
  hasRun: boolean;
}

/** If a person changes the arguments, the call starts again with those, so that middleware checks them too. */
async function runApproved(call: Call, first: Arguments, middleware: BoundMiddleware | undefined): Promise<unknown> {
  const { caller, approval } = call;
  for (let args = first; ; args = approval.takeChange()) {
    try {
      const value = await (middleware ? runInMiddleware(call, middleware, args) : runPlain(call, args));
      if (!approval.hasChange) return value;
    } catch (error) {
      if (!approval.hasChange || caller.step.run.isPause(error)) throw error;
    }
  }
}

async function runPlain(call: Call, args: Arguments): Promise<unknown> {
  await call.approval.require(args);
  const value = await runTool(call.caller, call.tool, args.parsed);
  call.hasRun = true;
  return value;
}

function runInMiddleware(call: Call, middleware: BoundMiddleware, original: Arguments): Promise<unknown> {
  const { caller, tool, name, approval } = call;
  const runs = new InnerRuns(caller.step);
  const runWith = async (given: object): Promise<unknown> => {
    await runs.begin();
    const args = isDeepStrictEqual(given, original.aligned) ? original : await parseArguments(tool, name, given);
    await approval.require(args);
    const value = await runs.run(args.aligned, (step, key) => runTool({ ...caller, step }, tool, args.parsed, key));
    call.hasRun = true;
    return value;
  };
  return runs.around(() =>
    runToolHooks(caller.step, middleware, { name, arguments: structuredClone(original.aligned) }, runWith),
  );
}
