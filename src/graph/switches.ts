import { z } from "zod";
import type { StepContext } from "../agent/action-context.js";
import { type ConfigInput, configInputSchema } from "../config/config.js";
import { didYouMean, listOf } from "../util/validate.js";
import { functionSchema } from "./flow.js";
import { counterKeys, type Fields, sectionsOf } from "./keys.js";
import { type Arrival, type Fitted, Leaf, type Look, type NodeOptions, nodeOptionsSchema, type Site } from "./node.js";
import { Template } from "./template.js";

export type Condition = (message: Fields, attributes: Fields) => boolean | Promise<boolean>;

interface SwitchOptions<Route> extends Omit<NodeOptions, "pushKeys"> {
  /** A condition for each node that its edges lead to. Every one that holds gets the message. */
  readonly routes: Readonly<Record<string, Route>>;
  /** The node that gets it if no condition holds. */
  readonly otherwise?: string;
}
export type LogicSwitchOptions = SwitchOptions<Condition>;
export interface AgentSwitchOptions extends SwitchOptions<string> {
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

/** Judges a condition that is code, or one in words. A model's verdict is a typed answer, never a word found in prose. */
export async function holds(
  ctx: StepContext,
  condition: Condition | Template,
  { input, attributes, fallback }: Arrival,
): Promise<boolean> {
  if (typeof condition === "function") return Boolean(await condition(input, attributes));
  const shown = Object.entries({ ...attributes, ...input }).filter(
    ([name]) => !counterKeys.includes(name) && !condition.names.has(name),
  );
  const question = `Does this condition hold?\n${condition.render({ ...fallback, ...attributes, ...input })}`;
  return (await ctx.ask([...sectionsOf(Object.fromEntries(shown)), question].join("\n\n"), { schema: verdictSchema }))
    .holds;
}

/** Passes its input on, unchanged, along some of its edges. What lies behind the others is skipped. */
abstract class Switch extends Leaf {
  /** @internal */
  readonly passesOn = true;
  readonly #options: SwitchOptions<Condition | string> & { readonly config?: ConfigInput };

  /** @internal */
  constructor(schema: z.ZodObject, options: SwitchOptions<Condition | string>) {
    super(schema, options, "all");
    this.#options = options;
    Object.assign(this.settings, { push: new Map() });
  }

  /** @internal */
  draw(): Look {
    return { kind: "switch" };
  }

  /** @internal */
  fit(site: Site): Fitted {
    const { name, config, otherwise } = this.#options;
    const speaker = { name, config };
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
      gives: site.inputs,
      maySkip: true,
      check: asksModel ? (play) => play.check(speaker) : undefined,
      async fire(play, arrival) {
        const held = await play.node(name, arrival.from, speaker, chosenSchema, async (ctx) => {
          const verdicts = await Promise.all(routes.map(([, when]) => holds(ctx, when, arrival)));
          return routes.filter((_, index) => verdicts[index]).map(([to]) => to);
        });
        const chosen = held.length === 0 && otherwise !== undefined ? [otherwise] : held;
        return { output: arrival.input, chosen, reconsider: asksModel ? undefined : () => play.forget(name) };
      },
    };
  }
}

/** A switch whose conditions are functions. */
export class LogicSwitch extends Switch {
  constructor(options: LogicSwitchOptions) {
    super(logicSchema, options);
  }
}

/** A switch whose conditions are in words. A model judges each, in a call of its own. */
export class AgentSwitch extends Switch {
  constructor(options: AgentSwitchOptions) {
    super(agentSchema, options);
  }
}
