import type { z } from "zod";
import { wordPattern } from "../../agent/renames/former-texts.js";
import type { AgentRequest } from "../../agent/request-key.js";
import { decodeResults } from "../../graph/node-patches.js";
import type { Prompts } from "../../history/prompts.js";
import type { ToolSpec } from "../../llm/provider.js";
import { nameOf } from "../../run/paths.js";
import { type Renames, renamedPairs } from "../../run/recovery/renames.js";
import { isRecord } from "../../util/json.js";
import { comparable, correctionReason, matchesSaved, promptText } from "./compare.js";
import type { RecordedEvent } from "./recording.js";

/** How a step that both runs have differs between them. */
export interface Change {
  readonly what: string;
  readonly saved: string;
  readonly today: string;
}

/** Compares a saved step with today's, in the parts that the step's name does not cover. */
export class ChangeFinder {
  readonly #prompts: Prompts;
  readonly #asSaved: (text: string) => string;
  readonly #isServerTool: (name: string) => boolean;
  readonly #renames: Renames | undefined;

  constructor(
    prompts: Prompts,
    asSaved: (text: string) => string,
    isServerTool: (name: string) => boolean,
    renames: Renames | undefined,
  ) {
    this.#renames = renames;
    this.#isServerTool = isServerTool;
    this.#prompts = prompts;
    this.#asSaved = asSaved;
  }

  /** What a saved step was asked to do. */
  savedInput({ entry, path, kind }: RecordedEvent): string {
    const request = this.#prompts.request(entry);
    if (request) return promptText(request.parts);
    return typeof entry.prompt === "string" ? entry.prompt : readableName(path, kind);
  }

  inOutput({ entry, kind }: RecordedEvent, value: unknown, schema: z.ZodType): Change | undefined {
    const what = kind === "action" ? "it publishes something else" : "its output differs";
    const compare = ([saved, today]: readonly unknown[]): Change | undefined =>
      this.#compare(what, outputText(kind, saved), outputText(kind, today));
    const change = compare([entry.value, value]);
    const decoded = change && decodeResults(schema, [entry.value, value], this.#asSaved);
    return decoded ? compare(decoded) : change;
  }

  inTools({ entry }: RecordedEvent, offered: readonly ToolSpec[] = []): Change | undefined {
    const saved = this.#prompts.offeredTools(entry);
    if (!saved) return undefined;
    const today = offered.filter(({ name }) => !this.#isServerTool(name) || saved.some((tool) => tool.name === name));
    return this.#compare("only the tools differ", toolsText(saved, this.#renames), toolsText(today, this.#renames));
  }

  /** What the model is told about an answer that could not be used. */
  inCorrection({ entry }: RecordedEvent, { identity, parts }: AgentRequest): Change | undefined {
    const today = identity.rejected !== undefined && correctionReason(parts, Boolean(identity.schema));
    const saved = today && correctionReason(this.#prompts.request(entry)?.parts ?? [], false);
    return today && saved
      ? this.#compare("what the model is told of its unusable answer differs", saved, today)
      : undefined;
  }

  #compare(what: string, saved: string, unsaved: string): Change | undefined {
    const today = this.#asSaved(unsaved);
    if (matchesSaved(saved, today)) return undefined;
    const renames = this.#renames;
    const isRenamed = renames && matchesSaved(withNewNames(saved, renames), withNewNames(today, renames));
    return isRenamed ? undefined : { what, saved, today };
  }
}

/** For telling whether two texts differ only in renamed names. */
function withNewNames(text: string, renames: Renames): string {
  const names = new Map(renamedPairs(renames));
  return names.size > 0 ? text.replace(wordPattern(names.keys()), (name) => names.get(name) ?? name) : text;
}

/** The name of a step, without its hashes. */
export function readableName(path: string, kind: string): string {
  const name = nameOf(path).replace(/\b[\da-f]{12,16}\b(#\d+)?|#1$/g, "");
  return name.trim() || kind;
}

/** For an action, only what it publishes. Its state shows in what it does later. */
function outputText(kind: string, value: unknown): string {
  return comparable(kind === "action" && isRecord(value) ? { reply: value.reply, sent: value.sent } : value);
}

function toolsText(tools: readonly ToolSpec[], renames: Renames | undefined): string {
  const texts = tools.map(({ name, ...rest }) => comparable(rest, name));
  return (renames ? texts.map((text) => withNewNames(text, renames)) : texts).sort().join("\n");
}
