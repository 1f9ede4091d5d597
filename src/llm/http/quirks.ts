import { z } from "zod";
import type { LlmSettings } from "../../config/schema.js";
import { tryJson } from "../../run/json.js";
import type { ModelCall } from "../provider.js";
import type { Complaint } from "./server-error.js";

type Body = Record<string, unknown>;

// What a model refuses is learned from its own errors and kept for the process, so no list of model names can age.
const refusedByModel = new Map<string, Set<string>>();

const refusalWords =
  /unsupported|not (currently )?support|n't support|unknown|unrecognized|not permitted|not allowed|extra_forbidden|unavailable|invalid (schema|param)|must be verified|must be (one of|either)/i;
const namedSchema = z.object({ error: z.object({ param: z.string() }) });
const essential = ["model", "messages"];
const alsoCalled: Record<string, string> = {
  response_format: "response[_ ]format|json[_ ]schema|structured output",
  reasoning_effort: "reasoning[_. ]effort",
  think: "think(ing)?",
};

/** The parameters that one model on one server does not take. */
export class Quirks {
  readonly #refused: Set<string>;
  readonly #model: string;
  readonly #call: ModelCall;

  constructor({ base_url, model }: LlmSettings, call: ModelCall) {
    const key = `${base_url} ${model}`;
    this.#refused = refusedByModel.get(key) ?? new Set();
    refusedByModel.set(key, this.#refused);
    this.#model = model;
    this.#call = call;
  }

  /** The body without what is unset or was refused. The user hears of each such change once in a run. */
  adapt(body: Body): Body {
    const adapted: Body = {};
    for (const [name, value] of Object.entries(body)) {
      if (value === undefined) continue;
      const renames = name === "max_tokens" && !this.#refused.has("max_completion_tokens");
      if (!this.#refused.has(name)) adapted[name] = value;
      else if (renames) adapted.max_completion_tokens = value;
      if (!this.#refused.has(name) || name === "stream_options") continue;
      const instead = renames
        ? "is sent as max_completion_tokens"
        : name === "response_format"
          ? "is left out, and the prompt alone asks for JSON"
          : "is left out";
      this.#call.warn(`${this.#model} does not take ${name}, so it ${instead}.`);
    }
    if (!adapted.stream) delete adapted.stream_options;
    return adapted;
  }

  /** Whether the complaint names a parameter of this request. If so, the next one goes without it. */
  learn(sent: Body, complaint: Complaint | undefined): boolean {
    if (!complaint || ![400, 422, 500, 501].includes(complaint.status) || !refusalWords.test(complaint.body))
      return false;
    const optional = Object.keys(sent).filter((name) => !essential.includes(name));
    const param = namedSchema.safeParse(tryJson(complaint.body)).data?.error.param.split(".")[0];
    const culprit =
      optional.find((name) => name === param) ??
      optional.find((name) => new RegExp(`\\b(${alsoCalled[name] ?? name})\\b`, "i").test(complaint.body));
    if (culprit) this.#refused.add(culprit);
    return culprit !== undefined;
  }
}
