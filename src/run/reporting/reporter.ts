import { type Observable, Subject } from "rxjs";
import { z } from "zod";
import { messageOf } from "../../util/errors.js";
import { lazy } from "../../util/optional.js";
import type { Secrets } from "../../util/secrets.js";
import { check } from "../../util/validate.js";
import type { EventBody, Place, RunEvent, Warning, WarningCode } from "./events.js";
import { type Guard, GuardedObservable, guardWith } from "./listeners.js";
import { Warnings } from "./warnings.js";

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
const printedNotices = new Set<string>();

/** Tells subscribers and the log what a run is doing. With neither, it does next to no work. */
export class Reporter {
  logger: EventLogger | undefined;
  readonly #events = new Subject<RunEvent>();
  readonly events$: Observable<RunEvent> = this.guarded(this.#events);
  /** Told of each warning that is added to `warnings`. */
  onWarning: ((warning: Warning) => void) | undefined;
  #warnings = new Warnings();
  /** Those that this process has raised. One that a resumed run raises again is news to its listeners. */
  readonly #raised = new Warnings();
  readonly #notices = new Set<string>();
  readonly #guardLogger: Guard;
  readonly #callListener: (listen: () => unknown) => unknown;
  readonly #secrets: Secrets;
  readonly #runId: () => string;

  /** `callListener` keeps a run that a listener starts out of the one that it listens to. */
  constructor(runId: () => string, secrets: Secrets, callListener: (listen: () => unknown) => unknown) {
    this.#callListener = callListener;
    this.#guardLogger = this.newGuard();
    this.#runId = runId;
    this.#secrets = secrets;
  }

  get listening(): boolean {
    return this.#events.observed || this.logger !== undefined;
  }

  get warnings(): Warning[] {
    return this.#warnings.all;
  }

  /** Takes in the warnings of a saved run. Those that were raised while it was being loaded follow them. */
  restoreWarnings(saved: readonly Warning[], isNew: boolean): void {
    const own = isNew ? this.warnings : [];
    this.#warnings = new Warnings();
    for (const warning of [...saved, ...own]) this.#warnings.add(warning);
  }

  /** A stream for the user, whose listeners cannot harm the run. */
  guarded<T>(source: Observable<T>): Observable<T> {
    return new GuardedObservable<T>(source, () => this.newGuard());
  }

  newGuard(): Guard {
    return guardWith(this.#callListener, (error) =>
      this.warn({}, "LISTENER_FAILED", `A listener threw an error, and the run went on: ${messageOf(error)}`),
    );
  }

  /** Starts the log that TROUPE_LOG asks for, unless the user brought a logger. */
  startLog(): void {
    const asked = process.env.TROUPE_LOG;
    if (this.logger || !asked) return;
    this.logger = lazy
      .pino()
      .pino({ level: check(levelSchema, asked.toLowerCase(), "TROUPE_LOG"), base: null }, process.stderr);
  }

  emit(place: Place, body: EventBody): void {
    if (!this.listening) return;
    const event: RunEvent = { run: this.#runId(), time: Date.now(), ...place, ...body };
    if (this.logger) {
      const { time: _, ...fields } = event;
      const clean = JSON.parse(this.#secrets.scrub(JSON.stringify(fields)));
      this.#guardLogger(() => this.logger?.[levels[event.type] ?? "info"](clean, event.type));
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
    const added = this.#warnings.add({ code, message });
    if (added) this.onWarning?.(added);
    if (this.#raised.has(message)) return;
    this.#raised.add({ code, message });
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
