import { z } from "zod";
import { apiOf } from "../../../config/api-types.js";
import type { TroupeError } from "../../../util/errors.js";
import { shortHash } from "../../../util/ids.js";
import { isRecord, tryJson } from "../../../util/json.js";
import type { ModelCall, ModelReply, ModelRequest } from "../../provider.js";
import { rejectedCall } from "./garbled-calls.js";
import { type HttpError, withoutEcho } from "./server-error.js";
import { HttpTransport } from "./transport.js";

/** One way to send a parameter. */
export interface Form<Value> {
  readonly value: Value;
  /** For the warning, if this form replaced the first one: "it is sent as ...". */
  readonly change?: string;
  /** It is tried only after an error that matches this. */
  readonly onlyIf?: RegExp;
}

export interface Rules {
  /** Other words for it in an error. Its name counts in any case and with any separators. */
  readonly aliases?: RegExp;
  /** Set if the request must fail rather than go without it. */
  readonly isRequired?: boolean;
  /** Set if a refusal is of the name, and so holds for every value and every request. */
  readonly isAboutName?: boolean;
  /** Set if it also gives way to a refusal that names no parameter. */
  readonly isLastResort?: boolean;
  /** For the warning, if it is left out. False for none, since the user never asked for it. */
  readonly ifLeftOut?: string | false;
}

interface Parameter extends Rules {
  readonly name: string;
  readonly forms: readonly Form<unknown>[];
  /** The index of the form that was sent. */
  readonly level: number;
}

// What a model refuses is learned from its own errors and kept for the process. A list of models would age.
const levelsByModel = new Map<string, ReadonlyMap<string, number>>();

const namedSchema = z.object({ error: z.object({ param: z.string() }) });
/** A status of 500 may be an outage, so there the words must say that something was refused. */
const refusalPattern = /unsupported|not (currently )?support|n't support|unknown (?!error)|unrecognized|invalid/i;
/** An error about this history or this answer says nothing about the next request. */
const aboutThisRequest =
  /\b(messages|input)(\.|\[)\d|failed_generation|json_validate_failed|invalid.(encrypted|schema)/i;
/** Without one of these, a request could cost more than the user allowed, be stored, or go to another host. */
const requiredParams = /^(store|provider|max_(completion_|output_)?tokens)$/;

/**
 * The optional parameters of one request. A builder takes each value through this class. If a server then refuses
 * the request and names a parameter, the next request has that parameter's next form, or goes without it.
 * If an error names several, the one that was taken last gives way.
 */
export class Quirks {
  readonly #key: string;
  readonly #model: string;
  readonly #levels: Map<string, number>;
  readonly #learned = new Map<string, number>();
  #taken: Parameter[] = [];

  constructor({ llm, tools }: ModelRequest) {
    // Models refuse some parameters only beside tools, or only while they think.
    this.#key = `${llm.base_url} ${llm.model} ${apiOf(llm)} ${llm.think} ${Boolean(tools)}`;
    this.#model = llm.model;
    this.#levels = new Map(levelsByModel.get(this.#key));
  }

  /** The value, unless it was refused. */
  optional<Value>(name: string, value: Value | undefined, rules?: Rules): Value | undefined {
    return value === undefined ? undefined : this.firstOf(name, [{ value }], rules);
  }

  /** The value of the first form that was not refused. */
  firstOf<Value>(name: string, forms: readonly Form<Value>[], rules?: Rules): Value | undefined {
    const level = this.#levels.size === 0 ? 0 : (this.#levels.get(keyOf({ name, forms, ...rules })) ?? 0);
    this.#taken.push({ ...rules, name, forms, level });
    return forms[level]?.value;
  }

  /** The body with the user's further fields. An object is merged into one that is there. */
  withParams<Body extends object>(body: Body, params: Readonly<Record<string, unknown>>): Body {
    const further = Object.entries(params).flatMap(([name, given]) => {
      const own = Reflect.get(body, name);
      const value = this.optional(name, given, { isRequired: requiredParams.test(name) });
      return value === undefined ? [] : [[name, isRecord(own) && isRecord(value) ? { ...own, ...value } : value]];
    });
    return { ...body, ...Object.fromEntries(further) };
  }

  /** Whether the next request will differ from the one that was refused. */
  learn({ code }: TroupeError, httpError: HttpError | undefined): boolean {
    const taken = this.#taken;
    this.#taken = [];
    if (!httpError || !["MODEL_REFUSED", "MODEL_UNAVAILABLE", "TOOLS_UNSUPPORTED"].includes(code)) return false;
    const { status, body } = httpError;
    if (![400, 422].includes(status) && !([500, 501].includes(status) && refusalPattern.test(body))) return false;

    // A key that holds an object, such as "metadata", is a part of the error's own form.
    const words = withoutEcho(body)
      .replaceAll(this.#model, "")
      .replace(/"\w+":\s*\{/g, "{");
    const changeable = taken.flatMap((parameter) => {
      const next = nextLevel(parameter, words);
      return next === undefined ? [] : { parameter, next };
    });
    const namedIn = (text: string) => changeable.findLast(({ parameter }) => isNamed(parameter, text));
    const culprit =
      namedIn(namedSchema.safeParse(tryJson(body)).data?.error.param ?? "") ??
      namedIn(words) ??
      changeable.find(({ parameter }) => parameter.isLastResort && code === "MODEL_REFUSED");
    if (!culprit) return false;
    const key = keyOf(culprit.parameter);
    this.#levels.set(key, culprit.next);
    if (culprit.parameter.isAboutName || !aboutThisRequest.test(body)) this.#learned.set(key, culprit.next);
    return true;
  }

  /** Called with the answer. Only now is it known that the changes helped, so only now are they kept and reported. */
  confirm(call: ModelCall): void {
    if (this.#learned.size > 0)
      levelsByModel.set(this.#key, new Map([...(levelsByModel.get(this.#key) ?? []), ...this.#learned]));
    for (const { name, forms, level, ifLeftOut = "it is left out" } of this.#taken) {
      const change = level > 0 && (level < forms.length ? forms[level]?.change : ifLeftOut);
      if (change) call.warn(`${this.#model} does not take ${name}, so ${change}.`);
    }
  }
}

function keyOf({ name, forms, isAboutName }: Omit<Parameter, "level">): string {
  return isAboutName ? name : `${name} ${shortHash(String(JSON.stringify(forms[0]?.value)))}`;
}

/** Undefined if no change is left to try. */
function nextLevel({ forms, level, isRequired }: Parameter, words: string): number | undefined {
  const next = forms.findIndex(({ onlyIf }, at) => at > level && (onlyIf?.test(words) ?? true));
  if (next >= 0) return next;
  return isRequired || forms[level]?.value === undefined ? undefined : forms.length;
}

function isNamed({ name, aliases }: Parameter, text: string): boolean {
  const spelling = name.split(/[^a-z\d]+/i).join("[\\W_]?");
  return new RegExp(`(?<![a-z_])${spelling}(?![a-z_])`, "i").test(text) || Boolean(aliases?.test(text));
}

/** Calls `send` until the server accepts its request, or refuses it for something that no parameter explains. */
export async function sendWithQuirks(
  request: ModelRequest,
  call: ModelCall,
  send: (quirks: Quirks, transport: HttpTransport) => Promise<ModelReply>,
): Promise<ModelReply> {
  const quirks = new Quirks(request);
  for (;;) {
    const transport = new HttpTransport(request.llm, call.signal);
    try {
      const reply = await send(quirks, transport);
      quirks.confirm(call);
      return reply;
    } catch (thrown) {
      transport.close();
      const rejected = rejectedCall(transport.httpError, request.tools);
      if (rejected) {
        quirks.confirm(call);
        return { toolCalls: [rejected] };
      }
      const error = transport.explain(thrown);
      if (!quirks.learn(error, transport.httpError)) throw error;
    }
  }
}
