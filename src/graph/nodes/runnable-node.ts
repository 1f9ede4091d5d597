import { z } from "zod";
import type { ActionRef, Runnable } from "../../agent/action.js";
import { Action, assertHasWork } from "../../agent/action.js";
import type { StepContext } from "../../agent/action-context.js";
import type { Message, MessageInput } from "../../agent/message.js";
import { actionRefSchema, protocol, protocolOf, toAction } from "../../agent/runnable.js";
import type { Role } from "../../team/role.js";
import type { Team } from "../../team/team.js";
import { refuseMinifiedName } from "../../util/class-names.js";
import { isRecord } from "../../util/json.js";
import { check, didYouMean, listOf } from "../../util/validate.js";
import { flowKey } from "../definition.js";
import type { Flow } from "../flow.js";
import { counterKeys, defaultKey, type Fields, fieldsSchema, fieldsToText, type KeyMap, pick } from "../keys.js";
import type { NodeDefinition, NodeSettings } from "../node.js";
import {
  BaseNode,
  type CompiledNode,
  checkNodeOptions,
  type NodeAppearance,
  type NodeOptions,
  type NodeSite,
  nodeOptionsSchema,
  providedKeys,
  resolveSettings,
} from "../node.js";
import { ParsedFields } from "../parsed-fields.js";
import { ResultPatcher } from "../result-patcher.js";
import { checkOutput } from "./function-node.js";

/** What `addNode` can wrap in a node. */
export type NodeLike = ActionRef | Role | Team | Runnable<unknown, unknown>;

/** The options of `addNode` for an action, a role, a team, a graph or a pattern. */
export interface NodeLikeOptions extends Omit<NodeOptions, "name"> {
  /** For a team: the maximum number of rounds. By default it runs until it is idle. */
  readonly n_round?: number;
}

const optionsSchema = nodeOptionsSchema.extend({ n_round: z.int().positive().optional() });

/** An action, a role, a team, a StateGraph or a pattern as a node. */
export class RunnableNode extends BaseNode {
  constructor(runnable: NodeLike, options: NodeLikeOptions & { readonly name: string }) {
    checkNodeOptions(optionsSchema, options);
    super(new RunnableDefinition(runnable, options));
  }
}

class RunnableDefinition implements NodeDefinition {
  readonly name: string;
  readonly settings: NodeSettings;
  readonly #runnable: Action | Role | Team | Flow<Fields, Fields>;
  readonly #rounds: number | undefined;

  constructor(runnable: NodeLike, options: NodeLikeOptions & { readonly name: string }) {
    this.name = options.name;
    this.settings = resolveSettings(options, "none");
    this.#runnable = protocolOf(runnable)
      ? (runnable as Role)
      : toAction(check(actionRefSchema, runnable, `The node ${options.name}`));
    this.#rounds = options.n_round;
  }

  draw(): NodeAppearance {
    const runnable = this.#runnable;
    if (isGraph(runnable)) return { kind: "group", inside: runnable[flowKey].diagram() };
    if (isRole(runnable)) return { kind: runnable.is_human ? "person" : "agent", note: "role" };
    return { kind: "agent", note: isTeam(runnable) ? "team" : "action" };
  }

  compile(site: NodeSite): CompiledNode {
    const runnable = this.#runnable;
    const identity = { name: this.name };
    const provides = providedKeys(this.settings, site);
    const visible = new Set([
      ...site.inputs.keys(),
      ...[...site.attributes].filter((name) => !counterKeys.includes(name)),
    ]);
    if (isGraph(runnable)) validateFlow(runnable, site, visible, provides);
    else if (visible.size === 0)
      site.report(
        "MISSING_FIELD",
        "is given nothing to work on. Put a field on an edge that leads to it, or add pullKeys.",
      );
    if (isTeam(runnable)) {
      // Only warnings, as for a standalone team: its code may route messages in ways that validation cannot see.
      for (const { code, message } of runnable
        .validate()
        .filter((finding) => finding.code !== "UNKNOWN_TOOL" && !finding.node))
        site.report(code, `has a mistake: ${message}`, "warning");
    }
    if (isAction(runnable) && runnable.run === Action.prototype.run) {
      const typed = Object.keys((runnable.output as z.ZodObject | undefined)?.shape ?? {});
      const unfilled = [...site.outputs.keys()].filter((name) => !typed.includes(name));
      if (unfilled.length > 1 && (!runnable.output || typed.length > 0))
        site.report(
          "MISSING_FIELD",
          `gives one text, which cannot fill ${listOf(unfilled)}. Give the action an output with those fields.`,
        );
    }
    if (this.#rounds && !isTeam(runnable))
      site.report("MISSING_FIELD", "has n_round, which is only for a team. Leave it out.");
    const results = new ResultPatcher<Fields>(fieldsSchema);
    return {
      provides,
      check: async (context) => {
        if (!isAction(runnable)) return runnable[protocol].check(context.callerFor(identity));
        assertHasWork(runnable);
        if (context.run.store) refuseMinifiedName(runnable, `The action of the node ${this.name}`);
        return context.check({ ...identity, config: runnable.config }, runnable.tools);
      },
      execute: async (context, { input, attributes, from }) => {
        const saved = await context.node(this.name, from, identity, results.schema, async (ctx) => {
          const given = pick({ ...attributes, ...input }, visible);
          const output = await this.#run(ctx, given, provides);
          const parsed = ParsedFields.of(context).addTo(ctx.parsed, given);
          return results.encode(checkOutput(output, provides, site.outputs, parsed), context.run.secrets);
        });
        return { output: results.decode(saved) };
      },
    };
  }

  async #run(ctx: StepContext, fields: Fields, provides: KeyMap): Promise<Fields> {
    const runnable = this.#runnable;
    if (isGraph(runnable)) {
      const { inputKeys = [], outputKeys, outputSchema, toText } = runnable[flowKey];
      const isRenamed = inputKeys.length === 1 && !inputKeys.every((key) => key in fields);
      const { [defaultKey]: _, ...rest } = fields;
      const output = await ctx.run(
        runnable,
        isRenamed ? { ...rest, [inputKeys[0] as string]: fields[defaultKey] } : fields,
      );
      ctx.parsed.add(outputSchema, output);
      return {
        ...(provides.has(defaultKey) && !outputKeys?.includes(defaultKey) && { [defaultKey]: toText(output) }),
        ...(isRecord(output) && output),
      };
    }
    const idea: MessageInput = { content: fieldsToText(fields), data: fields };
    let reply: Message | undefined;
    if (isTeam(runnable)) reply = (await ctx.run(runnable, { idea, n_round: this.#rounds })).history.slice(1).at(-1);
    else reply = await ctx.run(runnable as Action, idea);
    const actions = isTeam(runnable)
      ? runnable.roles.flatMap((role) => role.actions)
      : isRole(runnable)
        ? runnable.actions
        : [];
    ctx.parsed.add(actions.find(({ name }) => name === reply?.cause_by)?.output, reply?.data);
    const data = isRecord(reply?.data) ? reply.data : {};
    const [unfilled, ...others] = [...provides.keys()].filter((name) => !(name in data));
    return reply && unfilled !== undefined && others.length === 0 ? { ...data, [unfilled]: reply.content } : data;
  }
}

const isGraph = (node: unknown): node is Flow<Fields, Fields> => protocolOf(node)?.kind === "graph";
const isRole = (node: unknown): node is Role => protocolOf(node)?.kind === "role";
const isTeam = (node: unknown): node is Team => protocolOf(node)?.kind === "team";
const isAction = (node: unknown): node is Action => !protocolOf(node);

function validateFlow(
  flow: Flow<Fields, Fields>,
  site: NodeSite,
  visible: ReadonlySet<string>,
  provides: KeyMap,
): void {
  const { inputKeys = [], outputKeys } = flow[flowKey];
  for (const { code, message, severity } of flow.validate()) site.report(code, `has a mistake: ${message}`, severity);
  for (const key of inputKeys.length === 1 && visible.has(defaultKey)
    ? []
    : inputKeys.filter((name) => !visible.has(name)))
    site.report(
      "MISSING_FIELD",
      `needs the field "${key}", and is given ${listOf(visible)}. Add it to an edge that leads there.`,
    );
  for (const key of outputKeys
    ? [...provides.keys()].filter((name) => name !== defaultKey && !outputKeys.includes(name))
    : [])
    site.report(
      "MISSING_FIELD",
      `has no field "${key}" to send.${didYouMean(key, outputKeys ?? [])} It gives ${listOf(outputKeys ?? [])}.`,
    );
}
