import { type Action, actionClass } from "../../agent/action.js";
import type { Message } from "../../agent/message.js";
import { handoffCause, handoffToolName } from "../../agent/tool-calls/handoff-offer.js";
import { finderName } from "../../agent/tool-calls/tool-rounds.js";
import type { OpenQuestion } from "../../human/question.js";
import { outermostOf, parentOf, roleAt } from "../../run/paths.js";
import type { Place } from "../../run/reporting/events.js";
import { type Member, overrides } from "../../team/member.js";
import { TroupeError } from "../../util/errors.js";
import { didYouMean, listOf } from "../../util/validate.js";
import type { HandlerOptions } from "../options.js";

/** The `label` with which an action's own code says that the answer to an ask is its reply. */
const replyLabel = "reply";

/** Decides what a user may hear of a team's work. */
export class Visibility {
  readonly #members: ReadonlySet<string>;
  /** Undefined if the app has not chosen. */
  readonly #chosen: readonly string[] | undefined;
  /** For each role that is heard: the names of the actions whose model writes the role's reply. */
  readonly #heard = new Map<string, ReadonlySet<string>>();
  /** Those that Troupe itself gives to a model. */
  readonly #builtInTools: ReadonlySet<string>;
  readonly #hidesTools: boolean;
  readonly #mayStream: boolean;
  readonly showsReasoning: boolean;

  constructor(
    roles: readonly Member[],
    { roles: chosen, hide = [], stream = true }: Pick<HandlerOptions, "roles" | "hide" | "stream">,
  ) {
    this.#members = new Set(roles.map(({ name }) => name));
    this.#chosen = chosen;
    this.#builtInTools = new Set([finderName, ...[...this.#members].map(handoffToolName)]);
    this.#hidesTools = hide.includes("tools");
    this.#mayStream = stream;
    this.showsReasoning = !hide.includes("reasoning");
    const unknown = chosen?.find((name) => !this.#members.has(name));
    if (unknown !== undefined) {
      const hint = didYouMean(unknown, this.#members) || ` It has ${listOf(this.#members)}.`;
      throw new TroupeError("INVALID_ARGUMENT", `The option roles names "${unknown}", who is not in the team.${hint}`);
    }
    for (const role of roles)
      if (chosen ? chosen.includes(role.name) : !role.is_human) this.#heard.set(role.name, replyingActions(role));
  }

  isMember(role: string): boolean {
    return this.#members.has(role);
  }

  hears(role: string): boolean {
    return this.#heard.has(role);
  }

  showsMessage({ sent_from, cause_by }: Message): boolean {
    return this.hears(sent_from) && cause_by !== handoffCause;
  }

  /** Only a role's own calls are shown, and not those of an agent or a graph inside it. */
  showsTool(step: string, name: string): boolean {
    // `ctx.exec` has the events of a tool too.
    if (this.#hidesTools || this.#builtInTools.has(name) || /\/exec \w+#\d+$/.test(step)) return false;
    return isInAction(step) && this.hears(ownerOf(step));
  }

  /** Whether a model call is known to write its role's reply. Most protocols could not take other text back. */
  streams(call: string, { action, label }: Place): boolean {
    const actions = this.#heard.get(ownerOf(call));
    if (!actions || !this.#mayStream) return false;
    return label === replyLabel || (isInAction(call) && action !== undefined && actions.has(action));
  }

  /** The default of the option `mayAnswer`. */
  showsQuestion({ role, step }: OpenQuestion): boolean {
    return this.#chosen?.includes(step === undefined ? role : ownerOf(step)) ?? true;
  }
}

/** The team's own role within whose turn a step runs. */
export function ownerOf(path: string): string {
  return roleAt(outermostOf(path));
}

function isInAction(path: string): boolean {
  return parentOf(path) === outermostOf(path);
}

/** A turn publishes the result of its last action, which is the model's text unless code or a schema comes between. */
function replyingActions(role: Member): Set<string> {
  const { mode, actions, maxSteps } = role;
  if (mode === "plan_and_act" || overrides(role, "act")) return new Set();
  const isAlwaysLast = mode === "react" && maxSteps === 1;
  const last = isAlwaysLast ? actions : mode === "by_order" ? actions.slice(-1) : [];
  return new Set(last.filter((action) => !action.output && hasDefaultRun(action)).map(({ name }) => name));
}

/** The action may be of another copy of this package. */
function hasDefaultRun(action: Action): boolean {
  let base = action.constructor;
  while (!Object.hasOwn(base, actionClass)) base = Object.getPrototypeOf(base);
  return action.run === base.prototype.run;
}
