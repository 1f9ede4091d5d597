import { z } from "zod";
import type { Runnable } from "../agent/action.js";
import type { Caller } from "../agent/caller.js";
import type { Message, MessageFields } from "../agent/message.js";
import { protocolOf, type RunnableProtocol } from "../agent/runnable.js";
import type { Delegate } from "../agent/tool-calls/delegate.js";
import { isModelHandoff } from "../agent/tool-calls/handoff-offer.js";
import { type DefinedFlow, flowKey } from "../graph/definition.js";
import type { Member } from "../team/member.js";
import type { Team, TeamOutput } from "../team/team.js";
import { findFailure } from "../team/validation/failure.js";
import { TroupeError } from "../util/errors.js";
import { isRecord } from "../util/json.js";
import { listOf } from "../util/validate.js";

/** Gives a tool's input to a role, a team or a graph, and turns the output into text for the model. */
interface Adapter extends Delegate {
  defaultInput(): z.ZodType;
}

function taskSchema(): z.ZodType {
  return z.object({ task: z.string().trim().min(1).describe("what to do, with all the facts that are needed for it") });
}

/** `name` is the tool's. */
export function adapterFor(other: Runnable<unknown, unknown>, name: string): Adapter {
  const { kind, check, runInside } = protocolOf(other) as RunnableProtocol;
  if (kind === "graph") {
    const graph = other as unknown as DefinedFlow;
    const run = async (caller: Caller, input: unknown): Promise<string> => {
      const output = await runInside(caller, input);
      return resultText(name, graph[flowKey].toText(output), graph.failureOf(output as never));
    };
    return { check, run, defaultInput: () => graphInput(graph, name) };
  }
  async function run(caller: Caller, input: unknown): Promise<string> {
    const idea = messageFrom(input);
    if (kind === "role") {
      const reply = (await runInside(caller, idea)) as Message | undefined;
      return resultText(name, reply?.content, findFailure(reply ? [reply] : [], [other as unknown as Member]));
    }
    const { history } = (await runInside(caller, { idea })) as TeamOutput;
    const last = history.slice(1).at(-1);
    const answer = last && !isModelHandoff(last) ? last.content : undefined;
    return resultText(name, answer, findFailure(history, (other as Team).roles));
  }
  return { check, run, defaultInput: taskSchema };
}

function graphInput(graph: DefinedFlow, name: string): z.ZodType {
  const keys = graph[flowKey].inputKeys;
  if (keys?.length === 0) return z.object({});
  if (keys?.length === 1) return taskSchema();
  const what = `The tool ${name}: ${graph.name} takes ${keys ? `the fields ${listOf(keys)}` : "named fields"}, so one text is not enough.`;
  throw new TroupeError("INVALID_ARGUMENT", `${what} Give asTool() an input, a zod object with those fields.`);
}

/** The content is the arguments as JSON, unless they are just one text. */
function messageFrom(input: unknown): MessageFields {
  if (typeof input === "string") return { content: input };
  const [only, ...others] = isRecord(input) ? Object.values(input) : [];
  return typeof only === "string" && only.trim() !== "" && others.length === 0
    ? { content: only, data: input }
    : { data: input };
}

function resultText(name: string, text: string | undefined, failure: string | undefined): string {
  if (failure !== undefined) throw new TroupeError("TOOL_FAILED", `${failure}\n\n${text ?? ""}`.trim());
  if (text === undefined) throw new TroupeError("TOOL_FAILED", `${name} ended without an answer.`);
  return text;
}
