import type { Message } from "../../agent/message.js";
import { handoffCause, handoffToolName } from "../../agent/tool-calls/handoff-offer.js";
import { finderName } from "../../agent/tool-calls/tool-rounds.js";
import { replyNodeKey } from "../../graph/definition.js";
import type { OpenQuestion } from "../../human/question.js";
import { ancestorsOf, nameOf, outermostOf, parentOf, roleAt } from "../../run/paths.js";
import type { Place } from "../../run/reporting/events.js";
import { type Member, overrides } from "../../team/member.js";
import { TroupeError } from "../../util/errors.js";
import { didYouMean, listOf } from "../../util/validate.js";
import type { HandlerOptions } from "../options.js";

/** The `label` with which an action's own code says that the answer to an ask is its reply. */
export const replyLabel = "reply";

/** Where the reply of a role comes from. */
interface ReplySource {
  /** The actions whose result is sure to be the reply, if they run. */
  readonly actions: ReadonlySet<string>;
  /** If its one action is a graph: the node whose model writes the output. */
  readonly node?: string;
}

/** Decides what a user may hear of a team's work. */
export class Visibility {
  readonly #members: ReadonlySet<string>;
  /** Undefined if the app has not chosen. */
  readonly #chosen: readonly string[] | undefined;
  readonly #heard = new Map<string, ReplySource>();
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
      if (chosen ? chosen.includes(role.name) : !role.is_human) this.#heard.set(role.name, replySourceOf(role));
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

  /**
   * Whether a model call writes its role's reply. Only "yes" is streamed, since most protocols could not take other text
   * back. With "maybe", a label would make it so. `isReturned` is from the call's start event.
   */
  writesReply(call: string, { action = "", node, label }: Place, isReturned: boolean): "yes" | "maybe" | "no" {
    const source = this.#heard.get(ownerOf(call));
    const steps = ancestorsOf(call);
    // The reply of a role that runs inside this one is not this one's, and that role may be hidden.
    if (!source || !this.#mayStream || steps.slice(0, -1).some(isTurn)) return "no";
    if (label === replyLabel) return "yes";
    // The steps of a node are its own, its graph's and the action's.
    if (node !== undefined) return node === source.node && steps.length === 3 ? "yes" : "maybe";
    if (!isInAction(call) || !source.actions.has(action)) return "no";
    return isReturned ? "yes" : "maybe";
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

function isTurn(path: string): boolean {
  return roleAt(path) !== nameOf(path);
}

/** A turn publishes the result of its last action. */
function replySourceOf(role: Member): ReplySource {
  const { mode, actions, maxSteps } = role;
  const isAlwaysLast = mode === "react" && maxSteps === 1;
  const last = isAlwaysLast ? actions : mode === "by_order" ? actions.slice(-1) : [];
  const isAlone = actions.length === 1 && !overrides(role, "act") && !overrides(role, "think");
  return {
    actions: new Set(last.filter(({ output }) => !output).map(({ name }) => name)),
    node: isAlone ? Object(last[0])[replyNodeKey]?.() : undefined,
  };
}
