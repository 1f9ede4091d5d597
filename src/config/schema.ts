import { homedir } from "node:os";
import { z } from "zod";

// Files are read as plain text values, so that `model: 3.10` stays "3.10". The schema gives each value its type.
const text = z.union([z.string(), z.number().transform(String)], "expected text");
const number = (range: z.ZodNumber = z.number()) =>
  z
    .union([z.number(), z.string().transform(Number)], "expected a number")
    .refine(Number.isFinite, "expected a number, such as 0.5")
    .pipe(range);
const count = number(z.int("expected a whole number").positive());
const amount = number(z.number().nonnegative());
// setTimeout supports at most 24 days.
const seconds = number(z.number().nonnegative().max(2_000_000));
const thinkLevel = z.enum(["low", "medium", "high"]);
const flag = z.union([z.boolean(), z.stringbool()], "expected true or false");
const textMap = z.record(z.string(), z.union([text, z.boolean().transform(String)]), 'expected "NAME: value" lines');

/** One `llm` block. docs/config.md describes each key. */
export const llmSchema = z
  .object({
    api_type: text.transform((type) => type.toLowerCase()),
    base_url: text,
    api_key: text,
    api_version: text,
    api: text.transform((api) => api.toLowerCase()).pipe(z.enum(["responses", "messages", "chat"])),
    headers: textMap,
    params: z.record(z.string(), z.json(), 'expected "name: value" lines'),
    model: text,
    proxy: text,
    timeout: seconds,
    idle_timeout: seconds,
    max_retries: number(z.int().nonnegative()),
    max_concurrency: count,
    requests_per_minute: number(z.number().positive()),
    fallback: text,
    stream: flag,
    schema_mode: flag,
    native_tools: flag,
    send_reasoning: flag,
    think: z.union(
      [flag, text.transform((level) => level.toLowerCase()).pipe(thinkLevel)],
      "expected true, false, low, medium or high",
    ),
    use_system_prompt: flag,
    max_token: count,
    context_length: count,
    threads: count,
    temperature: amount,
    top_p: number(z.number().min(0).max(1)),
    top_k: number(z.int().nonnegative()),
    presence_penalty: number(),
    frequency_penalty: number(),
    repetition_penalty: amount,
    seed: number(z.int()),
    stop: z.union([text.transform((stop) => [stop]), z.array(text)], "expected text or a list"),
    pricing_plan: text,
    input_price: amount,
    output_price: amount,
    cached_input_price: amount,
    cache_write_price: amount,
    dimensions: count,
    embed_batch_size: count,
  })
  .partial();

/** An `llm` block as people write it. */
export type LlmOptions = z.input<typeof llmSchema>;
/** An `llm` block after validation. */
export type LlmBlock = z.output<typeof llmSchema>;

export type LlmKey = keyof LlmBlock;

/** What a provider is given: all layers merged, with the defaults of its `api_type` filled in. */
export type LlmSettings = Readonly<LlmBlock & { api_type: string; model: string }>;

const path = text.transform((given) => given.replace(/^~(?=[\\/]|$)/, () => homedir()));
const texts = z.array(text, "expected a list");
const allOrSome = z.union([flag, texts, text.transform((name) => [name])], "expected true, false or a list of tools");
export const timeoutSchema = number(z.number().positive().max(2_000_000));

/** One entry of `mcp_servers`. docs/tools.md describes each key. */
export const mcpServerSchema = z
  .object({
    // Accepted because other MCP clients' files have it. Only `sse` has an effect: it skips streamable HTTP.
    type: text.refine((type) => /^(stdio|sse|(streamable.?)?http)$/i.test(type), "expected stdio, http or sse"),
    command: text,
    args: texts,
    env: textMap,
    cwd: path,
    url: text,
    headers: textMap,
    timeout: timeoutSchema,
    approval: allOrSome,
    repeatable: allOrSome,
  })
  .partial();
/** How to start or reach an MCP server: one entry of `mcp_servers` in the config. */
export type McpOptions = z.input<typeof mcpServerSchema>;
export type McpSettings = z.output<typeof mcpServerSchema>;

/** The `sandbox` block. docs/sandbox.md describes each key. */
export const sandboxSchema = z
  .object({
    allow_network: flag,
    allow_loopback: flag,
    allow_unsandboxed: flag,
    allow_mcp_commands: flag,
    timeout: timeoutSchema,
    memory_mb: count,
    python: path,
    readable: z.union([z.array(path), path.transform((one) => [one])], "expected a list of paths"),
  })
  .partial();
/** The permissions and limits of the sandbox: the `sandbox` block of the config. */
export type SandboxOptions = z.input<typeof sandboxSchema>;
export type SandboxSettings = z.output<typeof sandboxSchema>;
