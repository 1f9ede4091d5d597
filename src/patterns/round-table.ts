import { z } from "zod";
import { type ConfigInput, configInputSchema } from "../config/config.js";
import {
  buildDiagram,
  chain,
  createPorts,
  type Diagram,
  entryId,
  exitId,
  type NestedNode,
} from "../diagram/diagram.js";
import type { FlowDefinition } from "../graph/definition.js";
import { flowKey } from "../graph/definition.js";
import type { GraphContext, NodeIdentity } from "../graph/graph-context.js";
import { functionSchema } from "../graph/schemas.js";
import { checkOptions } from "../util/validate.js";
import { definePattern, Pattern, type PatternOptions, patternOptionsSchema } from "./pattern.js";

/** A participant of a `RoundTable`. */
export interface Member {
  readonly name: string;
  /** Its part in the discussion, such as "Architect, who checks how the parts fit". */
  readonly role: string;
  /** Model settings for this member. They override those of the pattern. */
  readonly config?: ConfigInput;
  /** Asks a person instead of a model. By default false. */
  readonly is_human?: boolean;
}

/** What one member said in one round. */
export interface Speech {
  /** The number of the round, from 1. */
  readonly round: number;
  /** The member's name. */
  readonly speaker: string;
  /** What the member said. */
  readonly content: string;
}

/** The options of `new RoundTable()`. */
export interface RoundTableOptions extends PatternOptions {
  /** In the order in which they speak. */
  readonly members: readonly Member[];
  /** The maximum number of rounds. By default 3. */
  readonly rounds?: number;
  /** Evaluated between rounds. If it is true, the remaining rounds are skipped. */
  readonly terminateCondition?: (history: readonly Speech[]) => boolean | Promise<boolean>;
  /** How many of the latest speeches a member is shown. By default all that fit. */
  readonly topK?: number;
}

/** The output of a `RoundTable`. */
export interface Discussion {
  /** The model's summary of the discussion. */
  readonly summary: string;
  /** Every speech, oldest first. */
  readonly history: readonly Speech[];
}

const memberSchema = z.strictObject({
  name: z.string().trim().min(1),
  role: z.string().min(1),
  config: configInputSchema.optional(),
  is_human: z.boolean().optional(),
});
const optionsSchema = patternOptionsSchema.extend({
  members: z
    .array(memberSchema)
    .min(1)
    .refine((members) => new Set(members.map(({ name }) => name)).size === members.length, "two members have one name"),
  rounds: z.int().positive().optional(),
  terminateCondition: functionSchema.optional(),
  topK: z.int().positive().optional(),
});
const inputSchema = z.object({ topic: z.string().trim().min(1) });
const judgeId = "after round";
const textSchema = z.string();
const verdictSchema = z.boolean();

/** Members speak in turn for several rounds, each seeing the earlier speeches. Then the discussion is summarised. */
export class RoundTable extends Pattern<{ readonly topic: string }, Discussion> {
  readonly #options: RoundTableOptions;
  readonly #members: readonly (NodeIdentity & Member)[];
  readonly #moderator: NodeIdentity;

  constructor(options: RoundTableOptions) {
    checkOptions(optionsSchema, options, "new RoundTable()");
    super(options.name ?? new.target.name, options.use);
    this.#options = options;
    this.#members = options.members.map((member) => ({
      ...member,
      baseConfig: options.config,
      temperature: 0.7,
    }));
    this.#moderator = { name: "summary", config: options.config, temperature: 0.3 };
  }

  /** @internal */
  get [flowKey](): FlowDefinition<unknown, Discussion> {
    return definePattern<{ topic: string }, Discussion>(this.name, {
      inputSchema,
      initialOutput: () => ({ summary: "", history: [] }),
      check: (context) => this.#check(context),
      run: (context, input, output) => this.#run(context, input, output),
      diagram: () => this.#diagram(),
      toText: ({ summary }) => summary,
    });
  }

  #diagram(): Diagram {
    const names = this.#members.map(({ name }) => name);
    const judge: NestedNode[] = this.#options.terminateCondition
      ? [{ id: judgeId, label: judgeId, kind: "switch" }]
      : [];
    const round = [...names, ...judge.map(({ id }) => id)];
    return buildDiagram(
      [
        ...createPorts("topic", "summary"),
        ...this.#members.map(
          ({ name, is_human }): NestedNode => ({ id: name, label: name, kind: is_human ? "person" : "agent" }),
        ),
        ...judge,
        { id: "summary", label: "summary", kind: "agent" },
      ],
      [
        ...chain([entryId, ...round, "summary", exitId]),
        { from: round.at(-1) as string, to: names[0] as string, label: "next round", style: "weak" },
        ...judge.map(
          () => ({ from: names.at(-1) as string, to: "summary", label: "last round", style: "weak" }) as const,
        ),
      ],
    );
  }

  #check(context: GraphContext): Promise<unknown> {
    return Promise.all([...this.#members, this.#moderator].map((identity) => context.check(identity)));
  }

  async #run(context: GraphContext, { topic }: { topic: string }, output: Discussion): Promise<void> {
    const { rounds = 3, terminateCondition, topK } = this.#options;
    const history = output.history as Speech[];
    const opening = `The topic: ${topic}\nAt the table: ${this.#members.map(({ name, role }) => `${name} (${role})`).join("; ")}`;
    // An append-only list, so that prompt caches hit and the oldest speeches can be dropped to fit the window.
    const transcript = (speeches: readonly Speech[]) =>
      [opening, ...speeches.map(({ speaker, content }) => `${speaker}:\n${content}`)].map(
        (content) => ({ role: "user", content }) as const,
      );

    let from = context.origin;
    for (let round = 1; round <= rounds; round++) {
      for (const member of this.#members) {
        const system = `You are ${member.name}: ${member.role}. You are in a discussion. Agree, object or add something new, briefly, and speak only for yourself.`;
        const content = await context.node(`${member.name}#${round}`, from, member, textSchema, (ctx) =>
          ctx.ask([...transcript(history.slice(topK ? -topK : 0)), `It is your turn, ${member.name}.`], { system }),
        );
        history.push(Object.freeze({ round, speaker: member.name, content }));
        from = [context.idOf(member.name)];
      }
      if (!terminateCondition || round === rounds) continue;
      const judge = async (): Promise<boolean> => Boolean(await terminateCondition([...history]));
      const isOver = await context.node(`${judgeId}#${round}`, from, this.#moderator, verdictSchema, judge);
      from = [context.idOf(judgeId)];
      if (isOver) break;
    }
    const request = "Sum this discussion up: what was agreed, what is still in dispute, and what is to be done next.";
    Object.assign(output, {
      summary: await context.node("summary", from, this.#moderator, textSchema, (ctx) =>
        ctx.ask([...transcript(history), request]),
      ),
    });
  }
}
