import { z } from "zod";
import { type ConfigInput, configInputSchema } from "../config/config.js";
import type { Reading } from "../structured/reader.js";
import { type ToolChoice, toolChoicesSchema } from "../tools/toolbox.js";
import { TroupeError } from "../util/errors.js";
import { copyJson } from "../util/json.js";
import { describeIssues, looseName } from "../util/validate.js";
import type { NodeIdentity } from "./graph-context.js";
import type { HistoryMemory } from "./history-memory.js";
import { counterKeys, type Fields, type KeyMap, type Keys, sectionsOf } from "./keys.js";
import {
  type Arrival,
  type Fitted,
  Leaf,
  type Look,
  type NodeOptions,
  nodeOptionsSchema,
  outputSchema,
  type Site,
} from "./node.js";
import { Template, type Text, textSchema } from "./template.js";

export interface AgentOptions extends NodeOptions {
  /** Its system prompt. */
  readonly instructions?: Text;
  /** Its request. The fields that no placeholder uses follow it. */
  readonly promptTemplate?: Text;
  /** What `{role_name}` gives. By default its name. */
  readonly roleName?: string;
  /** It is asked for these too. By default none. */
  readonly pushKeys?: Keys | "none";
  readonly memory?: HistoryMemory;
  readonly tools?: readonly ToolChoice[];
  readonly maxToolRounds?: number;
  readonly config?: ConfigInput;
  /** Puts the request to a person, and not to a model. */
  readonly is_human?: boolean;
  /** Shows only the fields that its placeholders name. */
  readonly hideUnusedFields?: boolean;
  /** Asks for text and not for JSON, and gives each output field the whole answer. A field's type may parse it. */
  readonly plainText?: boolean;
}

export const agentOptionsSchema = nodeOptionsSchema.extend({
  instructions: textSchema.optional(),
  promptTemplate: textSchema.optional(),
  roleName: z.string().optional(),
  memory: z
    .custom<HistoryMemory>((given) => typeof (given as HistoryMemory)?.topK === "number", "expected a HistoryMemory")
    .optional(),
  tools: toolChoicesSchema.optional(),
  maxToolRounds: z.int().positive().optional(),
  config: configInputSchema.optional(),
  is_human: z.boolean().optional(),
  hideUnusedFields: z.boolean().optional(),
  plainText: z.boolean().optional(),
});

/** Holds an answer that no field has as it was said, for the history. No key can have this name. */
const said = "";

/** A node that asks a model, or a person, for the fields of its outgoing edges and its push keys. */
export class Agent extends Leaf {
  readonly #options: AgentOptions;
  readonly #speaker: NodeIdentity;
  readonly #instructions: Template;
  readonly #request: Template;

  constructor(options: AgentOptions) {
    super(agentOptionsSchema, options, "none");
    if (this.settings.push === "all")
      throw new TroupeError(
        "INVALID_ARGUMENT",
        `The node ${this.name} is asked for its pushKeys, so name them one by one.`,
      );
    const { name, roleName = name, config, is_human } = options;
    this.#options = options;
    this.#speaker = { name, profile: roleName, config, is_human };
    this.#instructions = new Template(options.instructions);
    this.#request = new Template(options.promptTemplate);
  }

  /** @internal */
  draw(): Look {
    return { kind: this.#speaker.is_human ? "person" : "agent" };
  }

  /** @internal */
  fit(site: Site): Fitted {
    const { memory, tools, maxToolRounds, plainText, is_human } = this.#options;
    for (const template of [this.#instructions, this.#request]) template.check(site, ["role_name"]);
    const gives = this.givesAt(site);
    const isTyped = [...gives.values()].some(({ type, hint }) => type ?? hint);
    const isPlain = plainText || gives.size === 0 || (is_human && gives.size === 1 && !isTyped);
    const schema = schemaOf(gives, site);
    const wholeText = (text: string): Fields => Object.fromEntries([...gives.keys()].map((name) => [name, text]));
    async function read(text: string): Promise<Reading<Fields>> {
      const { data, error } = await schema.safeParseAsync(wholeText(text));
      return error ? { problem: describeIssues(error) } : { value: { ...data, [said]: text } };
    }

    return {
      gives: new Map([...gives].map(([name, key]) => [name, { ...key, type: key.type ?? key.hint }])),
      check: (play) => play.check(this.#speaker, tools),
      fire: async (play, arrival) => {
        const { system, request } = this.#render(arrival);
        const prompt = [...(memory?.turnsIn(play) ?? []), { role: "user", content: request } as const];
        const output = await play.node(this.name, arrival.from, this.#speaker, outputSchema, async (ctx) => {
          const options = { system, tools, maxToolRounds };
          if (!isPlain) return copyJson(await ctx.ask(prompt, { ...options, schema }), "Its answer", { freeze: true });
          if (isTyped) return copyJson(await ctx.askFor(prompt, { read }, options), "Its answer", { freeze: true });
          const text = await ctx.ask(prompt, options);
          return gives.size > 0 ? wholeText(text) : { [said]: text };
        });
        memory?.add(play, request, isPlain ? String(output[said] ?? Object.values(output)[0]) : JSON.stringify(output));
        return { output };
      },
    };
  }

  #render({ input, attributes, fallback }: Arrival): { system: string; request: string } {
    const values = { ...fallback, ...attributes, ...input, role_name: this.#speaker.profile };
    const isUnused = ([name]: [string, unknown]): boolean =>
      !this.#options.hideUnusedFields &&
      !this.#request.names.has(name) &&
      !this.#instructions.names.has(name) &&
      !counterKeys.includes(name);
    const unused = Object.fromEntries(Object.entries({ ...attributes, ...input }).filter(isUnused));
    const system = this.#instructions.render(values);
    // A person is shown the request alone, so the instructions belong in it.
    const parts = [this.#speaker.is_human ? system : "", this.#request.render(values), ...sectionsOf(unused)];
    return { system: this.#speaker.is_human ? "" : system, request: parts.filter(Boolean).join("\n\n") || "Begin." };
  }
}

/** A push key may be left out if it has a value to keep. */
function schemaOf(keys: KeyMap, { outputs, existing }: Site): z.ZodType<Fields> {
  const fields = [...keys].map(([name, { hint, type = hint ?? z.string(), description }]) => {
    // A small model may hand a field's description back as its value.
    const own = (text: unknown): boolean =>
      typeof text !== "string" || looseName(text) !== looseName(description ?? "");
    const described = description
      ? type.refine(own, "that is its description; write the content itself").describe(description)
      : type;
    return [name, outputs.has(name) || !existing.has(name) || keys.size === 1 ? described : described.optional()];
  });
  return z
    .object(Object.fromEntries(fields))
    .refine((answer) => Object.keys(answer).length > 0 || outputs.size > 0, "Fill in the fields");
}
