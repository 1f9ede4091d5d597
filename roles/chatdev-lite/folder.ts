import { readFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { TroupeError } from "../../src/index.js";
import type { Company, Phase } from "./company.js";

const lines = z.union(
  [z.string(), z.array(z.string()).transform((all) => all.join("\n"))],
  "expected text, or a list of lines",
);
const count = z.union([z.int(), z.string().trim().min(1).transform(Number).pipe(z.int())], "expected a whole number");
const flag = z.union([z.boolean(), z.string().trim().pipe(z.stringbool())], 'expected "True" or "False"');
const off = flag.refine((isOn) => !isOn, 'ChatDev Lite cannot do this. Set it to "False"').optional();

const rolesSchema = z.record(z.string(), lines);
const phasesSchema = z.record(
  z.string(),
  z.object({ user_role_name: z.string(), assistant_role_name: z.string(), phase_prompt: lines }),
);
const linkSchema = z.object({ phase: z.string(), max_turn_step: count.default(1) });
const chainSchema = z.object({
  chain: z
    .array(
      linkSchema.extend({
        cycleNum: count.pipe(z.int().positive()).optional(),
        Composition: z.array(linkSchema).min(1).optional(),
      }),
    )
    .min(1),
  background_prompt: lines.default(""),
  git_management: off,
  web_spider: off,
  self_improve: off,
  incremental_develop: off,
  with_memory: off,
});
/** What a `max_turn_step` of -1 stands for. */
const defaultRounds = 3;

/** Reads a folder with ChatDev's RoleConfig.json, PhaseConfig.json and ChatChainConfig.json. */
export function readCompany(folder: string): Company {
  const refuse = (name: string, problem: string): TroupeError =>
    new TroupeError("INVALID_CONFIG", `${join(folder, name)}: ${problem}`);
  function read<T>(name: string, schema: z.ZodType<T>): T {
    let json: unknown;
    try {
      json = JSON.parse(new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(join(folder, name))));
    } catch (error) {
      throw refuse(name, `cannot be read (${(error as Error).message}). It must be there, and be JSON in UTF-8.`);
    }
    const { data, error } = schema.safeParse(json);
    if (error) throw refuse(name, error.issues.map(({ path, message }) => `${path.join(".")}: ${message}`).join("; "));
    return data;
  }
  const [roles, phases, { chain, background_prompt }] = [
    read("RoleConfig.json", rolesSchema),
    read("PhaseConfig.json", phasesSchema),
    read("ChatChainConfig.json", chainSchema),
  ];

  function phaseOf({ phase: name, max_turn_step }: z.infer<typeof linkSchema>): Phase {
    const phase = Object.hasOwn(phases, name) ? phases[name] : undefined;
    if (!phase)
      throw refuse(
        "ChatChainConfig.json",
        `PhaseConfig.json has no phase "${name}". It has ${Object.keys(phases).join(", ")}.`,
      );
    const { user_role_name: instructor, assistant_role_name: assistant, phase_prompt: prompt } = phase;
    const unknown = [instructor, assistant].find((role) => !Object.hasOwn(roles, role));
    if (unknown !== undefined)
      throw refuse(
        "PhaseConfig.json",
        `${name} names the role "${unknown}", and RoleConfig.json has ${Object.keys(roles).join(", ")}.`,
      );
    return { name, instructor, assistant, prompt, rounds: max_turn_step > 0 ? max_turn_step : defaultRounds };
  }
  return {
    background: background_prompt,
    roles,
    chain: chain.map((link) => {
      const { phase: name, Composition, cycleNum } = link;
      if (!Composition) return phaseOf(link);
      if (cycleNum === undefined)
        throw refuse("ChatChainConfig.json", `${name} has a Composition, so it needs a cycleNum.`);
      return { name, phases: Composition.map(phaseOf), times: cycleNum };
    }),
  };
}
