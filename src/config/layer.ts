import type { TroupeError } from "../util/errors.js";
import { isRecord } from "../util/json.js";
import { describeIssues } from "../util/validate.js";
import { canonicalType } from "./api-types.js";
import { readHeaders, readParams } from "./map-settings.js";
import { ConfigReader, isEmpty, type ValueWithPath } from "./reader.js";
import {
  type LlmKey,
  llmSchema,
  type McpSettings,
  mcpServerSchema,
  type SandboxSettings,
  sandboxSchema,
} from "./schema.js";
import { type Block, isPlaceholder, type Setting } from "./setting.js";
import type { KeyPath, Source } from "./source.js";
import { expand, type Variables } from "./variables.js";

export type { Block, Setting };

export interface McpEntry {
  readonly origin: string;
  readonly settings: McpSettings;
  /** Thrown only when the server is needed, so that a mistake in an unused server stops nothing. */
  readonly error?: TroupeError;
}

/** The settings of one config file, or of one config object in code. */
export interface Layer {
  readonly llm: Block;
  readonly models: ReadonlyMap<string, Block>;
  /** A role's config is a block, or the name of one under `models`. */
  readonly roles: readonly { readonly role: string; readonly llm: Block | string; readonly origin: string }[];
  readonly embedding?: Block;
  readonly mcpServers: ReadonlyMap<string, McpEntry>;
  readonly sandbox: SandboxSettings;
  readonly workspace?: string;
  readonly warnings: readonly string[];
}

const llmKeys = Object.keys(llmSchema.shape) as LlmKey[];
const topKeys = ["llm", "models", "roles", "embedding", "mcp_servers", "sandbox", "workspace"] as const;
const words = (list: string): string[] => list.split(/\s+/);

// MetaGPT's keys that Troupe does not use. They are ignored without a warning.
const unusedTop = words(`search browser mermaid redis redis_key s3 omniparse exp_pool role_zero proxy language
  repair_llm_output prompt_schema code_review_k_times code_validate_k_times enable_longterm_memory enable_search inc
  project_path project_name reqa_file max_auto_summarize_code git_reinit agentops_api_key metagpt_tti_url
  azure_tts_subscription_key azure_tts_region iflytek_app_id iflytek_api_id iflytek_api_key iflytek_api_secret`);
const unusedLlm = words(`access_key secret_key session_token endpoint region_name app_id api_secret domain best_of n
  logprobs top_logprobs calc_usage compress_type reasoning reasoning_max_token`);

function hasModelSettings(block: Block): boolean {
  return [...block].some(([key, { placeholder }]) => /^(api_type|base_url|api_key|model)$/.test(key) && !placeholder);
}

export function parseLayer(source: Source, lookUp: Variables): Layer {
  const reader = new ConfigReader(source, lookUp);
  const { warnings, locate } = reader;

  function setting(key: LlmKey, written: unknown, path: KeyPath): Setting {
    if (key === "headers") return readHeaders(reader, written, path);
    if (key === "params") return readParams(reader, written, path);
    const origin = locate(path);
    let value = written;
    if (typeof written === "string") {
      const { text, missing } = expand(written, lookUp);
      if (missing) return { origin, missing };
      if (key !== "stop") reader.warnOfUnfilledVariable(text, key, path);
      value = key === "stop" ? text : text.trim();
      if (key !== "stop" && isPlaceholder(value as string)) return { origin, placeholder: value as string };
    }
    const parsed = llmSchema.shape[key].safeParse(value);
    if (parsed.success) return { origin, value: key === "api_type" ? canonicalType(String(parsed.data)) : parsed.data };
    const shown = typeof value === "object" ? "" : ` (it is "${value}")`;
    throw reader.invalid(path, `${key}: ${describeIssues(parsed.error)}${shown}.`);
  }

  function block(value: unknown, path: KeyPath): Block {
    return new Map(
      [...reader.knownKeys(value, path, llmKeys, unusedLlm)].map(([key, [item, at]]) => [key, setting(key, item, at)]),
    );
  }

  function roleEntry(value: unknown, path: KeyPath): Layer["roles"][number] {
    const entry = reader.knownKeys(value, path, ["role", "llm"]);
    const [role] = entry.get("role") ?? [];
    if (typeof role !== "string")
      throw reader.invalid(path, 'each entry of roles needs "role: NAME" and an "llm:" block.');
    const [llm, at = path] = entry.get("llm") ?? [];
    return { role: role.trim(), llm: typeof llm === "string" ? llm.trim() : block(llm, at), origin: locate(path) };
  }

  function readWorkspace(value: unknown, path: KeyPath): string | undefined {
    const [folder] = isRecord(value)
      ? (reader.knownKeys(value, path, ["path"], ["use_uid", "uid"]).get("path") ?? [])
      : [value];
    if (folder === undefined) return undefined;
    if (typeof folder !== "string") throw reader.invalid(path, "workspace.path must be the name of a folder.");
    const { text, missing } = expand(folder, lookUp);
    if (missing)
      throw reader.invalid(path, `the variable ${missing} is not set. Set it in the environment or in .env.`);
    return text;
  }

  function mcpEntry([name, value]: [string, unknown]): [string, McpEntry] {
    const path = [...serversAt, name];
    return [name, { origin: locate(path), ...reader.section(mcpServerSchema, value, path) }];
  }

  const top = reader.knownKeys(source.data, [], topKeys, unusedTop);
  const section = (key: (typeof topKeys)[number]): ValueWithPath => top.get(key) ?? [undefined, [key]];
  const [servers, serversAt] = section("mcp_servers");
  const sandbox = reader.section(sandboxSchema, ...section("sandbox"));
  if (sandbox.error) throw sandbox.error;
  const embedding = block(...section("embedding"));
  const [models, modelsAt] = section("models");
  const [roles = [], rolesAt] = section("roles");
  if (!Array.isArray(roles))
    throw reader.invalid(rolesAt, 'roles must be a list. Start each entry with "- role: NAME".');
  return {
    llm: block(...section("llm")),
    models: new Map(reader.entries(models, modelsAt).map(([name, llm]) => [name, block(llm, [...modelsAt, name])])),
    roles: roles.flatMap((entry, index) => (isEmpty(entry) ? [] : [roleEntry(entry, [...rolesAt, index])])),
    // MetaGPT's starter file has this block with nothing but a batch size filled in.
    embedding: hasModelSettings(embedding) ? embedding : undefined,
    mcpServers: new Map(reader.entries(servers, serversAt).map(mcpEntry)),
    sandbox: sandbox.settings,
    workspace: readWorkspace(...section("workspace")),
    warnings,
  };
}
