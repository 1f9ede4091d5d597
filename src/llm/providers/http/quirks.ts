import { z } from "zod";
import type { LlmSettings } from "../../../config/schema.js";
import { tryJson } from "../../../util/json.js";
import type { ModelCall } from "../../provider.js";
import type { HttpError } from "./server-error.js";

type Body = Record<string, unknown>;

// What a model refuses is learned from its own errors and kept for the process. A list of models would age.
const refusedByModel = new Map<string, Set<string>>();

const refusalPattern =
  /unsupported|not (currently )?support|n't support|unknown(?! error)|unrecognized|deprecated|cannot both|json_validate_failed|not permitted|not allowed|extra_forbidden|unavailable|invalid (schema|param)|must be verified|must be (one of|either)/i;
const namedSchema = z.object({ error: z.object({ param: z.string() }) });
const essential = ["model", "messages", "tools"];
const aliases: Record<string, string> = {
  response_format: "response[_ ]format|json[_ ]schema|structured output|json_validate_failed",
  reasoning_effort: "reasoning[_. ]effort",
  think: "think(ing)?",
};

/** The parameters that one model on one server does not take, as one request finds them out. */
export class Quirks {
  readonly #key: string;
  readonly #refused: Set<string>;
  readonly #model: string;
  readonly #call: ModelCall;
  #changes: string[] = [];
  #isOnlyThisSchema = false;

  constructor({ base_url, model }: LlmSettings, call: ModelCall) {
    this.#key = `${base_url} ${model}`;
    this.#refused = new Set(refusedByModel.get(this.#key));
    this.#model = model;
    this.#call = call;
  }

  /** The body without what is unset or was refused. */
  adapt(body: Body): Body {
    const adapted: Body = {};
    this.#changes = [];
    for (const [name, value] of Object.entries(body)) {
      if (value === undefined) continue;
      if (!this.#refused.has(name)) adapted[name] = value;
      else if (name === "max_tokens" && !this.#refused.has("max_completion_tokens")) {
        adapted.max_completion_tokens = value;
        this.#changes.push("max_tokens, so it is sent as max_completion_tokens");
      } else if (name === "response_format")
        this.#changes.push("this response_format, so the prompt alone asks for JSON");
      else if (name !== "stream_options") this.#changes.push(`${name}, so it is left out`);
    }
    if (!adapted.stream) delete adapted.stream_options;
    return adapted;
  }

  /** Whether the error names a parameter of this request. If so, the next one goes without it. */
  learn(sent: Body, httpError: HttpError | undefined): boolean {
    if (!httpError || ![400, 422, 500, 501].includes(httpError.status) || !refusalPattern.test(httpError.body))
      return false;
    const optional = Object.keys(sent).filter((name) => !essential.includes(name));
    const param = namedSchema.safeParse(tryJson(httpError.body)).data?.error.param.split(".")[0];
    // The last, so that of two parameters that exclude each other, temperature stays.
    const culprit =
      optional.find((name) => name === param) ??
      optional.findLast((name) => new RegExp(`\\b(${aliases[name] ?? name})\\b`, "i").test(httpError.body));
    if (culprit) this.#refused.add(culprit);
    this.#isOnlyThisSchema ||= /invalid schema|json_validate_failed/i.test(httpError.body);
    return culprit !== undefined;
  }

  /** Called with the answer. Only now is it known that the changes helped, so only now are they kept and reported. */
  confirm<T>(reply: T): T {
    if (this.#isOnlyThisSchema) this.#refused.delete("response_format");
    if (this.#refused.size > 0)
      refusedByModel.set(this.#key, new Set([...(refusedByModel.get(this.#key) ?? []), ...this.#refused]));
    for (const change of this.#changes) this.#call.warn(`${this.#model} does not take ${change}.`);
    return reply;
  }
}
