import type { z } from "zod";
import type { Diagram } from "../diagram/diagram.js";
import { TroupeError } from "../util/errors.js";
import type { Finding } from "../util/finding.js";
import { copyJson } from "../util/json.js";
import { check, listOf } from "../util/validate.js";
import type { GraphContext } from "./graph-context.js";
import type { RunInput } from "./graph-file.js";
import { type Fields, fieldsSchema } from "./keys.js";

/** A symbol, so that no member of a subclass can collide with it. Registered, for other copies of this package. */
export const flowKey = Symbol.for("troupe.flow");
/** On a graph's action whose message is the graph's output: gives its `replyNode`. */
export const replyNodeKey = Symbol.for("troupe.replyNode");
/** On a graph: its option `services`. */
export const servicesKey = Symbol.for("troupe.services");

/** The internal side of a graph, a workflow or a pattern. */
export interface FlowDefinition<Options = unknown, Output = unknown> {
  /** The required input fields, if they are known. */
  readonly inputKeys: readonly string[] | undefined;
  /** The required and the optional input fields. Undefined if it accepts any. */
  readonly acceptedKeys: readonly string[] | undefined;
  /** The input's fields and their types, if they are known. It is for a form, and checks nothing. */
  readonly inputSchema?: z.ZodType;
  /** The output fields, if they are known. */
  readonly outputKeys?: readonly string[];
  /** The schema that has already parsed the output, if there is one. */
  readonly outputSchema?: z.ZodType;
  /** The node whose model's text is sure to be the whole output, if there is one. */
  readonly replyNode?: string;
  /** The run options that it has in addition to the common ones. */
  readonly ownOptions: z.ZodRawShape;
  /** What a new run saves of those options. */
  optionsToSave?(options: Options): Partial<RunInput>;
  /** Without `given`, the instance is only for validation. */
  instantiate(given?: RunInput, options?: Options): FlowInstance;
  /** The ids of its nodes are the ones in events. */
  diagram(): Diagram;
  /** The output as the content of a message. */
  toText(output: Output): string;
}

/** The state of one run of a flow, apart from the journal. */
export interface FlowInstance {
  readonly findings: readonly Finding[];
  /** Throws if a config or a tool is invalid. */
  check(context: GraphContext): Promise<unknown>;
  run(context: GraphContext): Promise<void>;
  /** The output so far, and any other fields of the result. */
  result(): { readonly output: unknown };
}

/** What running a flow needs of the `Flow` class. */
export interface DefinedFlow<Options = unknown> {
  readonly name: string;
  readonly [flowKey]: FlowDefinition<Options>;
  failureOf(output: never): string | undefined;
}

/** A flow's input as frozen fields. A text stands for the only required field. */
export function parseInput({ name, [flowKey]: definition }: DefinedFlow, input: unknown): Fields {
  const keys = typeof input === "string" ? definition.inputKeys : undefined;
  if (keys?.length === 0)
    throw new TroupeError("INVALID_ARGUMENT", `${name} needs no input, but was given a text. Run it without one.`);
  if (typeof input === "string" && keys?.length !== 1) {
    const needed = keys ? `the fields ${listOf(keys)}` : "named fields";
    throw new TroupeError(
      "INVALID_ARGUMENT",
      `${name} takes ${needed}, so one text is not enough. Give them as an object; in a role, with asAction({ input }).`,
    );
  }
  const fields = keys ? { [keys[0] as string]: input } : check(fieldsSchema, input, `The input of ${name}`);
  return copyJson(fields, `The input of ${name}`, { freeze: true });
}
