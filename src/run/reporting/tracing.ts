import { AsyncLocalStorage } from "node:async_hooks";
import type * as Api from "@opentelemetry/api";
import { messageOf, type StopReason, TroupeError, toStopReason } from "../../util/errors.js";
import { loadOptional } from "../../util/optional.js";
import type { Place } from "./events.js";

type Attributes = Record<string, string | number | readonly string[] | undefined>;

/** A span by OpenTelemetry's conventions for generative AI. Its name is the operation and the subject. */
export interface SpanSpec {
  readonly operation: "invoke_workflow" | "invoke_agent" | "chat" | "embeddings" | "execute_tool";
  readonly subject: string;
  readonly attributes: Attributes;
}

export interface Span {
  set(attributes: Attributes): void;
  /** For what users and models wrote. `read` is called only if the user asked for that. */
  setContent(read: () => Record<string, unknown>): void;
  /** Marks it as failed, although nothing was thrown. */
  fail(type: string): void;
}

const registered = Symbol.for("opentelemetry.js.api.1");
/** So that spans nest even under an SDK that was set up without a context manager. */
const enclosing = new AsyncLocalStorage<Api.Context>();

export class Tracer {
  readonly #api = loadOptional<typeof Api>("@opentelemetry/api", "Tracing");
  readonly #tracer = this.#api.trace.getTracer("troupe");
  readonly #showsContent = /^(true|span_only|span_and_event)$/i.test(
    process.env.OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT?.trim() ?? "",
  );
  readonly #run: string;
  readonly #scrub: (text: string) => string;

  private constructor(run: string, scrub: (text: string) => string) {
    this.#run = run;
    this.#scrub = scrub;
  }

  /** Nothing is loaded unless the program has set up an SDK. */
  static ifSetUp(run: string, scrub: (text: string) => string, warn: (message: string) => void): Tracer | undefined {
    if (!Reflect.get(globalThis, registered)?.trace) return undefined;
    try {
      return new Tracer(run, scrub);
    } catch (error) {
      return void warn(`OpenTelemetry is set up, but this run has no spans. ${messageOf(error)}`);
    }
  }

  async span<T>({ operation, subject, attributes }: SpanSpec, body: (span: Span) => Promise<T>): Promise<T> {
    const { context, trace, SpanKind, SpanStatusCode } = this.#api;
    const parent = trace.getActiveSpan() ? context.active() : (enclosing.getStore() ?? context.active());
    const all = { "gen_ai.operation.name": operation, "gen_ai.conversation.id": this.#run, ...attributes };
    const kind = operation === "chat" || operation === "embeddings" ? SpanKind.CLIENT : SpanKind.INTERNAL;
    const span = this.#tracer.startSpan(`${operation} ${subject}`, { kind, attributes: all as Api.Attributes }, parent);
    const fail = (type: string, message?: string): void =>
      void span.setAttribute("error.type", type).setStatus({ code: SpanStatusCode.ERROR, message });
    const handle: Span = {
      fail,
      set: (more) => span.setAttributes(more as Api.Attributes),
      setContent: (read) => {
        for (const [key, value] of this.#showsContent && span.isRecording() ? Object.entries(read()) : [])
          span.setAttribute(key, this.#scrub(typeof value === "string" ? value : JSON.stringify(value)));
      },
    };
    const inside = trace.setSpan(parent, span);
    try {
      return await enclosing.run(inside, () => context.with(inside, () => body(handle)));
    } catch (error) {
      const type = error instanceof TroupeError ? error.code : error instanceof Error ? error.name : "_OTHER";
      if (toStopReason(error)) handle.set({ "troupe.stop_reason": toStopReason(error) });
      // A message may quote a prompt or a reply.
      else fail(type, this.#showsContent ? this.#scrub(messageOf(error)) : undefined);
      throw error;
    } finally {
      span.end();
    }
  }
}

/** Runs `body` in a span if the run is traced, and else just runs it. */
export function traced<T>(
  { run }: { readonly run: { readonly tracer?: Tracer } },
  describe: () => SpanSpec,
  body: (span?: Span) => Promise<T>,
): Promise<T> {
  return run.tracer ? run.tracer.span(describe(), body) : body();
}

/** Runs `body` in the span that holds all of its others, if it is traced. */
export function tracedRun(
  { name, tracer }: { readonly name: string; readonly tracer?: Tracer },
  body: () => Promise<StopReason>,
): Promise<StopReason> {
  if (!tracer) return body();
  const attributes = { "gen_ai.workflow.name": name, "gen_ai.agent.name": name };
  return tracer.span({ operation: "invoke_workflow", subject: name, attributes }, async (span) => {
    const reason = await body();
    span.set({ "troupe.stop_reason": reason });
    return reason;
  });
}

/** A role's turn, or one execution of a node. */
export function nodeSpan({ place: { role = "", node, round } }: { readonly place: Place }): SpanSpec {
  const attributes = { "gen_ai.agent.name": role, "troupe.node": node, "troupe.round": round };
  return { operation: "invoke_agent", subject: role, attributes };
}

/** Sends the spans that a batching exporter still holds, for a process that is about to exit. */
export async function flushSpans(): Promise<void> {
  await Reflect.get(globalThis, registered)?.trace?.getDelegate?.().forceFlush?.();
}
