import { type ConfigInput, configInputSchema } from "../../config/config.js";
import { ParsedValues } from "../../structured/parsed.js";
import { TroupeError } from "../../util/errors.js";
import { copyJson, ownField, setField } from "../../util/json.js";
import type { Patch } from "../../util/json-patch.js";
import { applyPatch } from "../../util/json-patch.js";
import { andThen } from "../../util/maybe-promise.js";
import type { Secrets } from "../../util/secrets.js";
import { check, didYouMean, listOf } from "../../util/validate.js";
import type { GraphContext, NodeIdentity } from "../graph-context.js";
import { checkRecord, type Fields, type KeyMap } from "../keys.js";
import type { NodeInput, NodeResult } from "../node.js";
import {
  BaseNode,
  type CompiledNode,
  checkNodeOptions,
  type NodeContext,
  type NodeOptions,
  nodeOptionsSchema,
  providedKeys,
  resolveSettings,
} from "../node.js";
import { outputPatch, patchesSchema, withBase } from "../node-patches.js";
import { ParsedFields } from "../parsed-fields.js";
import { functionSchema } from "../schemas.js";

/** Returns the fields of its outgoing edges and push keys. Its input is frozen. */
export type NodeFunction<Input = Fields, Attributes = Fields> = (
  input: Input,
  ctx: NodeContext & { readonly attributes: Attributes },
  // biome-ignore lint/suspicious/noConfusingVoidType: a node may simply end without returning
) => object | void | Promise<object | void>;

/** The options of `new FunctionNode()`. */
export interface FunctionNodeOptions<Input = Fields, Attributes = Fields> extends NodeOptions {
  /** The node's code. It gets the incoming fields, and returns the outgoing ones. */
  readonly run: NodeFunction<Input, Attributes>;
  /** Model settings for its `ctx.ask`. */
  readonly config?: ConfigInput;
}

const optionsSchema = nodeOptionsSchema.extend({ run: functionSchema, config: configInputSchema.optional() });

/** A node that runs your own code, once. */
export class FunctionNode<Input = Fields, Attributes = Fields> extends BaseNode {
  constructor(options: FunctionNodeOptions<Input, Attributes>) {
    checkNodeOptions(optionsSchema, options);
    const settings = resolveSettings(options, "all");
    super({
      name: options.name,
      settings,
      compile: (site) => new CompiledFunction(options, providedKeys(settings, site), site.outputs),
    });
  }
}

/** It saves each output field as a patch to that field's last value, because a loop may pass a growing list around. */
class CompiledFunction<Input, Attributes> implements CompiledNode {
  readonly provides: KeyMap;
  readonly check: CompiledNode["check"];
  readonly #run: NodeFunction<Input, Attributes>;
  readonly #identity: NodeIdentity;
  readonly #required: KeyMap;
  /** These are recorded too, so the patches apply whatever else was changed before a resume. */
  readonly #lastValues: Record<string, unknown> = {};
  #schema: typeof patchesSchema | undefined;
  #hasRun = false;

  constructor({ name, config, run }: FunctionNodeOptions<Input, Attributes>, provides: KeyMap, required: KeyMap) {
    this.provides = provides;
    this.check = config ? (context) => context.check(this.#identity) : undefined;
    this.#run = run;
    this.#identity = { name, config };
    this.#required = required;
  }

  async execute(context: GraphContext, received: NodeInput): Promise<NodeResult> {
    const [run, identity, last] = [this.#run, this.#identity, this.#lastValues];
    if (this.#hasRun) this.#schema ??= withBase(patchesSchema, () => last);
    const patches = await context.node(identity.name, received.from, identity, this.#schema ?? patchesSchema, (ctx) => {
      const returned = run(
        received.input as Input,
        Object.assign(ctx, { attributes: received.attributes as Attributes }),
      );
      return andThen(returned, (value) => {
        const parsed = ParsedFields.of(context).addTo(ctx.parsed, { ...received.attributes, ...received.input });
        return this.#toPatches(checkFields(value, this.provides, this.#required, parsed), context.run.secrets);
      });
    });
    const output: Record<string, unknown> = {};
    for (const key of Object.keys(patches)) {
      const value = applyPatch(ownField(last, key), patches[key] as Patch);
      setField(output, key, value);
      setField(last, key, value);
    }
    this.#hasRun = true;
    return { output };
  }

  #toPatches(fields: Fields, secrets: Secrets): Record<string, Patch> {
    const patches: Record<string, Patch> = {};
    for (const key of Object.keys(fields))
      if (fields[key] !== undefined)
        setField(patches, key, outputPatch(ownField(this.#lastValues, key), fields[key], key, secrets));
    return patches;
  }
}

/** An output is checked before it is recorded, so that a resume calls the fixed code. */
export function checkOutput(returned: unknown, keys: KeyMap, required: KeyMap, parsed = new ParsedValues()): Fields {
  return copyJson(checkFields(returned, keys, required, parsed), "Its output", { freeze: true });
}

function checkFields(returned: unknown, keys: KeyMap, required: KeyMap, parsed: ParsedValues): Fields {
  const output = checkRecord(returned ?? {}, "What it returned", "INVALID_GRAPH");
  for (const [name, { type }] of keys) {
    if (type && (required.has(name) || output[name] !== undefined))
      output[name] = check(parsed.incremental(type), output[name], `Its field ${name}`, "INVALID_GRAPH");
    else if (output[name] === undefined && required.has(name)) {
      const given = Object.keys(output);
      const hint =
        didYouMean(name, given) === ""
          ? "Return it, or take it off the edge; [] is an edge with no fields."
          : "Check the spelling.";
      throw new TroupeError(
        "INVALID_GRAPH",
        `An edge needs its field "${name}", and it gave ${listOf(given)}. ${hint}`,
      );
    }
  }
  return output;
}
