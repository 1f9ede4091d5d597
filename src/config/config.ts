import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { inspect } from "node:util";
import { z } from "zod";
import { TroupeError } from "../util/errors.js";
import { isRecord } from "../util/json.js";
import { type Layer, parseLayer } from "./layer.js";
import { mergeLayers } from "./merge.js";
import type { LlmBlock, LlmKey, LlmOptions, McpOptions, SandboxOptions } from "./schema.js";
import { redactSetting } from "./secrets.js";
import { blockValues } from "./setting.js";
import { readYamlFile, type Source } from "./source.js";
import { variables } from "./variables.js";

/** A config in code, with the keys of config2.yaml. */
export interface ConfigData {
  /** The default model and its provider. */
  llm?: LlmOptions;
  /** Further models, each under a name that a `config` option can refer to. */
  models?: Record<string, LlmOptions>;
  /** The model of each listed role: its settings, or a name under `models`. */
  roles?: { role: string; llm: LlmOptions | string }[];
  /** The model that computes embeddings. */
  embedding?: LlmOptions;
  /** MCP servers, each under a name that a list of tools can refer to. */
  mcp_servers?: Record<string, McpOptions>;
  /** The permissions and limits of the sandbox that runs code. */
  sandbox?: SandboxOptions;
  /** The folder for a run's files. By default `workspace`. */
  workspace?: { path?: string };
}

/** A Config, plain data, or the name of an entry under `models:`. */
export type ConfigInput = Config | ConfigData | string;

export const configInputSchema = z
  .custom<ConfigInput>(
    (given) => typeof given === "string" || isRecord(given),
    "expected a Config, { llm: { ... } } or the name of an entry under models:",
  )
  // If a scripted model were accepted as a config with unknown keys, the calls would go to a real model.
  .refine((given) => !isRecord(given) || !("config" in given), "this holds a config, and is none. Give its .config");

export const emptyLayer: Layer = {
  llm: new Map(),
  models: new Map(),
  roles: [],
  mcpServers: new Map(),
  sandbox: {},
  warnings: [],
};
// A global symbol, so that a Config from another copy of this package is recognised.
const layerKey = Symbol.for("troupe.config");

/** Settings read from config2.yaml files. It never changes, and never prints a key. */
export class Config {
  /** The `llm` block. To vary it, spread it: `{ llm: { ...config.llm, model: "other" } }`. */
  declare readonly llm: Readonly<LlmBlock>;

  private constructor(layer: Layer) {
    Object.defineProperty(this, layerKey, { value: layer });
    Object.defineProperty(this, "llm", { value: Object.freeze(blockValues(layer.llm)) });
  }

  /** The global config: all default config files merged. It is empty if there are none. */
  static default(): Config {
    return new Config(defaultFiles().map(readLayer).reduce(mergeLayers, emptyLayer));
  }

  /** Reads one file, without merging the default files. */
  static fromFile(path: string): Config {
    const file = findYamlFile(resolve(path));
    if (file) return new Config(readLayer(file));
    throw new TroupeError("INVALID_CONFIG", `There is no config at ${resolve(path)}. Check the path.`);
  }

  /** One file from ~/.troupe, or else from ~/.metagpt. */
  static fromHome(name: string): Config {
    const places = [".troupe", ".metagpt"].map((folder) => join(homedir(), folder));
    const file = places.flatMap(
      (place) => findYamlFile(join(place, name)) ?? findYamlFile(join(place, `${name}.yaml`)) ?? [],
    )[0];
    if (file) return Config.fromFile(file);
    throw new TroupeError("INVALID_CONFIG", `There is no config "${name}" in ${places.join(" or ")}. Check the name.`);
  }

  /** Returns the `llm` block with its secrets redacted. */
  toJSON(): { llm: Record<string, unknown> } {
    return {
      llm: Object.fromEntries(
        Object.entries(this.llm).map(([key, value]) => [key, redactSetting(key as LlmKey, value)]),
      ),
    };
  }

  /** @internal */
  [inspect.custom](): object {
    return this.toJSON();
  }
}

/** `owner` says whose config this is, such as "the config of Alice". */
export function toLayer(config: Config | ConfigData, owner: string): Layer {
  return (config as { [layerKey]?: Layer })[layerKey] ?? parseLayer({ data: config, locate: () => owner }, variables());
}

/** A config whose variables are already expanded. Errors point to their location in `source`. */
export function configFrom(source: Source): ConfigInput {
  const layer = parseLayer(source, (name) => `\${${name}}`);
  return Object.defineProperty({}, layerKey, { value: layer });
}

/** The files that make up the global config, lowest precedence first. */
export function defaultFiles(): string[] {
  const folders = [join(homedir(), ".metagpt"), join(homedir(), ".troupe"), "config", "."];
  const files = folders.flatMap((folder) => findYamlFile(resolve(folder, "config2.yaml")) ?? []);
  const chosen = process.env.TROUPE_CONFIG;
  if (!chosen) return files;
  const file = findYamlFile(resolve(chosen));
  if (file) return [...files.filter((other) => other !== file), file];
  throw new TroupeError("INVALID_CONFIG", `There is no config at ${resolve(chosen)}. Check --config or TROUPE_CONFIG.`);
}

function findYamlFile(file: string): string | undefined {
  return [file, file.replace(/\.yaml$/, ".yml")].find((candidate) => existsSync(candidate));
}

function readLayer(file: string): Layer {
  const layer = parseLayer(readYamlFile(file), variables());
  const ymlFile = file.replace(/\.yaml$/, ".yml");
  if (ymlFile === file || !existsSync(ymlFile)) return layer;
  return {
    ...layer,
    warnings: [...layer.warnings, `${ymlFile} was ignored, because ${file} is there too. Keep one of them.`],
  };
}
