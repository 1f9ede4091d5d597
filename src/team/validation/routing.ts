import type { Action } from "../../agent/action.js";
import { addressesOf, everyone, type Named, nobody, oneself, userRequirement } from "../../agent/message.js";
import { type Diagram, type DiagramEdge, type DiagramNode, entryId } from "../../diagram/diagram.js";
import { mermaidOf } from "../../diagram/mermaid.js";
import type { Toolbox } from "../../tools/toolbox.js";
import { TroupeError } from "../../util/errors.js";
import type { Finding } from "../../util/finding.js";
import { didYouMean, listOf } from "../../util/validate.js";
import { Role } from "../role.js";
import type { RoleState } from "../role-state.js";

type Addresses = Named | readonly Named[] | undefined;

const mostDeadWatches = 10;

/** One way in which a role can be woken. No `from` means by the idea. */
interface Wire {
  readonly from?: RoleState;
  readonly cause: string;
  readonly to: RoleState;
}

/** What can be told of a team's routing without running it. */
export class Routing {
  readonly #seats: RoleState[];
  readonly #ideaTo: Addresses;
  readonly #published: Set<string>;
  readonly #addresses: Set<string>;

  constructor(seats: RoleState[], ideaTo?: Addresses) {
    this.#seats = seats;
    this.#ideaTo = ideaTo;
    this.#published = new Set([userRequirement, ...seats.flatMap(publishedBy).map(({ name }) => name)]);
    this.#addresses = new Set([everyone, nobody, oneself, ...seats.flatMap((seat) => [...seat.addresses])]);
  }

  #wiresFrom(from: RoleState | undefined): Wire[] {
    const sent = from ? publishedBy(from) : [{ name: userRequirement, send_to: this.#ideaTo }];
    return sent.flatMap(({ name, send_to }) => {
      const message = { cause_by: name, send_to: addressesOf(send_to ?? everyone) };
      const woken = this.#seats.filter(
        (seat) => seat !== from && ["addressed", "watched"].includes(seat.route(message)),
      );
      return woken.map((to) => ({ from, cause: name, to }));
    });
  }

  findings(): Finding[] {
    if (this.#seats.length === 0)
      return [{ severity: "error", code: "NO_ROLES", message: "The team has no roles. Hire some." }];
    return [...this.#repeatedNames(), ...this.#seats.flatMap((seat) => this.#faultsOf(seat)), ...this.#neverWoken()];
  }

  /** @internal With more than `mostEdges` edges, it has none: roles that all hear each other have one for each pair. */
  diagram(mostEdges = Infinity): Diagram {
    const roles = this.#seats.map(
      ({ role: { name, profile, is_human } }): DiagramNode => ({
        id: name,
        label: name,
        ...(profile && profile !== name && { note: profile }),
        kind: is_human ? "person" : "agent",
      }),
    );
    const nodes: DiagramNode[] = [{ id: entryId, label: "idea", kind: "port" }, ...roles];
    const edges = new Map<string, DiagramEdge>();
    for (const seat of [undefined, ...this.#seats]) {
      for (const { cause, to } of this.#wiresFrom(seat)) {
        const edge = { from: seat?.role.name ?? entryId, to: to.role.name, label: cause };
        if (edges.set(JSON.stringify(edge), edge).size > mostEdges) return { nodes, edges: [] };
      }
    }
    return { nodes, edges: [...edges.values()] };
  }

  toMermaid(): string {
    return mermaidOf(this.diagram());
  }

  /** The watches that explain why a role has never had a turn. */
  deadWatches(): Finding[] {
    return this.#seats
      .filter(({ turns, role }) => turns === 0 && role.watch.some((name) => !this.#published.has(name)))
      .slice(0, mostDeadWatches)
      .flatMap((seat) => this.#faultsOf(seat))
      .filter(({ severity, code }) => severity === "error" && code === "NEVER_PUBLISHED");
  }

  #repeatedNames(): Finding[] {
    const first = new Map<string, Action>();
    return this.#seats.flatMap(({ role }) =>
      role.actions.flatMap((action): Finding[] => {
        const other = first.get(action.name) ?? action;
        first.set(action.name, other);
        if (other.constructor === action.constructor && other.instruction === action.instruction) return [];
        const message = `The action name "${action.name}" is repeated: ${role.name} uses it for a different action, and a watch cannot tell them apart. Rename one.`;
        return [{ severity: "error", code: "REPEATED_NAME", role: role.name, message }];
      }),
    );
  }

  #faultsOf({ role }: RoleState): Finding[] {
    const findings: Finding[] = [];
    const add = (severity: Finding["severity"], code: Finding["code"], message: string): number =>
      findings.push({ severity, code, role: role.name, message });
    if (role.actions.length === 0 && role.isPlain)
      add("error", "NO_ACTIONS", `${role.name} has no actions. Give it one.`);

    const published = this.#published;
    for (const cause of role.watch.filter((name) => !published.has(name))) {
      const owner = this.#seats.find((seat) => seat.role.actions.some(({ name }) => name === cause))?.role;
      const why = owner
        ? `${owner.name} ${owner.mode === "by_order" ? "runs its actions by order" : "plans which of its actions to run"}, and only the last one's message goes out. Watch that, or use ctx.publish().`
        : `No role has that action.${didYouMean(cause, published) || ` Published are: ${listOf(published)}.`}`;
      const inCode = this.#seats.some((seat) => {
        const code = codeOf(seat);
        return seat.role === owner
          ? /\bpublish\b/.test(code)
          : /\bcause_by\b|\bthink\(/.test(code) && code.includes(cause);
      });
      if (!inCode)
        add(
          this.#mayRoute(/\bcause_by\b/) ? "warning" : "error",
          "NEVER_PUBLISHED",
          `${role.name} watches ${cause}, which is never published. ${why}`,
        );
    }

    const valid = this.#addresses;
    for (const { name, send_to } of role.actions) {
      for (const address of addressesOf(send_to).filter((given) => !valid.has(given))) {
        add(
          "error",
          "UNKNOWN_ADDRESS",
          `${role.name} (${name}) sends to "${address}", which nobody has.${didYouMean(address, valid)}`,
        );
      }
    }
    return findings;
  }

  #neverWoken(): Finding[] {
    const woken = new Set<RoleState | undefined>([undefined]);
    for (const from of woken) {
      if (woken.size > this.#seats.length) break;
      for (const wire of this.#wiresFrom(from)) woken.add(wire.to);
      const code = from && /\b(send_to|cause_by|publish|think)\b/.test(codeOf(from)) ? codeOf(from) : "";
      const named = (seat: RoleState): boolean =>
        [...seat.addresses, ...seat.role.watch].some((name) => name !== "Role" && code.includes(name));
      for (const seat of code === "" ? [] : this.#seats.filter(named)) woken.add(seat);
    }
    const mayRoute = this.#mayRoute(/\b(send_to|cause_by|publish)\b/, woken);
    return this.#seats
      .filter((seat) => !woken.has(seat))
      .map(({ role }) => ({
        severity: mayRoute ? "warning" : "error",
        code: "NEVER_WOKEN",
        role: role.name,
        message:
          `Nothing can wake ${role.name}${mayRoute ? ", unless an action addresses it in code" : ""}. It watches ${listOf(role.watch)}, ` +
          "and no such message reaches it from the idea. Have it watch an action that runs, or send to it by name.",
      }));
  }

  #mayRoute(words: RegExp, among: Iterable<RoleState | undefined> = this.#seats): boolean {
    return [...among].some((seat) => seat && words.test(codeOf(seat)));
  }
}

/** What is wrong inside a role's actions: the names of their tools, and the graphs that they run. */
export function faultsWithin({ name: role, actions }: Role, toolbox: Toolbox): Finding[] {
  return actions.flatMap(({ name, tools = [], findings }): Finding[] => {
    if (findings)
      return findings().map((finding) => ({ ...finding, role, message: `${role} (${name}): ${finding.message}` }));
    try {
      toolbox.check(tools);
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

/** Code can address and publish as it likes. Its text is the only sign of that, and is only ever grounds for lenience. */
function codeOf({ role }: RoleState): string {
  const overrides = (["think", "act"] as const)
    .filter((name) => role[name] !== Role.prototype[name])
    .map((name) => role[name]);
  return [...overrides, ...role.actions.map((action) => action.run)].join("\n");
}
