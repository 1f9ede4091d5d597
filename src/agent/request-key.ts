import { type PromptPart, toChat } from "../llm/chat.js";
import type { ToolSpec } from "../llm/provider.js";
import type { Step } from "../run/step.js";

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
  /** The other default model, if this one was taken by default. What that one has answered is not asked again. */
  readonly otherModel?: string;
}

/** The name of a request's step, by which a resume finds its answer. */
export function requestKey(parent: Step, { identity, otherModel }: AgentRequest): string {
  const own = hashRequest(parent, identity);
  if (!otherModel) return own;
  const other = hashRequest(parent, { ...identity, model: otherModel });
  const saved = parent.run.journal.finishedWithin(parent.path);
  return saved.some(({ path }) => path.startsWith(parent.pathOf(other))) ? other : own;
}

/** Saved runs depend on every byte that is hashed here. If it changed, they would pay again. */
export function hashRequest(parent: Step, identity: RequestIdentity): string {
  const { model, prompt, schema, rejected, toolTrail, sampling = [] } = identity;
  const trail = toolTrail === undefined ? [] : [toolTrail];
  return parent.hashOf(JSON.stringify([model, toChat(prompt), schema, rejected, ...trail, ...sampling]), 16);
}
