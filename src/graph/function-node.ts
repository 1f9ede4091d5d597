import { type ConfigInput, configInputSchema } from "../config/config.js";
import { Parsed } from "../structured/parsed.js";
import { TroupeError } from "../util/errors.js";
import { copyJson } from "../util/json.js";
import { applyPatch } from "../util/json-patch.js";
import { check, didYouMean, listOf } from "../util/validate.js";
import { functionSchema } from "./flow.js";
import { type Fields, fieldsSchema, type KeyMap } from "./keys.js";
import { type Fitted, Leaf, type NodeContext, type NodeOptions, nodeOptionsSchema, type Site } from "./node.js";
import { outputPatch, patchesSchema, withBase } from "./node-patches.js";
import { ParsedFields } from "./parsed-fields.js";

/** Gives the fields of its outgoing edges and push keys. What it is given is frozen. */
export type NodeFunction<Input = Fields, Attributes = Fields> = (
  input: Input,
  ctx: NodeContext & { readonly attributes: Attributes },
  // biome-ignore lint/suspicious/noConfusingVoidType: a node may simply end without returning
) => object | void | Promise<object | void>;

export interface FunctionNodeOptions<Input = Fields, Attributes = Fields> extends NodeOptions {
  readonly run: NodeFunction<Input, Attributes>;
  /** For its `ctx.ask`. */
  readonly config?: ConfigInput;
}

const optionsSchema = nodeOptionsSchema.extend({ run: functionSchema, config: configInputSchema.optional() });

/** A node that runs your own code, once. */
export class FunctionNode<Input = Fields, Attributes = Fields> extends Leaf {
  readonly #options: FunctionNodeOptions<Input, Attributes>;

  constructor(options: FunctionNodeOptions<Input, Attributes>) {
    super(optionsSchema, options, "all");
    this.#options = options;
  }

  /** @internal */
  fit(site: Site): Fitted {
    const { name, config, run } = this.#options;
    const speaker = { name, config };
    const gives = this.givesAt(site);
    return {
      gives,
      check: config ? (play) => play.check(speaker) : undefined,
      async fire(play, { input, attributes, from }) {
        // As a change to its last output, since a loop may hand a growing list round and round. That one is recorded
        // too, so the two fit whatever else has been changed before a resume.
        const last = play.keptFor(speaker, () => new Map<string, unknown>());
        const before = (key: string): unknown => last.get(key);
        const schema = last.size > 0 ? withBase(patchesSchema, () => Object.fromEntries(last)) : patchesSchema;
        const patches = await play.node(name, from, speaker, schema, async (ctx) => {
          const returned = await run(input as Input, Object.assign(ctx, { attributes: attributes as Attributes }));
          const parsed = ParsedFields.of(play).addTo(ctx.parsed, { ...attributes, ...input });
          const fields = Object.entries(checkedFields(returned, gives, site.outputs, parsed)).filter(
            ([, value]) => value !== undefined,
          );
          return Object.fromEntries(
            fields.map(([key, value]) => [key, outputPatch(before(key), value, key, play.run.secrets)]),
          );
        });
        const output = Object.entries(patches).map(([key, patch]) => [key, applyPatch(before(key), patch)] as const);
        for (const [key, value] of output) last.set(key, value);
        return { output: Object.fromEntries(output) };
      },
    };
  }
}

/** Checked before it is recorded, so that a resumed run calls the mended code. */
export function checkedOutput(returned: unknown, keys: KeyMap, required: KeyMap, parsed = new Parsed()): Fields {
  return copyJson(checkedFields(returned, keys, required, parsed), "Its output", { freeze: true });
}

function checkedFields(returned: unknown, keys: KeyMap, required: KeyMap, parsed: Parsed): Fields {
  const output = { ...check(fieldsSchema, returned ?? {}, "What it returned", "INVALID_GRAPH") };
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
