import type { LlmBlock, LlmKey } from "./schema.js";

/** One value and where it came from. An unusable value is an error only when it is needed. */
export interface Setting {
  readonly origin: string;
  readonly value?: unknown;
  /** Text such as YOUR_API_KEY. It never overrides a real value. */
  readonly placeholder?: string;
  /** The variable that the value names, and that is not set. */
  readonly missing?: string;
  /** For a setting of the endpoint in an entry under `models:` or `roles:`: the `llm` block that applied in its file. */
  readonly writtenFor?: Block;
  /** For `headers` and `params`, which are merged name by name: the setting of each name. */
  readonly parts?: ReadonlyMap<string, Setting>;
}

export type Block = ReadonlyMap<LlmKey, Setting>;

export function blockValues(block: Block): LlmBlock {
  return Object.fromEntries([...block].flatMap(([key, { value }]) => (value === undefined ? [] : [[key, value]])));
}

export function isPlaceholder(text: string): boolean {
  return /^(sk-)?(your[_ -]\w[\w -]*|<[a-z _-]{1,30}>|x{3,}|\.{3})$|^sk-$/i.test(text);
}

/** A setting whose value is the map of its usable parts. */
export function mapSetting(origin: string, parts: ReadonlyMap<string, Setting>): Setting {
  const usable = [...parts].flatMap(([name, { value }]) => (value === undefined ? [] : [[name, value] as const]));
  return { origin, parts, value: usable.length > 0 ? Object.freeze(Object.fromEntries(usable)) : undefined };
}

interface FlatSetting {
  readonly key: LlmKey;
  readonly part?: string;
  readonly name: string;
  readonly setting: Setting;
}

/** The settings of a block, with `headers` and `params` taken apart. A part has a name such as `headers.x-title`. */
export function flatSettings(block: Block): FlatSetting[] {
  return [...block].flatMap(([key, setting]): FlatSetting[] =>
    setting.parts
      ? [...setting.parts].map(([part, inner]) => ({ key, part, name: `${key}.${part}`, setting: inner }))
      : [{ key, name: key, setting }],
  );
}
