import { z } from "zod";
import { TroupeError } from "../util/errors.js";
import { checkOptions } from "../util/validate.js";
import { createDefinition } from "./graph.js";
import { type GraphDefinition, unconnected } from "./graph-definition.js";
import { defaultKey, type KeyMap, type Keys, keysSchema, mergeKeys, toKeyMap } from "./keys.js";
import { Loop, LoopDefinition, type LoopOptions, loopOptionsSchema } from "./loop.js";
import { nodeKey } from "./node.js";
import { Agent, type AgentOptions, agentOptionsSchema } from "./nodes/agent.js";
import { HistoryMemory } from "./nodes/history-memory.js";
import { LogicSwitch } from "./nodes/switches.js";
import { type TemplateText, textSchema } from "./nodes/template.js";
import { entry, exit, type Topology } from "./topology.js";

/** The options of one agent of an `InstructorAssistantGraph`. */
export interface SideOptions extends Omit<AgentOptions, "name" | "join" | "reducers"> {
  /** The fields that it sends to the other side. By default those of the phase's outgoing edges. */
  readonly outKeys?: Keys;
}

/** The options of `new InstructorAssistantGraph()`. */
export interface InstructorAssistantGraphOptions
  extends Omit<LoopOptions, "nodes" | "edges" | "exitReducers" | "maxIterations"> {
  /** The agent that gives instructions. */
  readonly instructor: SideOptions;
  /** The agent that responds to the instructions. */
  readonly assistant: SideOptions;
  /** What the phase is about. Both sides get it, after their own instructions. */
  readonly phaseInstructions?: TemplateText;
  /** The number of turns of both sides together. By default 2. */
  readonly maxTurns?: number;
  /** Whether the instructor takes the first turn. By default true. */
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

/** Two agents that take turns. Each has its own history, and gets the other's output as fields and attributes. */
export class InstructorAssistantGraph extends Loop {
  constructor(options: InstructorAssistantGraphOptions) {
    const what = `The phase ${options?.name ?? new.target.name}`;
    checkOptions(optionsSchema, options, what, { extensible: new.target !== InstructorAssistantGraph });
    for (const side of sides) checkOptions(sideSchema, options[side], `${what}: its ${side}`);
    super({ ...options, maxIterations: options.maxTurns ?? 2 });
  }

  /** @internal */
  override [createDefinition](options: InstructorAssistantGraphOptions): GraphDefinition {
    return new InstructorAssistantDefinition(this, options);
  }
}

class InstructorAssistantDefinition extends LoopDefinition {
  readonly #options: InstructorAssistantGraphOptions;

  constructor(graph: { readonly name: string }, options: InstructorAssistantGraphOptions) {
    super(graph, options);
    this.#options = options;
  }

  override get inputKeys(): string[] {
    return [defaultKey];
  }

  protected override topologyAt(site = unconnected): Topology {
    if (super.topologyAt(site).nodes.size > 0)
      throw new TroupeError(
        "INVALID_GRAPH",
        `${this.name} has its two agents, and takes no further nodes. Subclass Loop for a phase of your own.`,
      );
    const { phaseInstructions = [], instructorFirst = true, maxTurns = 2, pushKeys } = this.#options;
    const isFirstAgentsTurn = (iteration: unknown): boolean => Number(iteration) % 2 === 1;
    const agentName = (side: string): string => `${this.name}_${side}`;
    const [first, second] = instructorFirst ? sides : sides.toReversed();

    const agents = [first, second].map((side) => {
      const { outKeys, instructions = [], ...options } = this.#options[side as (typeof sides)[number]];
      const agent = new Agent({
        pullKeys: "all",
        pushKeys: pushKeys === "all" ? "none" : pushKeys,
        memory: new HistoryMemory({ topK: 100 }),
        roleName: side,
        ...options,
        name: agentName(side as string),
        instructions: [instructions, phaseInstructions].flat(),
      });
      // With no other output, the agents would get nothing from each other.
      const sendsNothing = site.outputs.size === 0 && (agent[nodeKey].settings.push as KeyMap).size === 0;
      return { agent, sends: outKeys ? toKeyMap(outKeys) : sendsNothing ? toKeyMap([defaultKey]) : site.outputs };
    });
    const active = agents.slice(0, maxTurns);
    const received = active.map(({ agent }) =>
      mergeKeys([site.inputs, ...active.filter((other) => other.agent !== agent).map(({ sends }) => sends)]),
    );
    const routes = active.map(({ agent }, index) => [
      agent.name,
      (_: unknown, { current_iteration }: Record<string, unknown>) =>
        isFirstAgentsTurn(current_iteration) === (index === 0),
    ]);
    const turn = new LogicSwitch({ name: "turn", routes: Object.fromEntries(routes) });
    return {
      nodes: new Map([turn, ...active.map(({ agent }) => agent)].map((node) => [node.name, node])),
      edges: [
        { from: entry, to: turn.name, keys: mergeKeys(received) },
        ...active.flatMap(({ agent, sends }, index) => [
          { from: turn.name, to: agent.name, keys: received[index] as KeyMap },
          { from: agent.name, to: exit, keys: sends },
        ]),
      ],
    };
  }
}
