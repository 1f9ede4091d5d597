import { z } from "zod";
import type { StepContext } from "../../agent/action-context.js";
import { type ConfigInput, configInputSchema } from "../../config/config.js";
import { didYouMean, listOf } from "../../util/validate.js";
import { counterKeys, type Fields, toSections } from "../keys.js";
import type { NodeDefinition, NodeSettings } from "../node.js";
import {
  BaseNode,
  type CompiledNode,
  checkNodeOptions,
  type NodeAppearance,
  type NodeInput,
  type NodeOptions,
  type NodeSite,
  nodeOptionsSchema,
  resolveSettings,
} from "../node.js";
import { functionSchema } from "../schemas.js";
import { Template } from "./template.js";

/** A test on a node's incoming fields and attributes, for a switch or a loop. */
export type Condition = (message: Fields, attributes: Fields) => boolean | Promise<boolean>;

/** The options that both kinds of switch take. `Route` is the type of a condition. */
export interface SwitchOptions<Route> extends Omit<NodeOptions, "pushKeys"> {
  /** A condition for each node that its edges lead to. Every node whose condition is true gets the message. */
  readonly routes: Readonly<Record<string, Route>>;
  /** The node that gets the message if no condition is true. */
  readonly otherwise?: string;
}
/** The options of `new LogicSwitch()`. */
export type LogicSwitchOptions = SwitchOptions<Condition>;
/** The options of `new AgentSwitch()`. */
export interface AgentSwitchOptions extends SwitchOptions<string> {
  /** Settings for the model that evaluates the conditions. */
  readonly config?: ConfigInput;
}

const common = nodeOptionsSchema.omit({ pushKeys: true }).extend({ otherwise: z.string().optional() });
const logicSchema = common.extend({ routes: z.record(z.string(), functionSchema) });
const agentSchema = common.extend({
  routes: z.record(z.string(), z.string().trim().min(1)),
  config: configInputSchema.optional(),
});
const chosenSchema = z.array(z.string());
const verdictSchema = z.object({ holds: z.boolean() });

/** Evaluates a function, or asks a model about a text. The model's answer is typed, not searched for a word. */
export async function evaluateCondition(
  ctx: StepContext,
  condition: Condition | Template,
  { input, attributes, fallback }: NodeInput,
): Promise<boolean> {
  if (typeof condition === "function") return Boolean(await condition(input, attributes));
  const shown = Object.entries({ ...attributes, ...input }).filter(
    ([name]) => !counterKeys.includes(name) && !condition.names.has(name),
  );
  const question = `Does this condition hold?\n${condition.render({ ...fallback, ...attributes, ...input })}`;
  return (await ctx.ask([...toSections(Object.fromEntries(shown)), question].join("\n\n"), { schema: verdictSchema }))
    .holds;
}

/** Forwards its input along some of its edges. The nodes behind the other edges are skipped. */
class SwitchDefinition implements NodeDefinition {
  readonly name: string;
  readonly settings: NodeSettings;
  readonly forwardsInput = true;
  readonly #options: SwitchOptions<Condition | string> & { readonly config?: ConfigInput };

  constructor(schema: z.ZodObject, options: SwitchOptions<Condition | string>) {
    checkNodeOptions(schema, options);
    this.name = options.name;
    this.settings = resolveSettings({ ...options, pushKeys: "none" }, "all");
    this.#options = options;
  }

  draw(): NodeAppearance {
    return { kind: "switch" };
  }

  compile(site: NodeSite): CompiledNode {
    const { name, config, otherwise } = this.#options;
    const identity = { name, config };
    const routes = Object.entries(this.#options.routes).map(
      ([to, when]) => [to, typeof when === "string" ? new Template(when) : when] as const,
    );
    const named = [...routes.map(([to]) => to), ...(otherwise === undefined ? [] : [otherwise])];
    for (const to of named.filter((each) => !site.receivers.includes(each)))
      site.report(
        "UNKNOWN_NODE",
        `has a route to "${to}", where no edge of it leads.${didYouMean(to, site.receivers)} Its edges lead to ${listOf(site.receivers)}.`,
      );
    for (const to of site.receivers.filter((each) => !named.includes(each)))
      site.report("UNREACHABLE", `has an edge to ${to}, and no route to it. Add one, or make it the "otherwise".`);
    for (const [, when] of routes) if (when instanceof Template) when.check(site);

    const asksModel = routes.some(([, when]) => when instanceof Template);
    return {
      provides: site.inputs,
      maySkip: true,
      check: asksModel ? (context) => context.check(identity) : undefined,
      async execute(context, received) {
        const matched = await context.node(name, received.from, identity, chosenSchema, async (ctx) => {
          const verdicts = await Promise.all(routes.map(([, when]) => evaluateCondition(ctx, when, received)));
          return routes.filter((_, index) => verdicts[index]).map(([to]) => to);
        });
        const chosen = matched.length === 0 && otherwise !== undefined ? [otherwise] : matched;
        return { output: received.input, chosen, discardResult: asksModel ? undefined : () => context.discard(name) };
      },
    };
  }
}

/** A switch whose conditions are functions. */
export class LogicSwitch extends BaseNode {
  constructor(options: LogicSwitchOptions) {
    super(new SwitchDefinition(logicSchema, options));
  }
}

/** A switch whose conditions are texts. A model evaluates each in a separate call. */
export class AgentSwitch extends BaseNode {
  constructor(options: AgentSwitchOptions) {
    super(new SwitchDefinition(agentSchema, options));
  }
}
