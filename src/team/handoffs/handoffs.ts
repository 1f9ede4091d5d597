import type { Message } from "../../agent/message.js";
import { HandoffOffer, handoffCause, handoffTool } from "../../agent/tool-calls/handoff-offer.js";
import { settingsOf } from "../../config/role-settings.js";
import type { Step } from "../../run/step.js";
import type { Tool } from "../../tools/tool.js";
import type { Member } from "../member.js";
import type { RoleState } from "../role-state.js";
import { checkHandoffs, firstRoles, reachableFrom, targetsOf } from "./targets.js";

/** For one message of the user. */
const maxHandoffs = 5;

/** What handoffs need of a `TeamState`. */
interface Team {
  readonly roles: readonly Member[];
  readonly members: ReadonlyMap<string, RoleState>;
  readonly history: readonly Message[];
}

/** Who has a team's conversation. A handoff is a message, so it is saved, rolled back and forked with its action. */
export class Handoffs {
  /** The role that the conversation was last handed to. */
  handedTo: string | undefined;
  /** Set for a role that runs by itself. It has nobody to hand off to. */
  isOff = false;
  /** Whether any role of the team can hand off. */
  isUsed = false;
  readonly #team: Team;
  #tools: Map<Member, Tool> | undefined;
  /** For each address, the roles that handoffs lead to from there. Filled on first use. */
  #reachable: Map<string, ReadonlySet<Member>> | undefined;

  constructor(team: Team) {
    this.#team = team;
  }

  check(): void {
    if (this.isUsed) checkHandoffs(this.#team.roles);
  }

  /** Decides whom the next idea wakes. Call it when the team's roles have changed. */
  update(added?: Member): void {
    if (added && settingsOf(added).handoffs.length > 0 && !this.isOff) this.isUsed = true;
    if (!this.isUsed) return;
    const { members, roles } = this.#team;
    const holder = members.get(this.handedTo ?? "")?.role;
    const woken = holder ? new Set([holder]) : firstRoles(roles);
    this.#reachable = undefined;
    for (const member of members.values()) {
      member.wakesOnIdea = woken.has(member.role);
      member.overhears ??= ({ cause_by, send_to }) =>
        cause_by !== handoffCause && send_to.some((address) => this.#reachableFrom(address).has(member.role));
    }
  }

  /** Call it for each message that is published, before it is delivered. */
  apply(message: Message): void {
    const target = this.#targetOf(message);
    if (!target) return;
    this.handedTo = target.role.name;
    this.update();
  }

  /** A turn's news, with the user's message in place of the handoff that it led to. */
  newsFor(news: readonly Message[]): readonly Message[] {
    if (!this.isUsed) return news;
    const all = news.flatMap((message) => (this.#targetOf(message) ? this.#exchangeUpTo(message).asked : message));
    return Object.freeze([...new Set(all)]);
  }

  /** A role hands off to the same role only once for each message of the user, so that someone has to answer. */
  offerTo({ role, turn }: RoleState, step: Step): HandoffOffer | undefined {
    const targets = this.isUsed ? targetsOf(role, this.#team.roles) : undefined;
    if (!targets?.length) return undefined;
    const latest = turn?.news.findLast((message) => this.#targetOf(message));
    const earlier = latest ? this.#exchangeUpTo(latest).handoffs : [];
    const isNew = ({ name }: Member): boolean =>
      !earlier.some(({ sent_from, send_to }) => sent_from === role.name && send_to[0] === name);
    const offered = earlier.length < maxHandoffs ? targets.filter(isNew) : [];
    if (offered.length > 0)
      return new HandoffOffer(step, role, new Map(offered.map((target) => [this.#toolFor(target), target.name])));
    const route = [earlier[0]?.sent_from, ...earlier.slice(0, maxHandoffs).map(({ send_to }) => send_to[0])];
    const what = `${role.name}'s model was offered no further handoffs, after ${route.join(" > ")}.`;
    const remedy = "Give each role a goal that says which requests are its own.";
    return new HandoffOffer(step, role, new Map(), `${what} ${remedy}`);
  }

  /** The role that a message hands the conversation to, if it does. */
  #targetOf({ cause_by, sent_from, send_to }: Message): RoleState | undefined {
    if (!this.isUsed || cause_by !== handoffCause || send_to.length !== 1) return undefined;
    const { members, roles } = this.#team;
    const [sender, target] = [members.get(sent_from), members.get(send_to[0] as string)];
    return sender && target && targetsOf(sender.role, roles).includes(target.role) ? target : undefined;
  }

  /** The user's latest messages before a handoff, and the handoffs from there to that one. */
  #exchangeUpTo(handoff: Message): { asked: Message[]; handoffs: Message[] } {
    const { history } = this.#team;
    const end = history.lastIndexOf(handoff) + 1;
    let start = end;
    while (start > 0 && history[start - 1]?.sent_from !== "") start--;
    let first = start;
    while (history[first - 1]?.sent_from === "") first--;
    const handoffs = history.slice(start, end).filter((message) => this.#targetOf(message));
    return { asked: first < start ? history.slice(first, start) : [handoff], handoffs };
  }

  #reachableFrom(address: string): ReadonlySet<Member> {
    this.#reachable ??= new Map();
    const known = this.#reachable.get(address);
    if (known) return known;
    const { members, roles } = this.#team;
    const addressed = [...members.values()].filter(({ addresses }) => addresses.has(address));
    const found = new Set(addressed.flatMap(({ role }) => reachableFrom(role, roles)));
    this.#reachable.set(address, found);
    return found;
  }

  #toolFor(target: Member): Tool {
    this.#tools ??= new Map();
    const tool = this.#tools.get(target) ?? handoffTool(target);
    this.#tools.set(target, tool);
    return tool;
  }
}
