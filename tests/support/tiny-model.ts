import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const specialTokens = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"];
const width = 32;
const sizes = {
  max_position_embeddings: 2048,
  hidden_size: width,
  intermediate_size: width,
  num_hidden_layers: 1,
  num_attention_heads: 1,
  num_key_value_heads: 1,
  rms_norm_eps: 1e-5,
  rope_theta: 10000,
};
const json = (value) => Buffer.from(JSON.stringify(value));

/** GPT-2's alphabet: printable bytes stand for themselves, and the others for the characters from U+0100 on. */
function byteTokens() {
  let next = 256;
  return Array.from({ length: 256 }, (_, byte) => {
    const printable = (byte > 32 && byte < 127) || (byte > 160 && byte !== 173);
    return String.fromCharCode(printable ? byte : next++);
  });
}

function safetensors(tokens, isWanted = (_name) => true) {
  const layer = "model.layers.0";
  const shapes = {
    "model.embed_tokens": [tokens.length, width],
    lm_head: [tokens.length, width],
    "model.norm": [width],
    [`${layer}.input_layernorm`]: [width],
    [`${layer}.post_attention_layernorm`]: [width],
  };
  for (const part of ["q", "k", "v", "o"]) shapes[`${layer}.self_attn.${part}_proj`] = [width, width];
  for (const part of ["gate", "up", "down"]) shapes[`${layer}.mlp.${part}_proj`] = [width, width];

  let state = 1;
  const random = () => {
    state = (state * 48271) % 2147483647;
    return state / 2147483647 - 0.5;
  };
  const header = {};
  const values = [];
  for (const [name, shape] of Object.entries(shapes).filter(([name]) => isWanted(name))) {
    const start = values.length;
    for (let row = 0; row < shape[0]; row++) {
      const silent = name === "lm_head" && !/^[ -~]$/.test(tokens[row]);
      if (shape.length === 1) values.push(1);
      else for (let column = 0; column < width; column++) values.push(silent ? 0 : random() * 4);
    }
    header[`${name}.weight`] = { dtype: "BF16", shape, data_offsets: [start * 2, values.length * 2] };
  }
  const bf16 = Uint16Array.from(new Uint32Array(Float32Array.from(values).buffer), (bits) => bits >>> 16);
  const head = json(header);
  return Buffer.concat([Buffer.from(BigUint64Array.of(BigInt(head.length)).buffer), head, Buffer.from(bf16.buffer)]);
}

/**
 * Writes a checkpoint laid out like SmolLM2's, with one layer of seeded random weights, and returns its files.
 * A token is one byte. The model babbles printable ASCII and never ends a reply by itself.
 */
export function writeTinyCheckpoint(folder) {
  const tokens = [...specialTokens, ...byteTokens(), "ĠĠ"];
  const files = {
    "config.json": json({
      model_type: "llama",
      ...sizes,
      bos_token_id: 1,
      eos_token_id: 2,
    }),
    "tokenizer.json": json({
      added_tokens: specialTokens.map((content, id) => ({ id, content })),
      model: { vocab: Object.fromEntries(tokens.map((token, id) => [token, id])), merges: ["Ġ Ġ"] },
    }),
    "tokenizer_config.json": json({
      chat_template:
        "{% for m in messages %}{{ '<|im_start|>' + m['role'] + '\n' + m['content'] + '<|im_end|>\n' }}{% endfor %}" +
        "{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}",
    }),
    "model.safetensors": safetensors(tokens),
  };
  return save(folder, files);
}

/** The same, laid out like Granite's: two files of weights, merges as pairs, and added tokens beyond the vocabulary. */
export function writeTinyGranite(folder) {
  const vocabulary = ["<|end_of_text|>", ...byteTokens(), "ĠĠ"];
  const tokens = [...vocabulary, "<|start_of_role|>", "<|end_of_role|>"];
  return save(folder, {
    "config.json": json({
      ...sizes,
      model_type: "granite",
      bos_token_id: 0,
      eos_token_id: 0,
      attention_multiplier: 0.015625,
      embedding_multiplier: 12,
      residual_multiplier: 0.25,
      logits_scaling: 8,
    }),
    "tokenizer.json": json({
      added_tokens: tokens.map((content, id) => ({ id, content })).filter(({ content }) => content.startsWith("<|")),
      model: { vocab: Object.fromEntries(vocabulary.map((token, id) => [token, id])), merges: [["Ġ", "Ġ"]] },
    }),
    "tokenizer_config.json": json({ chat_template: "{{ raise_exception('This template is not to be used') }}" }),
    "model-00001-of-00002.safetensors": safetensors(tokens, (name) => !name.includes("mlp")),
    "model-00002-of-00002.safetensors": safetensors(tokens, (name) => name.includes("mlp")),
  });
}

function save(folder, files) {
  mkdirSync(folder, { recursive: true });
  for (const [name, bytes] of Object.entries(files)) writeFileSync(join(folder, name), bytes);
  return files;
}
