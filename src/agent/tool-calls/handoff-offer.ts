import type { Step } from "../../run/step.js";
import { type Tool, tool } from "../../tools/tool.js";
import type { ToolChoice } from "../../tools/toolbox.js";
import { shortHash } from "../../util/ids.js";
import type { Actor, AskOptions } from "../action.js";
import { authorOf, type Message, toMessage } from "../message.js";

/** The `cause_by` of the message with which a role passes the conversation on. */
export const handoffCause = "Handoff";

/** It must not say what a transfer does, or a small model later says the same and calls no tool. */
const handoffText = "The conversation is yours now. Do what the user's last message needs.";

/** Whether Troupe wrote this message, for a model that had called a handoff's tool. */
export function isModelHandoff({ cause_by, content }: Pick<Message, "cause_by" | "content">): boolean {
  return cause_by === handoffCause && content === handoffText;
}

export function handoffToolName(role: string): string {
  const plain = role.replace(/[^\w-]+/g, "_").slice(0, 40);
  // Two names must not give the same tool.
  const suffix = plain.replaceAll("_", " ") === role || plain === role ? "" : `_${shortHash(role, 6)}`;
  return `transfer_to_${plain}${suffix}`;
}

/** One tool for each role, with no arguments, since that is the easiest for a small model. */
export function handoffTool({ name, profile, goal, desc }: Actor): Tool {
  const who = profile && profile !== name ? `${name} (${profile})` : name;
  const about = goal ? ` Their goal: ${goal}` : desc && ` Their instructions: ${desc.slice(0, 300)}`;
  return tool({
    name: handoffToolName(name),
    description: `Passes the conversation to ${who}, who then answers the user.${about}`,
    run: () => `The conversation was passed to ${name}.`,
  });
}

/** The handoffs that one action's model may choose from, and the one that it chose. */
export class HandoffOffer {
  /** Once the model has chosen: the action's message, whatever its code goes on to return or throw. */
  reply: Message | undefined;
  readonly #step: Step;
  readonly #role: Actor;
  readonly #targets: ReadonlyMap<Tool, string>;
  readonly #warning: string | undefined;

  /** `targets` has the name of the role for each tool. If there are none, `warning` says why. */
  constructor(step: Step, role: Actor, targets: ReadonlyMap<Tool, string>, warning?: string) {
    this.#step = step;
    this.#role = role;
    this.#targets = targets;
    this.#warning = warning;
  }

  /** The tools of a `ctx.ask`. Only the action's own asks can hand off, and not one that was given `tools: []`. */
  addTo(tools: readonly ToolChoice[] = [], step: Step, options: AskOptions): readonly ToolChoice[] {
    this.throwIfChosen();
    if (step !== this.#step || options.tools?.length === 0) return tools;
    if (this.#warning) step.warn("TOOL_LIMIT", this.#warning);
    return [...tools, ...this.#targets.keys()];
  }

  has(candidate: Tool): boolean {
    return this.#targets.has(candidate);
  }

  /** The first choice counts. */
  choose(toolName: string): void {
    const [, send_to] = [...this.#targets].find(([{ name }]) => name === toolName) ?? [];
    if (send_to === undefined) return;
    this.reply ??= toMessage({ content: handoffText, cause_by: handoffCause, send_to }, authorOf(this.#role));
  }

  /** Ends the action, so that no further model call is paid for. */
  throwIfChosen(): void {
    if (!this.reply) return;
    throw new Error(`${this.#role.name} has passed the conversation to ${this.reply.send_to[0]}, so its action ends.`);
  }
}
