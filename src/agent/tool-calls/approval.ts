import { isDeepStrictEqual } from "node:util";
import { changedFields, findChangeProblem } from "../../human/changed-arguments.js";
import { findVerdictProblem, isYes, parseVerdict } from "../../human/verdict.js";
import type { BoundMiddleware } from "../../llm/middleware/types.js";
import type { Tool } from "../../tools/tool.js";
import { TroupeError } from "../../util/errors.js";
import { isRecord, ownField } from "../../util/json.js";
import { askPerson } from "../answers/ask-person.js";
import type { Caller } from "../caller.js";
import { bindMiddleware } from "../middleware/bind.js";
import { type Arguments, readArguments } from "./arguments.js";
import { jsonOf } from "./inner-runs.js";

const maxChanges = 10;

/** What a tool call needs of the one who asks. */
export function toolCallerOf(
  caller: Caller,
): Pick<Caller, "step" | "label"> & { readonly asker: Caller; readonly middleware?: BoundMiddleware } {
  return { step: caller.step, label: caller.label, asker: caller, middleware: bindMiddleware(caller, "tool") };
}

/** A person's say in one tool call: they allow it, refuse it or change its arguments. */
export class CallApproval {
  readonly #caller: Caller;
  readonly #tool: Tool;
  readonly #name: string;
  /** The arguments that the call must start again with. */
  #change: Arguments | undefined;
  /** Those arguments as the person wrote them. Exactly these may run once without another question. */
  #approved: unknown;
  /** Each field that the person has changed, with its latest value. */
  #fields: Map<string, unknown> | undefined;
  /** The paths of the answers that changed the arguments, or tried to. */
  readonly #answers: string[] = [];

  /** `caller` has the call's own step. */
  constructor(caller: Caller, tool: Tool, name: string) {
    this.#caller = caller;
    this.#tool = tool;
    this.#name = name;
  }

  get hasChange(): boolean {
    return this.#change !== undefined;
  }

  /** What the model is told of a change. */
  get note(): string | undefined {
    if (!this.#fields) return undefined;
    const changes = [...this.#fields].map(([key, value]) =>
      value === undefined ? `${key} is left out` : `${key} is now ${jsonOf(value)}`,
    );
    return `A person changed the arguments of this call: ${changes.join(", ")}. The result is for those arguments.`;
  }

  takeChange(): Arguments {
    const change = this.#change as Arguments;
    this.#change = undefined;
    return change;
  }

  /** Throws unless the tool may run now with these arguments. */
  async require(args: Arguments): Promise<void> {
    if (this.#change) throw changedError();
    const { approval } = this.#tool;
    const approved = this.#approved;
    this.#approved = undefined;
    // A transform or middleware may have made something else of the person's arguments. They must see that first.
    if (approved !== undefined || (typeof approval === "function" ? await approval(args.parsed) : approval)) {
      const json = this.#jsonToShow(args);
      if (!isDeepStrictEqual(JSON.parse(json), approved)) await this.#askUntilValid(args, json);
    }
    this.#caller.step.run.assertLive();
  }

  #jsonToShow({ aligned, parsed }: Arguments): string {
    // Without what the tool's defaults fill in. That may differ each time, so no approval would ever hold.
    const isGiven = ([key]: [string, unknown]): boolean =>
      key in aligned || !(key in Object(this.#tool.parameters.properties));
    const shown = isRecord(parsed) ? Object.fromEntries(Object.entries(parsed).filter(isGiven)) : parsed;
    return this.#caller.step.run.secrets.scrub(jsonOf(shown, 2));
  }

  async #askUntilValid(args: Arguments, json: string): Promise<void> {
    const shown: unknown = JSON.parse(json);
    const details = { approval: { tool: this.#name, arguments: shown }, parameters: this.#tool.parameters };
    for (const key of this.#fields?.keys() ?? []) this.#fields?.set(key, ownField(Object(shown), key));
    for (let problem: string | undefined; ; ) {
      this.#assertMayAsk(problem);
      const { text, path } = await askForApproval(this.#caller, json, { ...details, problem });
      problem = findVerdictProblem(text);
      if (!problem && !isYes(text)) throw refusalIn(text);
      problem ??= findChangeProblem(details, text) ?? (await this.#readChange(args, shown, text));
      if (!problem && !this.#change) return;
      this.#answers.push(path);
      if (!problem) throw changedError();
    }
  }

  /** Takes the arguments of an answer, if it has any that differ. Gives what is wrong with them. */
  async #readChange({ aligned }: Arguments, shown: unknown, answer: string): Promise<string | undefined> {
    const given = parseVerdict(answer)?.arguments;
    const changed = isRecord(given) ? changedFields(shown, given) : [];
    if (!isRecord(given) || changed.length === 0) return undefined;
    // What was shown has been transformed and redacted, so an unchanged field takes the value that it came from.
    const input = Object.entries(given).map(([key, value]) =>
      changed.includes(key) || !Object.hasOwn(aligned, key) ? [key, value] : [key, aligned[key]],
    );
    const args = await readArguments(this.#tool, Object.fromEntries(input));
    if (typeof args === "string") return args;
    if (isDeepStrictEqual(args.aligned, aligned)) return undefined;
    const written = changed.map((key) => [key, ownField(args.aligned, key)] as const);
    this.#fields = new Map([...(this.#fields ?? []), ...written]);
    this.#approved = JSON.parse(jsonOf({ ...given, ...Object.fromEntries(written) }));
    this.#change = args;
    return undefined;
  }

  #assertMayAsk(problem = "Middleware changed them each time"): void {
    if (this.#answers.length < maxChanges) return;
    const message = `The person gave no usable answer for ${this.#name} in ${maxChanges} tries. ${problem}.`;
    throw this.#caller.step.run.causedBy(this.#answers, new TroupeError("INVALID_ANSWER", message));
  }
}

/** The question is a step inside the call's, and is named by its text. So its answer holds for these arguments alone. */
async function askForApproval(
  caller: Caller,
  json: string,
  details: Parameters<typeof askPerson>[3],
): Promise<{ text: string; path: string }> {
  const { step, role } = caller;
  const content = `${role.name} wants to call ${details.approval?.tool} with:\n${json}\nAnswer "yes" to allow it. Any other answer is passed on as the reason why not.`;
  const parts = [{ role: "user", content }] as const;
  const request = { identity: { prompt: parts }, parts };
  const name = step.numbered(step.run.services.requestKey(step, request));
  const { text } = await askPerson(caller, name, request, { ...details, step: step.path });
  return { text, path: step.pathOf(name) };
}

function refusalIn(answer: string): TroupeError {
  const verdict = parseVerdict(answer);
  const reason = verdict ? (verdict.reason ?? "no") : answer.replace(/^(false|)$/, "no");
  return new TroupeError("TOOL_FAILED", `a person did not approve this call, so it was not made. They said: ${reason}`);
}

function changedError(): TroupeError {
  return new TroupeError("TOOL_FAILED", "A person changed the arguments, so the call starts again with those.");
}
