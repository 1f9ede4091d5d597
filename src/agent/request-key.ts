import { type PromptPart, toChat, withFileHashes } from "../llm/chat.js";
import type { ToolSpec } from "../llm/provider.js";
import type { Step } from "../run/step.js";
import type { RequestHasher } from "./prompt/request-hasher.js";

/**
 * What tells one request from another. Keys, URLs, limits and Troupe's own wording are left out,
 * so that a run resumes after any of them changes.
 */
export interface RequestIdentity {
  /** Absent for a question to a person. */
  readonly model?: string;
  readonly prompt: readonly PromptPart[];
  readonly schema?: object;
  /** The answer before this request, if that could not be used. */
  readonly rejected?: string;
  /** A hash of the tools and their calls so far, if there are tools. */
  readonly toolTrail?: string;
  /** Present if the call has a config of its own. A failed call gives its name to the next, which must not be another sample. */
  readonly sampling?: readonly unknown[];
}

/** One request of the agent loop. */
export interface AgentRequest {
  readonly identity: RequestIdentity;
  /** All that is sent: the prompt, tool results, hints and corrections. */
  readonly parts: readonly PromptPart[];
  readonly tools?: readonly ToolSpec[];
  /** Gives `toolTrail` as it would be if the tools had other names. */
  readonly toolRounds?: { trailWith(rename: (tool: string) => string): string };
  /** The other default model, if no model was configured. A request that it has answered is not sent again. */
  readonly otherModel?: string;
}

const keyLength = 16;

/** The name of a request's step, by which a resume finds its answer. */
export function requestKey(parent: Step, { identity, otherModel }: AgentRequest, hasher?: RequestHasher): string {
  const own = hashRequest(parent, identity, hasher);
  if (!otherModel || parent.earlierPaths === "") return own;
  const other = hashRequest(parent, { ...identity, model: otherModel }, hasher);
  return parent.earlierPaths.includes(`\n${parent.pathOf(other)}`) ? other : own;
}

/** Saved runs depend on every byte that is hashed here. If it changed, they would pay again. `hasher` only saves time. */
export function hashRequest(parent: Step, identity: RequestIdentity, hasher?: RequestHasher): string {
  const { model, prompt, schema, rejected, toolTrail, sampling = [] } = identity;
  const rest = [schema, rejected, ...(toolTrail === undefined ? [] : [toolTrail]), ...sampling];
  if (!hasher?.isUsable)
    return parent.hashOf(JSON.stringify([model, toChat(prompt).map(withFileHashes), ...rest]), keyLength);
  const { redacted, plain } = hasher.hash(model, prompt, rest);
  return parent.chooseHash(redacted.slice(0, keyLength), plain.slice(0, keyLength));
}
