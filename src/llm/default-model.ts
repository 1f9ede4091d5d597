import { existsSync } from "node:fs";
import type { ConfigOwner, ConfiguredRole } from "../config/precedence.js";
import { settingsOf } from "../config/role-settings.js";
import { TroupeError } from "../util/errors.js";
import { granite, modelSizes, smolLm2Default } from "./providers/embedded/catalog.js";
import { formatSize } from "./providers/embedded/progress.js";
import { resolveSource } from "./providers/embedded/source.js";

/** The way to ask the user before a download. */
export interface Terminal {
  canAsk(): boolean;
  saysYes(question: string): Promise<boolean>;
}

/** What a role or an action says of its work. */
interface Work {
  readonly needsCapableModel?: boolean;
  readonly mode?: string;
  readonly tools?: readonly unknown[];
}

/** Why the small default model will not do, as the end of a sentence. */
export function whyCapableModel(role: ConfiguredRole & Work, action?: ConfigOwner & Work): string | undefined {
  if (action?.tools?.length || settingsOf(role).handoffs.length) return usesTools(role);
  if (role.mode === "plan_and_act") return `${role.name} makes a plan`;
  return role.needsCapableModel || action?.needsCapableModel ? `${role.name} needs a capable model` : undefined;
}

export function usesTools({ name }: ConfiguredRole): string {
  return `${name} uses tools`;
}

/** Which embedded model a run takes if nothing names one: the small one, until some of its work needs more. */
export class DefaultModel {
  /** The first reason that was given for the capable model. */
  need: string | undefined;
  readonly #terminal: Terminal | undefined;
  #consent: Promise<void> | undefined;
  #explanation: string | undefined;

  constructor(terminal?: Terminal) {
    this.#terminal = terminal;
  }

  /** The model to take, the default that is not taken, and what the user should be told about the choice. */
  get choice(): { name: string; other: string; explanation?: string } {
    if (!this.need) return { name: smolLm2Default.name, other: granite.name };
    this.#explanation ??= `${this.need}, which is too much for ${smolLm2Default.name}. ${describeSize()}`;
    return { name: granite.name, other: smolLm2Default.name, explanation: this.#explanation };
  }

  /** On a terminal, asks once before gigabytes are fetched that the user never named. */
  confirmDownload(): Promise<void> {
    this.#consent ??= this.#ask();
    return this.#consent;
  }

  async #ask(): Promise<void> {
    if (isCached() || !this.#terminal?.canAsk()) return;
    // A missing package is reported before the question, and not after a yes.
    await (await import("./providers/embedded/runtime.js")).runtime();
    const size = formatSize(modelSizes(granite).download);
    if (await this.#terminal.saysYes(`Download ${granite.name} (${size})?`)) return;
    throw new TroupeError(
      "DOWNLOAD_FAILED",
      `${granite.name} was not downloaded, since the answer was not yes. Name a provider in the config ` +
        `("troupe --init-config" writes one), or put "model: ${smolLm2Default.name}" under "llm:" to try the small model.`,
    );
  }
}

function isCached(): boolean {
  return existsSync(resolveSource(granite.name).path);
}

function describeSize(): string {
  const { download, converted } = modelSizes(granite);
  return isCached()
    ? `The model is already downloaded (${formatSize(converted)}).`
    : `The model is a download of ${formatSize(download)}, once, and then takes ${formatSize(converted)} on disk.`;
}
