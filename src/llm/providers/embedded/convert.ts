import { createWriteStream } from "node:fs";
import { type FileHandle, open, readdir } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { type GgufTensor, ggufBytes } from "./gguf.js";
import { type Config, modelMetadata, readConfig, tokenizerMetadata } from "./metadata.js";
import { type Quantization, quantizations } from "./quantize.js";
import { listTensors, type StoredTensor } from "./safetensors.js";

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
/** A slice of this many values is converted in a few milliseconds. */
const sliceValues = 1 << 19;

interface Conversion {
  readonly name: string;
  readonly quantization: Quantization;
  readonly signal: AbortSignal;
  onProgress(share: number): void;
}

/** Turns a checkpoint in `folder` (Llama or Granite architecture, BF16) into a GGUF file. */
export async function convert(folder: string, target: string, conversion: Conversion): Promise<void> {
  const { name, quantization, signal, onProgress } = conversion;
  const config = await readConfig(folder);
  const metadata = {
    "general.architecture": config.model_type,
    "general.name": name,
    "general.file_type": { uint32: quantizations[quantization].fileType },
    "general.quantization_version": { uint32: 2 },
    ...modelMetadata(config),
    ...(await tokenizerMetadata(folder, config)),
  };
  const files: FileHandle[] = [];
  try {
    const names = (await readdir(folder)).filter((file) => file.endsWith(".safetensors"));
    for (const file of names.sort()) files.push(await open(join(folder, file)));
    const stored = (await Promise.all(files.map(listTensors))).flat();
    const total = stored.reduce((sum, { shape }) => sum + valuesIn(shape), 0);
    let done = 0;
    const onValues = (count: number): void => {
      done += count;
      onProgress(done / total);
    };
    const tensors = stored.map((tensor) => convertTensor(tensor, config, quantization, onValues));
    await pipeline(ggufBytes(metadata, tensors), createWriteStream(target, { flush: true }), { signal });
  } finally {
    await Promise.all(files.map((file) => file.close()));
  }
}

function convertTensor(
  tensor: StoredTensor,
  config: Config,
  quantization: Quantization,
  onValues: (count: number) => void,
): GgufTensor {
  const { shape } = tensor;
  const part = tensor.name.split(".").at(-2) ?? tensor.name;
  const layer = /\.layers\.(\d+)\./.exec(tensor.name)?.[1];
  const count = valuesIn(shape);
  const isMatrix = shape.length === 2;
  const rowLength = shape.at(-1) ?? count;
  const isRotary = part === "q_proj" || part === "k_proj";
  const headValues = (config.hidden_size / config.num_attention_heads) * rowLength;
  const slice = isRotary ? headValues : sliceValues;
  // The embedding also scores the next token, where four bits would cost the most accuracy.
  const type = part === "embed_tokens" || part === "lm_head" ? "Q8_0" : quantization;
  const block = quantizations[type];
  return {
    name: `${layer === undefined ? "" : `blk.${layer}.`}${ggufNames[part] ?? part}.weight`,
    shape,
    type: isMatrix ? type : "F32",
    byteLength: isMatrix ? (count / block.values) * block.bytes : count * Float32Array.BYTES_PER_ELEMENT,
    async *data() {
      for (let start = 0; start < count; start += slice) {
        const values = await tensor.read(start, Math.min(slice, count - start));
        if (isMatrix) yield block.quantize(isRotary ? interleaveHalves(values, rowLength) : values);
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
