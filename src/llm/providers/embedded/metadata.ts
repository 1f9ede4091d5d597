import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import type { GgufValue } from "./gguf.js";

const llamaSchema = z.object({
  model_type: z.literal("llama"),
  max_position_embeddings: z.int(),
  hidden_size: z.int(),
  intermediate_size: z.int(),
  num_hidden_layers: z.int(),
  num_attention_heads: z.int(),
  num_key_value_heads: z.int(),
  rms_norm_eps: z.number(),
  rope_theta: z.number(),
  bos_token_id: z.int(),
  eos_token_id: z.int(),
});
const graniteSchema = llamaSchema.extend({
  model_type: z.literal("granite"),
  attention_multiplier: z.number(),
  embedding_multiplier: z.number(),
  residual_multiplier: z.number(),
  logits_scaling: z.number(),
});
const configSchema = z.discriminatedUnion("model_type", [llamaSchema, graniteSchema]);
const tokenizerSchema = z.object({
  added_tokens: z.array(z.object({ id: z.int(), content: z.string() })),
  model: z.object({
    vocab: z.record(z.string(), z.int()),
    merges: z.array(z.union([z.string(), z.tuple([z.string(), z.string()])])),
  }),
});
const templateSchema = z.object({ chat_template: z.string() });
export type Config = z.output<typeof configSchema>;

const tokenTypes = { normal: 1, control: 3 } as const;
/** llama.cpp's names for the rules that split text before it is tokenized. */
const preTokenizers = { llama: "smollm", granite: "refact" } as const;

export function readConfig(folder: string): Promise<Config> {
  return readJson(folder, "config.json", configSchema);
}

export function modelMetadata(config: Config): Record<string, GgufValue> {
  const values: Record<string, GgufValue> = {
    context_length: { uint32: config.max_position_embeddings },
    embedding_length: { uint32: config.hidden_size },
    feed_forward_length: { uint32: config.intermediate_size },
    block_count: { uint32: config.num_hidden_layers },
    "attention.head_count": { uint32: config.num_attention_heads },
    "attention.head_count_kv": { uint32: config.num_key_value_heads },
    "attention.layer_norm_rms_epsilon": { float32: config.rms_norm_eps },
    "rope.freq_base": { float32: config.rope_theta },
    ...(config.model_type === "granite" && {
      "attention.scale": { float32: config.attention_multiplier },
      embedding_scale: { float32: config.embedding_multiplier },
      residual_scale: { float32: config.residual_multiplier },
      logit_scale: { float32: config.logits_scaling },
    }),
  };
  return Object.fromEntries(Object.entries(values).map(([key, value]) => [`${config.model_type}.${key}`, value]));
}

export async function tokenizerMetadata(folder: string, config: Config): Promise<Record<string, GgufValue>> {
  const { added_tokens, model } = await readJson(folder, "tokenizer.json", tokenizerSchema);
  const { chat_template } = await readJson(folder, "tokenizer_config.json", templateSchema);
  const tokens: string[] = [];
  for (const [token, id] of Object.entries(model.vocab)) tokens[id] = token;
  for (const { id, content } of added_tokens) tokens[id] = content;
  const control = new Set(added_tokens.map(({ id }) => id));
  return {
    "tokenizer.ggml.model": "gpt2",
    "tokenizer.ggml.pre": preTokenizers[config.model_type],
    "tokenizer.ggml.tokens": { strings: tokens },
    "tokenizer.ggml.merges": { strings: model.merges.map((merge) => [merge].flat().join(" ")) },
    "tokenizer.ggml.token_type": { int32s: tokens.map((_, id) => tokenTypes[control.has(id) ? "control" : "normal"]) },
    "tokenizer.ggml.bos_token_id": { uint32: config.bos_token_id },
    "tokenizer.ggml.eos_token_id": { uint32: config.eos_token_id },
    "tokenizer.ggml.add_bos_token": false,
    "tokenizer.chat_template": chat_template,
  };
}

async function readJson<Shape>(folder: string, file: string, schema: z.ZodType<Shape>): Promise<Shape> {
  return schema.parse(JSON.parse(await readFile(join(folder, file), "utf8")));
}
