import { createRequire } from "node:module";
import type { Observable } from "rxjs";
import { z } from "zod";
import { check } from "./check.js";
import type { EventBody, Place, RunEvent, Warning, WarningCode } from "./events.js";
import type { Secrets } from "./secrets.js";
import { Subject } from "./subject.js";

/** The part of a pino logger that is used. */
export type EventLogger = Record<"trace" | "debug" | "info" | "warn", (fields: object, message: string) => void>;

const levels: Partial<Record<RunEvent["type"], keyof EventLogger>> = {
  token: "trace",
  reasoning: "trace",
  delivery: "debug",
  warning: "warn",
  retry: "warn",
};
const levelSchema = z.enum(["trace", "debug", "info", "warn", "error", "fatal", "silent"]);
const mostWarnings = 1000;
const printedNotices = new Set<string>();

/** Tells subscribers and the log what a run is doing. With neither, it does next to no work. */
export class Reporter {
  logger: EventLogger | undefined;
  readonly #events = new Subject<RunEvent>();
  readonly events$: Observable<RunEvent> = this.#events.asObservable();
  readonly #warnings = new Map<string, Warning>();
  readonly #notices = new Set<string>();
  readonly #secrets: Secrets;
  readonly #runId: () => string;

  constructor(runId: () => string, secrets: Secrets) {
    this.#runId = runId;
    this.#secrets = secrets;
  }

  get listening(): boolean {
    return this.#events.observed || this.logger !== undefined;
  }

  get warnings(): Warning[] {
    return [...this.#warnings.values()];
  }

  /** Starts the log that TROUPE_LOG asks for, unless the user brought a logger. */
  startLog(): void {
    const asked = process.env.TROUPE_LOG;
    if (this.logger || !asked) return;
    const pino: typeof import("pino") = createRequire(import.meta.url)("pino");
    this.logger = pino.pino(
      { level: check(levelSchema, asked.toLowerCase(), "TROUPE_LOG"), base: null },
      process.stderr,
    );
  }

  emit(place: Place, body: EventBody): void {
    if (!this.listening) return;
    const event: RunEvent = { run: this.#runId(), time: Date.now(), ...place, ...body };
    if (this.logger) {
      const { time: _, ...fields } = event;
      this.logger[levels[event.type] ?? "info"](JSON.parse(this.#secrets.scrub(JSON.stringify(fields))), event.type);
    }
    this.#events.next(event);
  }

  /** Tells subscribers of another run's event. */
  passOn(event: RunEvent): void {
    this.#events.next(event);
  }

  /** Says a thing once in a run. */
  warn(place: Place, code: WarningCode, text: string): void {
    const message = this.#secrets.scrub(text);
    if (this.#warnings.has(message)) return;
    if (this.#warnings.size < mostWarnings) this.#warnings.set(message, { code, message });
    this.emit(place, { type: "warning", code, message });
  }

  /** A notice is about what the user did not ask for, such as a download, so it is printed if nobody listens. */
  notice(place: Place, text: string, progress?: number): void {
    const message = this.#secrets.scrub(text);
    if (progress === undefined && this.#notices.has(message)) return;
    this.#notices.add(message);
    if (this.listening) {
      this.emit(place, { type: "notice", message, ...(progress !== undefined && { progress }) });
      return;
    }
    const line = progress ? `${message} ${Math.floor(progress * 4) * 25}%` : message;
    if (!printedNotices.has(line)) process.stderr.write(`troupe: ${line}\n`);
    printedNotices.add(line);
  }
}
