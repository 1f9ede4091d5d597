import { z } from "zod";
import { type ConfigInput, configInputSchema } from "../config/config.js";
import type { Performance } from "../graph/execution.js";
import { Flow } from "../graph/flow.js";
import type { GraphContext } from "../graph/graph-context.js";
import type { RunInput } from "../graph/graph-file.js";
import { checkOptions } from "../util/validate.js";

export interface PatternOptions {
  /** By default the name of its class. */
  readonly name?: string;
  /** For all its calls. A temperature that no config sets is the pattern's own. */
  readonly config?: ConfigInput;
}

export const patternOptionsSchema = z.object({ name: z.string().optional(), config: configInputSchema.optional() });

/** A fixed way for several agents to work together. It runs wherever a graph does. */
export abstract class Pattern<Input, Output extends object> extends Flow<Input, Output> {
  /** @internal Its first field is the one that text stands for. */
  protected abstract get inputSchema(): z.ZodObject;

  /** @internal What the output is before anything has run. */
  protected abstract get blank(): Output;

  /** @internal */
  protected abstract check(play: GraphContext, input: Input | undefined): Promise<unknown>;

  /** @internal Fills `output` in as it goes, so that a run that stops has what there is. */
  protected abstract play(
    play: GraphContext,
    input: Input,
    output: { -readonly [Key in keyof Output]: Output[Key] },
  ): Promise<void>;

  /** @internal */
  get inputKeys(): string[] {
    return this.takenKeys.slice(0, 1);
  }

  /** @internal */
  override get takenKeys(): string[] {
    return Object.keys(this.inputSchema.shape);
  }

  /** @internal */
  override get outputKeys(): string[] {
    return Object.keys(this.blank);
  }

  /** @internal */
  perform(given?: RunInput): Performance {
    const input = given && (checkOptions(this.inputSchema, given.input, `The input of ${this.name}`) as Input);
    const output = this.blank;
    return {
      findings: [],
      check: (play) => this.check(play, input),
      play: (play) => this.play(play, input as Input, output),
      result: () => ({ output }),
    };
  }
}
