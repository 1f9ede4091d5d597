import { z } from "zod";
import type { ActionRef, Runnable } from "../agent/action.js";
import { Action, assertHasWork } from "../agent/action.js";
import type { StepContext } from "../agent/action-context.js";
import type { Message, MessageInput } from "../agent/message.js";
import { actionRefSchema, protocol, protocolOf, toAction } from "../agent/runnable.js";
import type { Role } from "../team/role.js";
import type { Team } from "../team/team.js";
import { isRecord } from "../util/json.js";
import { check, didYouMean, listOf } from "../util/validate.js";
import type { Flow } from "./flow.js";
import { checkedOutput } from "./function-node.js";
import { contentOf, counterKeys, defaultKey, type Fields, type KeyMap, pick } from "./keys.js";
import { type Fitted, Leaf, type Look, type NodeOptions, nodeOptionsSchema, outputSchema, type Site } from "./node.js";
import { ParsedFields } from "./parsed-fields.js";

/** What can be a node although it is not one. */
export type NodeLike = ActionRef | Role | Team | Runnable<unknown, unknown>;

export interface NodeLikeOptions extends Omit<NodeOptions, "name"> {
  /** For a team: the most rounds to play. By default it plays until it is idle. */
  readonly n_round?: number;
}

const optionsSchema = nodeOptionsSchema.extend({ n_round: z.int().positive().optional() });

/** An action, a role, a team, a state machine or a pattern as a node. */
export class RunnableNode extends Leaf {
  readonly #guest: Action | Role | Team | Flow<Fields, Fields>;
  readonly #rounds: number | undefined;

  constructor(guest: NodeLike, options: NodeLikeOptions & { readonly name: string }) {
    super(optionsSchema, options, "none");
    this.#guest = protocolOf(guest)
      ? (guest as Role)
      : toAction(check(actionRefSchema, guest, `The node ${options.name}`));
    this.#rounds = options.n_round;
  }

  /** @internal */
  draw(): Look {
    const guest = this.#guest;
    if (isGraph(guest)) return { kind: "group", inside: guest.diagram() };
    if (isRole(guest)) return { kind: guest.is_human ? "person" : "agent", note: "role" };
    return { kind: "agent", note: isTeam(guest) ? "team" : "action" };
  }

  /** @internal */
  fit(site: Site): Fitted {
    const guest = this.#guest;
    const speaker = { name: this.name };
    const gives = this.givesAt(site);
    const seen = new Set([
      ...site.inputs.keys(),
      ...[...site.attributes].filter((name) => !counterKeys.includes(name)),
    ]);
    if (isGraph(guest)) fitFlow(guest, site, seen, gives);
    else if (seen.size === 0)
      site.report(
        "MISSING_FIELD",
        "is given nothing to work on. Put a field on an edge that leads to it, or add pullKeys.",
      );
    if (isTeam(guest)) {
      // Only warnings, as for a team by itself: its code may route in ways that cannot be seen.
      for (const { code, message } of guest
        .validate()
        .filter((finding) => finding.code !== "UNKNOWN_TOOL" && !finding.node))
        site.report(code, `has a mistake: ${message}`, "warning");
    }
    if (isAction(guest) && guest.run === Action.prototype.run) {
      const typed = Object.keys((guest.output as z.ZodObject | undefined)?.shape ?? {});
      const open = [...site.outputs.keys()].filter((name) => !typed.includes(name));
      if (open.length > 1 && (!guest.output || typed.length > 0))
        site.report(
          "MISSING_FIELD",
          `gives one text, which cannot fill ${listOf(open)}. Give the action an output with those fields.`,
        );
    }
    if (this.#rounds && !isTeam(guest))
      site.report("MISSING_FIELD", "has n_round, which is only for a team. Leave it out.");
    return {
      gives,
      check: async (play) => {
        if (!isAction(guest)) return guest[protocol].check(play.callerFor(speaker));
        assertHasWork(guest);
        return play.check({ ...speaker, config: guest.config }, guest.tools);
      },
      fire: async (play, { input, attributes, from }) => ({
        output: await play.node(this.name, from, speaker, outputSchema, async (ctx) => {
          const given = pick({ ...attributes, ...input }, seen);
          const output = await this.#run(ctx, given, gives);
          return checkedOutput(output, gives, site.outputs, ParsedFields.of(play).addTo(ctx.parsed, given));
        }),
      }),
    };
  }

  async #run(ctx: StepContext, fields: Fields, gives: KeyMap): Promise<Fields> {
    const guest = this.#guest;
    if (isGraph(guest)) {
      const { inputKeys = [], outputKeys } = guest;
      const isRenamed = inputKeys.length === 1 && !inputKeys.every((key) => key in fields);
      const { [defaultKey]: _, ...rest } = fields;
      const output = await ctx.run(
        guest,
        isRenamed ? { ...rest, [inputKeys[0] as string]: fields[defaultKey] } : fields,
      );
      if ("stateSchema" in guest) ctx.parsed.add(guest.stateSchema as z.ZodType | undefined, output);
      return {
        ...(gives.has(defaultKey) && !outputKeys?.includes(defaultKey) && { [defaultKey]: guest.textOf(output) }),
        ...(isRecord(output) && output),
      };
    }
    const idea: MessageInput = { content: contentOf(fields), data: fields };
    let reply: Message | undefined;
    if (isTeam(guest)) reply = (await ctx.run(guest, { idea, n_round: this.#rounds })).history.slice(1).at(-1);
    else reply = await ctx.run(guest as Action, idea);
    const actions = isTeam(guest) ? guest.roles.flatMap((role) => role.actions) : isRole(guest) ? guest.actions : [];
    ctx.parsed.add(actions.find(({ name }) => name === reply?.cause_by)?.output, reply?.data);
    const data = isRecord(reply?.data) ? reply.data : {};
    const [open, ...others] = [...gives.keys()].filter((name) => !(name in data));
    return reply && open !== undefined && others.length === 0 ? { ...data, [open]: reply.content } : data;
  }
}

const isGraph = (node: unknown): node is Flow<Fields, Fields> => protocolOf(node)?.kind === "graph";
const isRole = (node: unknown): node is Role => protocolOf(node)?.kind === "role";
const isTeam = (node: unknown): node is Team => protocolOf(node)?.kind === "team";
const isAction = (node: unknown): node is Action => !protocolOf(node);

function fitFlow(flow: Flow<Fields, Fields>, site: Site, seen: ReadonlySet<string>, gives: KeyMap): void {
  const { inputKeys = [], outputKeys } = flow;
  for (const { code, message, severity } of flow.validate()) site.report(code, `has a mistake: ${message}`, severity);
  for (const key of inputKeys.length === 1 && seen.has(defaultKey) ? [] : inputKeys.filter((name) => !seen.has(name)))
    site.report(
      "MISSING_FIELD",
      `needs the field "${key}", and is given ${listOf(seen)}. Add it to an edge that leads there.`,
    );
  for (const key of outputKeys
    ? [...gives.keys()].filter((name) => name !== defaultKey && !outputKeys.includes(name))
    : [])
    site.report(
      "MISSING_FIELD",
      `has no field "${key}" to send.${didYouMean(key, outputKeys ?? [])} It gives ${listOf(outputKeys ?? [])}.`,
    );
}
