import { z } from "zod";
import type { UserOptions } from "../agent/middleware/user-values.js";
import { type ConfigInput, configInputSchema } from "../config/config.js";
import type { Diagram } from "../diagram/diagram.js";
import type { FlowDefinition } from "../graph/definition.js";
import { Flow } from "../graph/flow.js";
import type { GraphContext } from "../graph/graph-context.js";
import { checkOptions } from "../util/validate.js";

/** The options that every pattern takes. */
export interface PatternOptions extends Pick<UserOptions, "use"> {
  /** By default the name of its class. */
  readonly name?: string;
  /** Model settings for all its calls. If no config sets a temperature, the pattern uses its own. */
  readonly config?: ConfigInput;
}

export const patternOptionsSchema = z.object({
  name: z.string().optional(),
  config: configInputSchema.optional(),
  use: z.unknown().optional(),
});

/** A fixed way for several agents to work together. It runs wherever a graph does. */
export abstract class Pattern<Input, Output extends object> extends Flow<Input, Output> {}

interface PatternSpec<Input, Output> {
  /** A text input stands for its first field. */
  readonly inputSchema: z.ZodObject;
  /** The output before anything has run. */
  initialOutput(): Output;
  check(context: GraphContext, input: Input | undefined): Promise<unknown>;
  /** Fills in `output` step by step, so that a stopped run returns what it has. */
  run(context: GraphContext, input: Input, output: Output): Promise<void>;
  diagram(): Diagram;
  toText(output: Output): string;
}

/** @internal */
export function definePattern<Input, Output extends object>(
  name: string,
  spec: PatternSpec<Input, Output>,
): FlowDefinition<unknown, Output> {
  const { inputSchema, initialOutput, diagram, toText } = spec;
  const acceptedKeys = Object.keys(inputSchema.shape);
  return {
    inputKeys: acceptedKeys.slice(0, 1),
    acceptedKeys,
    inputSchema,
    outputKeys: Object.keys(initialOutput()),
    ownOptions: {},
    diagram,
    toText,
    instantiate(given) {
      const input = given && (checkOptions(inputSchema, given.input, `The input of ${name}`) as Input);
      const output = initialOutput();
      return {
        findings: [],
        check: (context) => spec.check(context, input),
        run: (context) => spec.run(context, input as Input, output),
        result: () => ({ output }),
      };
    },
  };
}
