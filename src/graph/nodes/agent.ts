import { z } from "zod";
import { type ConfigInput, configInputSchema } from "../../config/config.js";
import type { ReadResult } from "../../structured/reader.js";
import { type ToolChoice, toolChoicesSchema } from "../../tools/toolbox.js";
import { TroupeError } from "../../util/errors.js";
import { copyJson } from "../../util/json.js";
import { describeIssues, normalizeName } from "../../util/validate.js";
import type { NodeIdentity } from "../graph-context.js";
import { counterKeys, type Fields, fieldsSchema, type KeyMap, type Keys, toSections } from "../keys.js";
import type { NodeDefinition, NodeSettings } from "../node.js";
import {
  BaseNode,
  type CompiledNode,
  checkNodeOptions,
  type NodeAppearance,
  type NodeInput,
  type NodeOptions,
  type NodeSite,
  nodeOptionsSchema,
  providedKeys,
  resolveSettings,
} from "../node.js";
import type { HistoryMemory } from "./history-memory.js";
import { addExchange, historyMessages, isHistoryMemory } from "./history-memory.js";
import { Template, type TemplateText, textSchema } from "./template.js";

/** The options of `new Agent()`. */
export interface AgentOptions extends NodeOptions {
  /** Its system prompt. */
  readonly instructions?: TemplateText;
  /** Its user prompt. The fields that no placeholder uses are appended. */
  readonly promptTemplate?: TemplateText;
  /** The value of `{role_name}`. By default its name. */
  readonly roleName?: string;
  /** The model is asked for these fields too. By default none. */
  readonly pushKeys?: Keys | "none";
  /** A chat history to include in its prompts. Agents can share one. By default none. */
  readonly memory?: HistoryMemory;
  /** The tools that its model may call. */
  readonly tools?: readonly ToolChoice[];
  /** The maximum number of rounds of tool calls. By default 25. */
  readonly maxToolRounds?: number;
  /** Model settings for this node. They override those of the run. */
  readonly config?: ConfigInput;
  /** Asks a person instead of a model. */
  readonly is_human?: boolean;
  /** Shows only the fields that its placeholders name. */
  readonly hideUnusedFields?: boolean;
  /** Asks for text instead of JSON, and puts the whole answer into each output field. A field's type may parse it. */
  readonly plainText?: boolean;
}

export const agentOptionsSchema = nodeOptionsSchema.extend({
  instructions: textSchema.optional(),
  promptTemplate: textSchema.optional(),
  roleName: z.string().optional(),
  memory: z.custom<HistoryMemory>(isHistoryMemory, "expected a HistoryMemory").optional(),
  tools: toolChoicesSchema.optional(),
  maxToolRounds: z.int().positive().optional(),
  config: configInputSchema.optional(),
  is_human: z.boolean().optional(),
  hideUnusedFields: z.boolean().optional(),
  plainText: z.boolean().optional(),
});

/** A saved output is frozen like a new one, so that no receiver can change what another gets. */
const outputSchema = fieldsSchema.transform((fields): Fields => copyJson(fields, "A saved output", { freeze: true }));

/** The key of the raw answer, which the history needs if no field has it. No field can have this name. */
const rawAnswerKey = "";

/** A node that asks a model, or a person, for the fields of its outgoing edges and its push keys. */
export class Agent extends BaseNode {
  constructor(options: AgentOptions) {
    checkNodeOptions(agentOptionsSchema, options);
    super(new AgentDefinition(options));
  }
}

class AgentDefinition implements NodeDefinition {
  readonly name: string;
  readonly settings: NodeSettings;
  readonly givesAnswer: boolean;
  readonly #options: AgentOptions;
  readonly #identity: NodeIdentity;
  readonly #instructions: Template;
  readonly #request: Template;

  constructor(options: AgentOptions) {
    this.name = options.name;
    this.settings = resolveSettings(options, "none");
    if (this.settings.push === "all")
      throw new TroupeError(
        "INVALID_ARGUMENT",
        `The node ${this.name} is asked for its pushKeys, so name them one by one.`,
      );
    const { name, roleName = name, config, is_human } = options;
    this.givesAnswer = Boolean(options.plainText) && this.settings.push.size === 0;
    this.#options = options;
    this.#identity = { name, profile: roleName, config, is_human };
    this.#instructions = new Template(options.instructions);
    this.#request = new Template(options.promptTemplate);
  }

  draw(): NodeAppearance {
    return { kind: this.#identity.is_human ? "person" : "agent" };
  }

  compile(site: NodeSite): CompiledNode {
    const { memory, tools, maxToolRounds, plainText, is_human } = this.#options;
    for (const template of [this.#instructions, this.#request]) template.check(site, ["role_name"]);
    const provides = providedKeys(this.settings, site);
    const isTyped = [...provides.values()].some(({ type, hint }) => type ?? hint);
    const isPlain = plainText || provides.size === 0 || (is_human && provides.size === 1 && !isTyped);
    const schema = answerSchema(provides, site);
    const wholeText = (text: string): Fields => Object.fromEntries([...provides.keys()].map((name) => [name, text]));
    async function read(text: string): Promise<ReadResult<Fields>> {
      const { data, error } = await schema.safeParseAsync(wholeText(text));
      return error ? { problem: describeIssues(error) } : { value: { ...data, [rawAnswerKey]: text } };
    }

    return {
      provides: new Map([...provides].map(([name, key]) => [name, { ...key, type: key.type ?? key.hint }])),
      check: (context) => context.check(this.#identity, tools),
      execute: async (context, received) => {
        const { system, request } = this.#render(received);
        const prompt = [
          ...(memory ? historyMessages(memory, context) : []),
          { role: "user", content: request } as const,
        ];
        const output = await context.node(this.name, received.from, this.#identity, outputSchema, async (ctx) => {
          const options = { system, tools, maxToolRounds };
          if (!isPlain) return copyJson(await ctx.ask(prompt, { ...options, schema }), "Its answer", { freeze: true });
          if (isTyped) return copyJson(await ctx.askFor(prompt, { read }, options), "Its answer", { freeze: true });
          const text = await ctx.ask(prompt, options);
          return provides.size > 0 ? wholeText(text) : { [rawAnswerKey]: text };
        });
        if (memory)
          addExchange(
            memory,
            context,
            request,
            isPlain ? String(output[rawAnswerKey] ?? Object.values(output)[0]) : JSON.stringify(output),
          );
        return { output };
      },
    };
  }

  #render({ input, attributes, fallback }: NodeInput): { system: string; request: string } {
    const values = { ...fallback, ...attributes, ...input, role_name: this.#identity.profile };
    const isUnused = ([name]: [string, unknown]): boolean =>
      !this.#options.hideUnusedFields &&
      !this.#request.names.has(name) &&
      !this.#instructions.names.has(name) &&
      !counterKeys.includes(name);
    const unused = Object.fromEntries(Object.entries({ ...attributes, ...input }).filter(isUnused));
    const system = this.#instructions.render(values);
    // A person is shown the request alone, so the instructions belong in it.
    const parts = [this.#identity.is_human ? system : "", this.#request.render(values), ...toSections(unused)];
    return { system: this.#identity.is_human ? "" : system, request: parts.filter(Boolean).join("\n\n") || "Begin." };
  }
}

/** A push key may be left out if it has a value to keep. */
function answerSchema(keys: KeyMap, { outputs, existing }: NodeSite): z.ZodType<Fields> {
  const fields = [...keys].map(([name, { hint, type = hint ?? z.string(), description }]) => {
    // A small model may return a field's description as its value.
    const isNotDescription = (text: unknown): boolean =>
      typeof text !== "string" || normalizeName(text) !== normalizeName(description ?? "");
    const described = description
      ? type.refine(isNotDescription, "that is its description; write the content itself").describe(description)
      : type;
    return [name, outputs.has(name) || !existing.has(name) || keys.size === 1 ? described : described.optional()];
  });
  return z
    .object(Object.fromEntries(fields))
    .refine((answer) => Object.keys(answer).length > 0 || outputs.size > 0, "Fill in the fields");
}
