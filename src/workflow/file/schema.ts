import { z } from "zod";

// The one description of the format. read.ts reads files by it, and json-schema.ts publishes it for editors.
// Both are more lenient than it is: see there.

const text = z.string();
const filled = text.regex(/\S/, "it must not be blank");
export const maxNameLength = 200;
const name = filled.max(maxNameLength, `it may have ${maxNameLength} characters at most`);
const texts = z.array(text);
const flag = (defaultValue: boolean) => z.boolean().default(defaultValue);
const count = z.int("it must be a whole number").min(1, "it must be 1 or more");
const seconds = z.number().positive("it must be above 0").max(2_000_000, "it must be 2,000,000 at most");
const textMap = z.record(text, text);
const anything = z.record(text, z.unknown());

/** One kind of a thing that has a `type` and a `config`. */
function kind<const Type extends string, Shape extends z.ZodRawShape>(type: Type, about: string, config: Shape) {
  const shape = z.object(config);
  return z.object({ type: z.literal(type).describe(about), config: shape.prefault({} as z.input<typeof shape>) });
}

const matching = {
  pattern: text.describe("A regular expression, in Python's syntax."),
  group: text.optional().describe("The number or name of a group. By default the whole match."),
  case_sensitive: flag(true),
  multiline: flag(false),
  dotall: flag(false),
};

const conditionSchema = z.union([
  text.describe("true, false, or the name of a function, such as code_fail."),
  z.discriminatedUnion("type", [
    kind("function", "A built-in function, or one of your module.", { name: text.default("true") }),
    kind("keyword", "Passes unless a word of none is there, if a word of any is or a regex matches.", {
      any: texts.default([]),
      none: texts.default([]),
      regex: texts.default([]),
      case_sensitive: flag(true),
      default: flag(false).describe("Has no effect."),
    }),
  ]),
]);

const processSchema = z.discriminatedUnion("type", [
  kind("function", "A built-in processor, or one of your module.", { name: text }),
  kind("regex_extract", "Replaces the text with what a pattern finds in it.", {
    ...matching,
    multiple: flag(false).describe("Takes every match, one on each line."),
    template: text.optional().describe("Each {match} in it is replaced by the value."),
    on_no_match: z.enum(["pass", "default", "drop"]).default("pass"),
    default_value: text.default(""),
  }),
]);

const split = z
  .discriminatedUnion("type", [
    kind("message", "One unit for each message.", {}),
    kind("regex", "One unit for each match.", { ...matching, on_no_match: z.enum(["pass", "empty"]).default("pass") }),
    kind("json_path", "One unit for each element of a JSON array.", {
      json_path: text.describe("Dotted keys and indexes, such as plan.0.steps."),
    }),
  ])
  .optional();
const max_parallel = count.default(10);
const dynamicSchema = z.discriminatedUnion("type", [
  kind("map", "The target runs once for each unit.", { max_parallel }).extend({ split }),
  kind("tree", "The target merges the units in groups, until one is left.", {
    max_parallel,
    group_size: count.min(2, "it must be 2 or more").default(3),
  }).extend({ split }),
]);

export const edgeSchema = z.object({
  from: filled,
  to: filled,
  description: text.optional(),
  trigger: flag(true).describe("False delivers the message, and does not start the target."),
  condition: conditionSchema.optional(),
  carry_data: flag(true).describe("False starts the target, and delivers nothing."),
  keep_message: flag(false).describe("The message stays in the target's queue after it has run."),
  clear_context: flag(false).describe("First removes the target's messages that are not kept."),
  clear_kept_context: flag(false).describe("First removes the target's kept messages."),
  process: processSchema.optional(),
  dynamic: dynamicSchema.optional(),
});

const prefix = text.optional().describe("The tools are offered as prefix_name.");
const cache_ttl = z.number().optional().describe("Has no effect.");
const toolName = text.describe("A tool, or a whole group, such as file:All.");
const toolingSchema = z.discriminatedUnion("type", [
  kind("function", "Built-in tools, and those of your module.", {
    tools: z.array(
      z.union([
        toolName,
        z.object({
          name: toolName,
          description: text.optional(),
          parameters: anything.optional(),
          auto_fill: flag(true),
        }),
      ]),
    ),
    auto_load: flag(true),
    timeout: seconds.optional().describe("In seconds, for each call."),
  }).extend({ prefix }),
  kind("mcp_remote", "An MCP server at an address.", {
    server: text,
    headers: textMap.optional(),
    timeout: seconds.optional(),
    cache_ttl,
    tool_sources: texts.optional().describe("Has no effect."),
  }).extend({ prefix }),
  kind("mcp_local", "An MCP server that a command starts. It needs the user's consent.", {
    command: text,
    args: texts.default([]),
    cwd: text.optional(),
    env: textMap.optional(),
    inherit_env: flag(true),
    startup_timeout: z.number().optional().describe("Has no effect."),
    wait_for_log: text.optional().describe("Has no effect."),
    cache_ttl,
  }).extend({ prefix }),
]);

const retrySchema = z.object({
  enabled: flag(true),
  max_attempts: count.default(5).describe("Counting the first."),
  min_wait_seconds: z.number().min(0, "it must be 0 or more").default(1),
  max_wait_seconds: z.number().min(0, "it must be 0 or more").max(3600, "it must be 3,600 at most").default(6),
  non_retry_exception_types: texts.default([]),
  retry_on_exception_types: texts.optional(),
  retry_on_status_codes: z.array(z.int()).optional(),
  retry_on_error_substrings: texts.optional(),
});

const agent = kind("agent", "Asks a model.", {
  provider: text.optional().describe("openai, gemini or any api_type of Troupe. By default the configured one."),
  name: text.optional().describe("The model. By default the configured one."),
  role: text.optional().describe("The system prompt."),
  base_url: text.optional(),
  api_key: text.optional(),
  params: z
    .looseObject({
      temperature: z.number().optional(),
      max_tokens: count.optional(),
      tool_loop_limit: count.default(50).describe("The most rounds of tool calls in one execution."),
    })
    .prefault({}),
  input_mode: z.enum(["messages", "prompt"]).default("messages"),
  tooling: z.array(toolingSchema).default([]),
  thinking: z
    .discriminatedUnion("type", [
      kind("reflection", "One more call revises the answer.", { reflection_prompt: filled }),
    ])
    .optional(),
  memories: z
    .array(
      z.object({
        name: text.describe("A store under the graph's memory."),
        retrieve_stage: z.array(z.enum(["pre_gen_thinking", "gen", "post_gen_thinking", "finished"])).default([]),
        top_k: count.default(3),
        similarity_threshold: z.number().default(-1),
        read: flag(true),
        write: flag(true),
      }),
    )
    .default([]),
  skills: z
    .object({ enabled: flag(false), allow: z.array(z.union([text, z.object({ name: text })])).default([]) })
    .optional(),
  retry: retrySchema.optional(),
});

// ChatDev reads a null here as false.
const reset_on_emit = z.boolean().nullable().default(true);
const common = {
  id: name,
  description: text.optional(),
  log_output: flag(true),
  context_window: z
    .int("it must be a whole number")
    .default(0)
    .describe("How many messages stay queued after an execution. -1 is all."),
};

export const nodeSchema = z.discriminatedUnion("type", [
  agent.extend(common),
  kind("human", "Asks a person.", { description: text.optional().describe("What they are asked.") }).extend(common),
  kind("python", "Runs the code in the last message, in the sandbox.", {
    interpreter: text.optional(),
    args: texts.default([]),
    env: textMap.optional(),
    timeout_seconds: seconds.default(60),
    encoding: text.default("utf-8"),
  }).extend(common),
  z.object({
    type: z.literal("subgraph").describe("Runs another graph."),
    config: z.discriminatedUnion("type", [
      kind("file", "In a file of its own.", { path: text.describe("From this file's folder.") }),
      z.object({ type: z.literal("config").describe("Written here."), config: z.lazy((): z.ZodType => graphSchema) }),
    ]),
    ...common,
  }),
  kind("literal", "Sends a fixed text.", {
    content: filled,
    role: z.enum(["user", "assistant", "system"]).default("user"),
  }).extend(common),
  kind("passthrough", "Sends on what it was given.", { only_last_message: flag(true) }).extend(common),
  kind("loop_counter", "Sends nothing until it has run max_iterations times.", {
    max_iterations: count.default(10),
    reset_on_emit,
    message: text.optional(),
  }).extend(common),
  kind("loop_timer", "Sends nothing until max_duration has passed since it first ran.", {
    max_duration: z.number().positive("it must be above 0").default(60),
    duration_unit: z.enum(["seconds", "minutes", "hours"]).default("seconds"),
    reset_on_emit,
    message: text.optional(),
    passthrough: flag(false),
  }).extend(common),
]);

const memory_path = text.optional().describe("Makes it last from run to run, under this name.");
const embedding = z
  .object({
    provider: text,
    model: text,
    api_key: text.optional(),
    base_url: text.optional(),
    params: anything.optional(),
  })
  .optional();
export const storeSchema = z.discriminatedUnion("type", [
  kind("simple", "Recalls earlier exchanges that bear on the input.", { memory_path, embedding }).extend({ name }),
  kind("file", "Recalls passages of files.", {
    file_sources: z.array(
      z.object({ path: text, file_types: texts.default([]), recursive: flag(true), encoding: text.default("utf-8") }),
    ),
    index_path: text.optional().describe("Has no effect."),
    memory_path: text.optional().describe("Has no effect."),
    embedding,
  }).extend({ name }),
  kind("blackboard", "Recalls the newest outputs.", { memory_path, max_items: count.default(1000) }).extend({ name }),
  z.object({ type: z.literal("mem0").describe("Not provided."), config: anything.optional(), name }),
]);

export const graphSchema = z
  .object({
    id: text.optional(),
    description: text.optional(),
    organization: text.optional(),
    initial_instruction: text.optional().describe("A hint for whoever gives the task."),
    log_level: z.enum(["DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"]).optional().describe("Has no effect."),
    is_majority_voting: flag(false).describe("Every node is given the task, and the most frequent output wins."),
    start: texts.default([]).describe("The nodes that are given the task."),
    end: texts.optional().describe("The first of these that has an output gives the result."),
    nodes: z.array(nodeSchema).default([]),
    edges: z.array(edgeSchema).default([]),
    memory: z.array(storeSchema).default([]),
  })
  .meta({ id: "graph" });

export const fileSchema = z.object({
  version: text.optional(),
  vars: anything.optional().describe("Values for ${NAME}."),
  graph: graphSchema,
});

export type GraphSpec = z.output<typeof graphSchema>;
export type NodeSpec = z.output<typeof nodeSchema>;
export type EdgeSpec = z.output<typeof edgeSchema>;
export type StoreSpec = z.output<typeof storeSchema>;
export type ConfigOf<Type extends NodeSpec["type"]> = Extract<NodeSpec, { type: Type }>["config"];
