import { createWriteStream } from "node:fs";
import { open, readFile } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { z } from "zod";
import { type GgufTensor, type GgufValue, ggufBytes } from "./gguf.js";
import { q8Block, quantizeQ8 } from "./quantize.js";
import { listTensors, type StoredTensor } from "./safetensors.js";

const configSchema = z.object({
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
const tokenizerSchema = z.object({
  added_tokens: z.array(z.object({ id: z.int() })),
  model: z.object({ vocab: z.record(z.string(), z.int()), merges: z.array(z.string()) }),
});
const templateSchema = z.object({ chat_template: z.string() });
type Config = z.output<typeof configSchema>;

const ggufNames: Readonly<Record<string, string>> = {
  embed_tokens: "token_embd",
  norm: "output_norm",
  lm_head: "output",
  input_layernorm: "attn_norm",
  post_attention_layernorm: "ffn_norm",
  q_proj: "attn_q",
  k_proj: "attn_k",
  v_proj: "attn_v",
  o_proj: "attn_output",
  gate_proj: "ffn_gate",
  up_proj: "ffn_up",
  down_proj: "ffn_down",
};
const tokenTypes = { normal: 1, control: 3 } as const;
const mostlyQ8 = 7;
/** A slice of this many values is converted in a few milliseconds. */
const sliceValues = 1 << 19;

interface Conversion {
  readonly name: string;
  readonly signal: AbortSignal;
  onProgress(share: number): void;
}

/** Turns a SmolLM2 checkpoint (Llama architecture, BF16) in `folder` into a Q8_0 GGUF file. */
export async function convert(folder: string, target: string, { name, signal, onProgress }: Conversion): Promise<void> {
  const config = await readJson(folder, "config.json", configSchema);
  const metadata = { ...modelMetadata(name, config), ...(await tokenizerMetadata(folder, config)) };
  const weights = await open(join(folder, "model.safetensors"));
  try {
    const stored = await listTensors(weights);
    const total = stored.reduce((sum, { shape }) => sum + valuesIn(shape), 0);
    let done = 0;
    const onValues = (count: number): void => {
      done += count;
      onProgress(done / total);
    };
    const tensors = stored.map((tensor) => convertTensor(tensor, config, onValues));
    await pipeline(ggufBytes(metadata, tensors), createWriteStream(target, { flush: true }), { signal });
  } finally {
    await weights.close();
  }
}

async function readJson<Shape>(folder: string, file: string, schema: z.ZodType<Shape>): Promise<Shape> {
  return schema.parse(JSON.parse(await readFile(join(folder, file), "utf8")));
}

function modelMetadata(name: string, config: Config): Record<string, GgufValue> {
  return {
    "general.architecture": "llama",
    "general.name": name,
    "general.file_type": { uint32: mostlyQ8 },
    "general.quantization_version": { uint32: 2 },
    "llama.context_length": { uint32: config.max_position_embeddings },
    "llama.embedding_length": { uint32: config.hidden_size },
    "llama.feed_forward_length": { uint32: config.intermediate_size },
    "llama.block_count": { uint32: config.num_hidden_layers },
    "llama.attention.head_count": { uint32: config.num_attention_heads },
    "llama.attention.head_count_kv": { uint32: config.num_key_value_heads },
    "llama.attention.layer_norm_rms_epsilon": { float32: config.rms_norm_eps },
    "llama.rope.freq_base": { float32: config.rope_theta },
  };
}

async function tokenizerMetadata(folder: string, config: Config): Promise<Record<string, GgufValue>> {
  const { added_tokens, model } = await readJson(folder, "tokenizer.json", tokenizerSchema);
  const { chat_template } = await readJson(folder, "tokenizer_config.json", templateSchema);
  const tokens: string[] = [];
  for (const [token, id] of Object.entries(model.vocab)) tokens[id] = token;
  const control = new Set(added_tokens.map(({ id }) => id));
  return {
    "tokenizer.ggml.model": "gpt2",
    "tokenizer.ggml.pre": "smollm",
    "tokenizer.ggml.tokens": { strings: tokens },
    "tokenizer.ggml.merges": { strings: model.merges },
    "tokenizer.ggml.token_type": { int32s: tokens.map((_, id) => tokenTypes[control.has(id) ? "control" : "normal"]) },
    "tokenizer.ggml.bos_token_id": { uint32: config.bos_token_id },
    "tokenizer.ggml.eos_token_id": { uint32: config.eos_token_id },
    "tokenizer.ggml.add_bos_token": false,
    "tokenizer.chat_template": chat_template,
  };
}

function convertTensor(tensor: StoredTensor, config: Config, onValues: (count: number) => void): GgufTensor {
  const { shape } = tensor;
  const part = tensor.name.split(".").at(-2) ?? tensor.name;
  const layer = /\.layers\.(\d+)\./.exec(tensor.name)?.[1];
  const count = valuesIn(shape);
  const isMatrix = shape.length === 2;
  const rowLength = shape.at(-1) ?? count;
  const isRotary = part === "q_proj" || part === "k_proj";
  const headValues = (config.hidden_size / config.num_attention_heads) * rowLength;
  const slice = isRotary ? headValues : sliceValues;
  return {
    name: `${layer === undefined ? "" : `blk.${layer}.`}${ggufNames[part] ?? part}.weight`,
    shape,
    type: isMatrix ? "Q8_0" : "F32",
    byteLength: isMatrix ? (count / q8Block.values) * q8Block.bytes : count * Float32Array.BYTES_PER_ELEMENT,
    async *data() {
      for (let start = 0; start < count; start += slice) {
        const values = await tensor.read(start, Math.min(slice, count - start));
        if (isMatrix) yield quantizeQ8(isRotary ? interleaveHalves(values, rowLength) : values);
        else yield new Uint8Array(values.buffer);
        onValues(values.length);
      }
    },
  };
}

/** The checkpoint rotates row i of a head with row i + half; llama.cpp rotates neighbouring rows. */
function interleaveHalves(head: Float32Array, rowLength: number): Float32Array {
  const rows = head.length / rowLength;
  const result = new Float32Array(head.length);
  for (let row = 0; row < rows; row++) {
    const from = ((row >> 1) + (row % 2) * (rows / 2)) * rowLength;
    result.set(head.subarray(from, from + rowLength), row * rowLength);
  }
  return result;
}

function valuesIn(shape: readonly number[]): number {
  return shape.reduce((product, size) => product * size, 1);
}
