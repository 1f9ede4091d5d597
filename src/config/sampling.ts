import type { ConfigInput } from "./config.js";
import type { Block } from "./layer.js";
import type { LlmOptions } from "./schema.js";

// A symbol, so that it is no key of config2.yaml and yet survives `{ ...config.llm, max_token: 500 }`.
const sampleKey = Symbol.for("troupe.sample");
type Sampled = LlmOptions & { readonly [sampleKey]?: number };

/** Returns the `config` for sample number `index` of one prompt: temperature 0.8, and its own seed if a seed is set. */
export function sampleConfig(index: number): { readonly llm: LlmOptions } {
  const llm: Sampled = { temperature: 0.8, [sampleKey]: index };
  return { llm };
}

/** The sampling settings that distinguish a call from others with the same prompt and model. */
export function samplingSettings(config: ConfigInput): Pick<LlmOptions, "temperature" | "seed"> & { sample?: number } {
  const llm: Sampled = (typeof config === "string" ? undefined : config.llm) ?? {};
  return { temperature: llm.temperature, seed: llm.seed, sample: llm[sampleKey] };
}

/** Offsets a fixed seed by the sample's number, so that samples differ. A negative seed means random, and is kept. */
export function withSampleSeed(block: Block, config: ConfigInput): Block {
  const { sample } = samplingSettings(config);
  const seed = block.get("seed");
  if (!sample || typeof seed?.value !== "number" || seed.value < 0) return block;
  return new Map(block).set("seed", { ...seed, value: seed.value + sample });
}
