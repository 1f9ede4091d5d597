import { Action } from "../../agent/action.js";
import {
  actionName,
  addressesOf,
  everyone,
  type Message,
  type Named,
  nobody,
  oneself,
  userRequirement,
} from "../../agent/message.js";
import { graphChecksOf } from "../../agent/runnable.js";
import { handoffCause } from "../../agent/tool-calls/handoff-offer.js";
import { type Diagram, type DiagramEdge, type DiagramNode, entryId } from "../../diagram/diagram.js";
import { renderMermaid } from "../../diagram/mermaid.js";
import type { ToolService } from "../../tools/run-tools.js";
import { TroupeError } from "../../util/errors.js";
import type { Finding } from "../../util/finding.js";
import { didYouMean, listOf } from "../../util/validate.js";
import { firstRoles, handoffFindings, targetsOf } from "../handoffs/targets.js";
import { isPlainRole, type Member, overrides } from "../member.js";
import type { RoleState } from "../role-state.js";
import type { TeamState } from "../team-state.js";

type Addresses = Named | readonly Named[] | undefined;

const maxDeadWatches = 10;

/** One way in which a role can be woken. No `from` means by the idea. */
interface Route {
  readonly from?: RoleState;
  readonly cause: string;
  readonly to: RoleState;
}

/** What can be told of a team's routing without running it. */
export class Routing {
  readonly #members: RoleState[];
  readonly #roles: Member[];
  /** Those that an idea wakes before any handoff. */
  readonly #first: ReadonlySet<Member>;
  readonly #history: readonly Message[];
  readonly #ideaTo: Addresses;
  readonly #published: Set<string>;
  readonly #addresses: Set<string>;

  constructor(team: TeamState, ideaTo?: Addresses) {
    const members = [...team.members.values()];
    this.#history = team.history;
    this.#members = members;
    this.#roles = team.roles;
    this.#first = firstRoles(this.#roles);
    this.#ideaTo = ideaTo;
    this.#published = new Set([userRequirement, ...members.flatMap(publishedBy).map(({ name }) => name)]);
    this.#addresses = new Set([everyone, nobody, oneself, ...members.flatMap((member) => [...member.addresses])]);
  }

  #routesFrom(from: RoleState | undefined): Route[] {
    const sent = from ? publishedBy(from) : [{ name: userRequirement, send_to: this.#ideaTo }];
    const targets = from ? targetsOf(from.role, this.#roles) : [];
    const handoffs = targets.map(({ name }) => ({ name: handoffCause, send_to: name }));
    return [...sent, ...handoffs].flatMap(({ name, send_to }) => {
      const message = { cause_by: name, send_to: addressesOf(send_to ?? everyone) };
      const woken = this.#members.filter(
        (member) =>
          member !== from && ["addressed", "watched"].includes(member.route(message, this.#first.has(member.role))),
      );
      return woken.map((to) => ({ from, cause: name, to }));
    });
  }

  findings(): Finding[] {
    if (this.#members.length === 0)
      return [{ severity: "error", code: "NO_ROLES", message: "The team has no roles. Hire some." }];
    return [
      ...this.#repeatedNames(),
      ...this.#members.flatMap((member) => this.#checkRole(member)),
      ...handoffFindings(this.#roles),
      ...this.#neverWoken(),
    ];
  }

  /** With more than `maxEdges` edges, it has none: roles that all hear each other have one for each pair. */
  diagram(maxEdges = Infinity): Diagram {
    const roles = this.#members.map(
      ({ role: { name, profile, is_human } }): DiagramNode => ({
        id: name,
        label: name,
        ...(profile && profile !== name && { note: profile }),
        kind: is_human ? "person" : "agent",
      }),
    );
    const nodes: DiagramNode[] = [{ id: entryId, label: "idea", kind: "port" }, ...roles];
    const edges = new Map<string, DiagramEdge>();
    for (const member of [undefined, ...this.#members]) {
      for (const { cause, to } of this.#routesFrom(member)) {
        const edge = { from: member?.role.name ?? entryId, to: to.role.name, label: cause };
        if (edges.set(JSON.stringify(edge), edge).size > maxEdges) return { nodes, edges: [] };
      }
    }
    return { nodes, edges: [...edges.values()] };
  }

  toMermaid(): string {
    return renderMermaid(this.diagram());
  }

  /** After a run: the watches that explain why a role has never had a turn. */
  deadWatches(): Finding[] {
    const idle = this.#members.filter(
      ({ turns, role }) => turns === 0 && role.watch.some((name) => !this.#published.has(actionName(name))),
    );
    const seen = new Set(idle.length > 0 ? this.#history.map(({ cause_by }) => cause_by) : []);
    return idle.slice(0, maxDeadWatches).flatMap(({ role }) => this.#unpublishedWatches(role, seen));
  }

  #repeatedNames(): Finding[] {
    const first = new Map<string, Action>();
    return this.#members.flatMap(({ role }) =>
      role.actions.flatMap((action): Finding[] => {
        const other = first.get(action.name) ?? action;
        first.set(action.name, other);
        if (other.constructor === action.constructor && other.instruction === action.instruction) return [];
        const message = `The action name "${action.name}" is repeated: ${role.name} uses it for a different action, and a watch cannot tell them apart. Rename one.`;
        return [{ severity: "error", code: "REPEATED_NAME", role: role.name, message }];
      }),
    );
  }

  #checkRole({ role }: RoleState): Finding[] {
    const error = (code: Finding["code"], message: string): Finding => ({
      severity: "error",
      code,
      role: role.name,
      message,
    });
    const valid = this.#addresses;
    const unknownAddresses = role.actions.flatMap(({ name, send_to }) =>
      addressesOf(send_to)
        .filter((address) => !valid.has(address))
        .map((address) =>
          error(
            "UNKNOWN_ADDRESS",
            `${role.name} (${name}) sends to "${address}", which nobody has.${didYouMean(address, valid)}`,
          ),
        ),
    );
    const hasNoWork = role.actions.length === 0 && isPlainRole(role);
    return [
      ...(hasNoWork ? [error("NO_ACTIONS", `${role.name} has no actions. Give it one.`)] : []),
      ...this.#unpublishedWatches(role),
      ...unknownAddresses,
    ];
  }

  /** `seen` are causes that code is known to have published. Without them, any code might. */
  #unpublishedWatches(role: Member, seen?: ReadonlySet<string>): Finding[] {
    const published = this.#published;
    const causes = role.watch.map(actionName).filter((name) => !published.has(name) && !seen?.has(name));
    const mayBePublished = !seen && causes.length > 0 && this.#members.some(hasOwnCode);
    return causes.map((cause) => {
      const owner = this.#members.find((member) => member.role.actions.some(({ name }) => name === cause))?.role;
      const why = owner
        ? `${owner.name} ${owner.mode === "by_order" ? "runs its actions by order" : "plans which of its actions to run"}, and only the last one's message goes out. Watch that, or use ctx.publish().`
        : `No role has that action.${didYouMean(cause, published) || ` Published are: ${listOf(published)}.`}`;
      return {
        severity: mayBePublished ? "warning" : "error",
        code: "NEVER_PUBLISHED",
        role: role.name,
        message: `${role.name} watches ${cause}, which is never published${mayBePublished ? ", unless an action does so in code" : ""}. ${why}`,
      };
    });
  }

  #neverWoken(): Finding[] {
    const woken = new Set<RoleState | undefined>([undefined]);
    for (const from of woken) {
      if (woken.size > this.#members.length) break;
      for (const route of this.#routesFrom(from)) woken.add(route.to);
    }
    const mayBeWoken = [...woken].some((member) => member && hasOwnCode(member));
    return this.#members
      .filter((member) => !woken.has(member))
      .map(({ role }) => ({
        severity: mayBeWoken ? "warning" : "error",
        code: "NEVER_WOKEN",
        role: role.name,
        message:
          `Nothing can wake ${role.name}${mayBeWoken ? ", unless an action addresses it in code" : ""}. It watches ${listOf(role.watch.map(actionName))}, ` +
          "and no such message reaches it from the idea. Have it watch an action that runs, or send to it by name.",
      }));
  }
}

/** What is wrong inside a role's actions: the names of their tools, and the graphs that they run. */
export function checkActions({ name: role, actions }: Member, toolService: ToolService): Finding[] {
  return actions.flatMap((action): Finding[] => {
    const { name, tools = [] } = action;
    const graph = graphChecksOf(action);
    if (graph)
      return graph
        .validate()
        .map((finding) => ({ ...finding, role, message: `${role} (${name}): ${finding.message}` }));
    try {
      toolService.check(tools);
      return [];
    } catch (error) {
      if (!(error instanceof TroupeError) || error.code !== "UNKNOWN_TOOL") throw error;
      return [{ severity: "error", code: "UNKNOWN_TOOL", role, message: `${role} (${name}): ${error.message}` }];
    }
  });
}

function publishedBy({ role }: RoleState): readonly Action[] {
  return role.mode === "react" ? role.actions : role.actions.slice(-1);
}

/** Code can address and publish as it likes, so what it does cannot be told before it runs. */
function hasOwnCode({ role }: RoleState): boolean {
  const methods = ["think", "act", "conclude"] as const;
  return (
    methods.some((name) => overrides(role, name)) || role.actions.some((action) => action.run !== Action.prototype.run)
  );
}
