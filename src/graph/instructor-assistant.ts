import { z } from "zod";
import { TroupeError } from "../util/errors.js";
import { checkOptions } from "../util/validate.js";
import { Agent, type AgentOptions, agentOptionsSchema } from "./agent.js";
import { HistoryMemory } from "./history-memory.js";
import { defaultKey, type KeyMap, type Keys, keyMapOf, keysSchema, mergeKeys } from "./keys.js";
import { Loop, type LoopOptions, loopOptionsSchema } from "./loop.js";
import type { Site } from "./node.js";
import { entry, exit, type Shape } from "./shape.js";
import { LogicSwitch } from "./switches.js";
import { type Text, textSchema } from "./template.js";

export interface SideOptions extends Omit<AgentOptions, "name" | "join" | "reducers"> {
  /** The fields that it says to the other side. By default those of the phase's outgoing edges. */
  readonly outKeys?: Keys;
}

export interface InstructorAssistantGraphOptions
  extends Omit<LoopOptions, "nodes" | "edges" | "exitReducers" | "maxIterations"> {
  readonly instructor: SideOptions;
  readonly assistant: SideOptions;
  /** What the phase is about. Both sides get it, after their own instructions. */
  readonly phaseInstructions?: Text;
  /** How often anyone speaks, both sides together. By default 2. */
  readonly maxTurns?: number;
  /** By default true. */
  readonly instructorFirst?: boolean;
}

const sideSchema = agentOptionsSchema
  .omit({ name: true, join: true, reducers: true })
  .extend({ outKeys: keysSchema.optional() });
const optionsSchema = loopOptionsSchema
  .omit({ nodes: true, edges: true, exitReducers: true, maxIterations: true })
  .extend({
    instructor: z.looseObject({}),
    assistant: z.looseObject({}),
    phaseInstructions: textSchema.optional(),
    maxTurns: z.int().positive().optional(),
    instructorFirst: z.boolean().optional(),
  });
const sides = ["instructor", "assistant"] as const;

/** Two agents who speak in turn. Each has a history of its own, and hears the other through fields and attributes. */
export class InstructorAssistantGraph extends Loop {
  readonly #options: InstructorAssistantGraphOptions;

  constructor(options: InstructorAssistantGraphOptions) {
    const what = `The phase ${options?.name ?? new.target.name}`;
    checkOptions(optionsSchema, options, what, { extensible: new.target !== InstructorAssistantGraph });
    for (const side of sides) checkOptions(sideSchema, options[side], `${what}: its ${side}`);
    super({ ...options, maxIterations: options.maxTurns ?? 2 });
    this.#options = options;
  }

  /** @internal */
  override get inputKeys(): string[] {
    return [defaultKey];
  }

  /** @internal */
  protected override shapeAt(site: Pick<Site, "inputs" | "outputs">): Shape {
    if (super.shapeAt(site).nodes.size > 0)
      throw new TroupeError(
        "INVALID_GRAPH",
        `${this.name} has its two agents, and takes no further nodes. Subclass Loop for a phase of your own.`,
      );
    const { phaseInstructions = [], instructorFirst = true, maxTurns = 2, pushKeys } = this.#options;
    const isFirsts = (iteration: unknown): boolean => Number(iteration) % 2 === 1;
    const nameOf = (side: string): string => `${this.name}_${side}`;
    const [first, second] = instructorFirst ? sides : sides.toReversed();

    const cast = [first, second].map((side) => {
      const { outKeys, instructions = [], ...options } = this.#options[side as (typeof sides)[number]];
      const agent = new Agent({
        pullKeys: "all",
        pushKeys: pushKeys === "all" ? "none" : pushKeys,
        memory: new HistoryMemory({ topK: 100 }),
        roleName: side,
        ...options,
        name: nameOf(side as string),
        instructions: [instructions, phaseInstructions].flat(),
      });
      // With nothing else to say, the two could not hear each other.
      const isMute = site.outputs.size === 0 && (agent.settings.push as KeyMap).size === 0;
      return { agent, says: outKeys ? keyMapOf(outKeys) : isMute ? keyMapOf([defaultKey]) : site.outputs };
    });
    const speaking = cast.slice(0, maxTurns);
    const heard = speaking.map(({ agent }) =>
      mergeKeys([site.inputs, ...speaking.filter((other) => other.agent !== agent).map(({ says }) => says)]),
    );
    const routes = speaking.map(({ agent }, index) => [
      agent.name,
      (_: unknown, { current_iteration }: Record<string, unknown>) => isFirsts(current_iteration) === (index === 0),
    ]);
    const turn = new LogicSwitch({ name: "turn", routes: Object.fromEntries(routes) });
    return {
      nodes: new Map([turn, ...speaking.map(({ agent }) => agent)].map((node) => [node.name, node])),
      edges: [
        { from: entry, to: turn.name, keys: mergeKeys(heard) },
        ...speaking.flatMap(({ agent, says }, index) => [
          { from: turn.name, to: agent.name, keys: heard[index] as KeyMap },
          { from: agent.name, to: exit, keys: says },
        ]),
      ],
    };
  }
}
