import type { EvalProgress, EvalRow } from "../src/evals/index.js";
import type { RunEvent } from "../src/index.js";
import { takeStart } from "../src/util/text.js";
import { describeCost, say } from "./print.js";

type Style = Parameters<typeof say>[1];

const barWidth = 24;
const redrawMilliseconds = 200;
/** On a terminal, later problems are only counted. */
const maxProblemsShown = 20;

/** Shows an eval on standard error: a bar on a terminal, and otherwise a line for each row. */
export class EvalProgressView {
  readonly #storage: string;
  readonly #isTerminal = Boolean(process.stderr.isTTY) && process.env.TERM !== "dumb";
  readonly #began = performance.now();
  readonly #said = new Set<string>();
  #state: EvalProgress | undefined;
  #timer: NodeJS.Timeout | undefined;
  /** Of a download, or a retry that is waiting. */
  #activity = "";
  #problems = 0;

  constructor(storage: string) {
    this.#storage = storage;
  }

  get hasStarted(): boolean {
    return this.#state !== undefined;
  }

  onProgress(state: EvalProgress): void {
    const isFirst = !this.#state;
    this.#state = state;
    this.#activity = "";
    if (!isFirst) return;
    if (this.#isTerminal) this.#timer = setInterval(() => this.#draw(), redrawMilliseconds).unref();
    this.say(`${state.total} ${state.total === 1 ? "run" : "runs"}, saved in ${this.#storage}`, "dim");
  }

  onRow(row: EvalRow): void {
    const hasProblem = row.status !== "done" || Object.keys(row.scorerErrors).length > 0;
    if (!this.#isTerminal) this.say(`${this.#state?.ended}/${this.#state?.total} ${describeRow(row)}`);
    else if (hasProblem && row.error?.code !== "ABORTED" && ++this.#problems <= maxProblemsShown)
      this.say(describeRow(row), "yellow");
  }

  onEvent(event: RunEvent): void {
    if (event.type === "warning") this.warn(event.message);
    if (event.type === "retry") this.#sayOnce(`Trying again. ${event.reason}`);
    if (event.type !== "notice") return;
    this.#sayOnce(event.message);
    if (event.progress !== undefined)
      this.#activity = event.progress < 1 ? `preparing ${Math.floor(event.progress * 100)}%` : "";
  }

  warn(message: string): void {
    this.#sayOnce(`warning: ${message}`, "yellow");
  }

  /** A line above the bar. */
  say(text: string, style?: Style): void {
    if (this.#timer) process.stderr.write("\r\x1b[K");
    say(text, style);
    this.#draw();
  }

  end(): void {
    if (this.#timer) process.stderr.write("\r\x1b[K");
    clearInterval(this.#timer);
    this.#timer = undefined;
  }

  #sayOnce(text: string, style?: Style): void {
    if (!this.#said.has(text)) this.say(text, style);
    this.#said.add(text);
  }

  #draw(): void {
    if (!this.#timer || !this.#state) return;
    const { ended, total, counts, usage } = this.#state;
    const filled = Math.floor((barWidth * ended) / total);
    const seconds = Math.floor((performance.now() - this.#began) / 1000);
    const parts = [
      `${"█".repeat(filled)}${"░".repeat(barWidth - filled)} ${ended}/${total}`,
      counts.failed > 0 && `${counts.failed} failed`,
      describeCost(usage.cost) ?? `${usage.inputTokens + usage.outputTokens} tokens`,
      `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`,
      this.#activity,
    ];
    // A line that wraps could not be erased.
    const line = parts
      .filter(Boolean)
      .join("  ")
      .slice(0, (process.stderr.columns || 80) - 1);
    process.stderr.write(`\r${line}\x1b[K`);
  }
}

function describeRow({ id, repetition, status, scores, scorerErrors, error }: EvalRow): string {
  const scored = Object.entries(scores).map(([name, score]) =>
    name in scorerErrors
      ? `${name} failed (${oneLine(scorerErrors[name] as string)})`
      : `${name} ${Number(score.toFixed(3))}`,
  );
  const details = status === "done" ? scored.join(", ") : oneLine(error?.message ?? "");
  return `${oneLine(id)}${repetition > 1 ? ` #${repetition}` : ""}: ${status}${details && `, ${details}`}`;
}

function oneLine(text: string): string {
  return takeStart(text, 300).replace(/\s+/g, " ");
}
