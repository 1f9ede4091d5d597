import type { z } from "zod";
import type { ConfigInput } from "../config/config.js";
import type { ChatMessage } from "../llm/provider.js";
import type { Action } from "./action.js";
import type { ImageInput } from "./images.js";
import type { Memory } from "./memory.js";
import type { Message, MessageInput } from "./message.js";

/** What an action can see of the role that runs it. */
export interface Actor {
  readonly name: string;
  readonly profile: string;
  readonly goal: string;
  readonly constraints: string;
  readonly desc: string;
  readonly is_human: boolean;
  readonly config?: ConfigInput;
  readonly actions: readonly Action[];
  readonly memory: Memory;
  state: Record<string, unknown>;
}

/** Text, or a list in which the role's own messages are its turns and all others name their sender. */
export type Prompt = string | readonly (Message | Pick<ChatMessage, "role" | "content"> | string)[];

export interface AskOptions {
  /** Replaces the role's own system prompt. */
  readonly system?: string;
  readonly images?: readonly ImageInput[];
}

export type ActionRef<A extends Action = Action> = A | (new () => A);

/** An action's message. If the action has an `output` schema, `data` has its type. */
export type MessageOf<A extends Action> = Message & { readonly data: z.output<NonNullable<A["output"]>> };

/** An action's whole access to its run. What goes through it is recorded, and is never paid for twice. */
export interface ActionContext {
  /** The messages that woke the role. */
  readonly news: readonly Message[];
  /** All that the role remembers, oldest first. */
  readonly history: readonly Message[];
  readonly role: Actor;
  /** Counts from 1. */
  readonly round: number;
  readonly signal: AbortSignal;
  /** The absolute path of the folder for the run's files. It is created on first use. */
  readonly workspace: string;

  /** The newest remembered message with this cause. */
  latest<A extends Action>(action: A | (abstract new (...args: never[]) => A) | string): MessageOf<A> | undefined;
  /** Asks the role's model, or its person. */
  ask<Schema extends z.ZodType>(
    prompt: Prompt,
    options: AskOptions & { readonly schema: Schema },
  ): Promise<z.output<Schema>>;
  ask(prompt: Prompt, options?: AskOptions): Promise<string>;
  /** Sends an extra message, once this action has finished. */
  publish(message: MessageInput): void;
  /** Runs another action inside this one. Its message is returned, and is neither remembered nor published. */
  run<A extends Action>(action: ActionRef<A>): Promise<MessageOf<A> | undefined>;
  /** Runs an effect of your own once, and returns its recorded result on replay. The result must be JSON. */
  step<T>(
    name: string,
    effect: (step: { readonly key: string; readonly signal: AbortSignal }) => T | Promise<T>,
  ): Promise<T>;
  /** `Date.now()`, the same on replay. */
  now(): number;
  /** `Math.random()`, the same on replay. */
  random(): number;
}
