import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { z } from "zod";
import { argumentsOf } from "../agent/tool-calls/call-tool.js";
import type { ToolCall } from "../llm/provider.js";
import { type Tool, tool } from "../tools/tool.js";
import { Workspace } from "../tools/workspace.js";
import { decodeText } from "../util/decode.js";
import { messageOf, TroupeError } from "../util/errors.js";
import { shortHash } from "../util/ids.js";
import { lazy } from "../util/optional.js";
import { check, didYouMean, listOf } from "../util/validate.js";
import type { LoadContext, NodeExecution } from "./compiled-workflow.js";
import type { ConfigOf } from "./file/schema.js";

const summarySchema = z.object({
  name: z.string(),
  description: z.string(),
  /** Empty if it allows every tool. */
  tools: z.array(z.string()),
});

export interface Skill extends z.infer<typeof summarySchema> {
  /** Absent if the skill was removed before a resume. */
  readonly folder?: string;
}

const skillsFolder = ".agents/skills";
const maxOutput = 128 * 1024;
const frontSchema = z.object({
  name: z.string(),
  description: z.string().trim().min(1),
  "allowed-tools": z
    .union([z.array(z.string()), z.string().transform((names) => names.split(/[\s,]+/).filter(Boolean))])
    .default([]),
});

function readSkill(folder: string, name: string, text: string): Skill {
  const yaml = lazy.yaml();
  const [, front = ""] = text.split(/^---[ \t]*\r?$/m, 2);
  const found = check(
    frontSchema,
    yaml.parse(front, { schema: "failsafe", prettyErrors: false, logLevel: "error" }),
    "its front matter",
  );
  if (found.name !== name) throw new Error(`its name must be that of its folder, ${name}`);
  return { name, description: found.description, tools: found["allowed-tools"], folder };
}

/** The skills that a node may use: those of the working folder, and then of the workflow's folder and the one above it. */
export function loadSkills({ skills }: ConfigOf<"agent">, { report, folder, checkFile }: LoadContext): Skill[] {
  if (!skills?.enabled) return [];
  const roots = [".", folder, join(folder, "..")]
    .map((base) => resolve(base, skillsFolder))
    .filter((root) => existsSync(join(root, "/")));
  const all = new Map(
    roots.reverse().flatMap((root) => readdirSync(root).map((name) => [name, join(root, name)] as const)),
  );
  for (const [name, path] of all) if (!existsSync(join(path, "SKILL.md"))) all.delete(name);
  const allowed = skills.allow.map((entry) => (typeof entry === "string" ? entry : entry.name));
  if (all.size === 0 && allowed.length === 0)
    report.warn(report.at(skills), "UNKNOWN_NAME", `there is no skill in ${skillsFolder}. Add one.`);
  return (allowed.length > 0 ? allowed : [...all.keys()].sort()).flatMap((name, index) => {
    const location = allowed.length > 0 ? report.at(skills.allow, index) : report.at(skills);
    const path = all.get(name);
    if (!path) {
      const hint = didYouMean(name, all.keys()) || ` Add ${skillsFolder}/${name}/SKILL.md.`;
      report.warn(location, "UNKNOWN_NAME", `there is no skill "${name}", so the model is not told of it.${hint}`);
      return [];
    }
    try {
      for (const each of [path, join(path, "SKILL.md")]) checkFile?.(each);
    } catch (error) {
      report.warn(location, "INVALID_FILE", `the skill ${name} is left out. ${messageOf(error)}`);
      return [];
    }
    try {
      const text = decodeText(readFileSync(join(path, "SKILL.md")));
      if (text !== undefined) return readSkill(path, name, text);
      report.error(location, "INVALID_FILE", `${skillsFolder}/${name}/SKILL.md is not UTF-8 text. Save it as UTF-8.`);
    } catch (error) {
      report.warn(
        location,
        "INVALID_FILE",
        `the skill ${name} is left out (${messageOf(error)}). Correct its SKILL.md.`,
      );
    }
    return [];
  });
}

/** The skills as they were when the execution began, since its system prompt lists them. */
export function recordedSkills(
  skills: readonly Skill[],
  config: ConfigOf<"agent">,
  { record }: NodeExecution,
): Skill[] {
  if (!config.skills?.enabled) return [];
  const summaries = record(`skills ${shortHash(JSON.stringify(config.skills))}`, z.array(summarySchema), () =>
    skills.map(({ folder: _, ...summary }) => summary),
  );
  const folders = new Map(skills.map(({ name, folder }) => [name, folder]));
  return summaries.map((summary) => ({ ...summary, folder: folders.get(summary.name) }));
}

function skillFiles({ name, folder }: Skill): Workspace {
  if (folder === undefined) throw new TroupeError("TOOL_FAILED", `The skill ${name} is no longer in ${skillsFolder}.`);
  return new Workspace(folder);
}

/** The skills of one execution, and which of them the model has activated. */
export class SkillSet {
  readonly #skills: ReadonlyMap<string, Skill>;
  readonly #own: readonly Tool[];
  readonly #activated = new Set<Skill>();
  #active: Skill | undefined;

  /** A skill is hidden from an agent that has none of its tools. */
  constructor(skills: readonly Skill[], own: readonly Tool[]) {
    const usable = skills.filter(({ tools }) => tools.length === 0 || own.some(({ name }) => tools.includes(name)));
    this.#skills = new Map(usable.map((skill) => [skill.name, skill]));
    this.#own = own;
  }

  /** For the system prompt. */
  get guide(): string {
    if (this.#skills.size === 0) return "";
    const tag = (name: string, text: string): string =>
      `<${name}>${text.replaceAll("&", "&amp;").replaceAll("<", "&lt;")}</${name}>`;
    const entries = [...this.#skills.values()].map(
      ({ name, description, tools }) =>
        `<skill>${tag("name", name)}${tag("description", description)}${tag("location", `${skillsFolder}/${name}/SKILL.md`)}${tools.length > 0 ? tag("allowed_tools", tools.join(" ")) : ""}</skill>`,
    );
    return [
      "If one of these skills fits the task, call activate_skill and follow what it says.",
      "<available_skills>",
      ...entries,
      "</available_skills>",
    ].join("\n");
  }

  get tools(): readonly Tool[] {
    if (this.#skills.size === 0) return this.#own;
    const skill_name = z.string().describe("one of the available skills");
    return [
      ...this.#own.map(
        (own): Tool => ({
          ...own,
          run: (args, ctx) => {
            this.#assertAllowed(own.name);
            return own.run(args, ctx);
          },
        }),
      ),
      tool({
        name: "activate_skill",
        description: "Gives the instructions of a skill. From then on, only the tools that it allows can be called.",
        input: z.object({ skill_name }),
        maxOutput,
        run: ({ skill_name }) => skillFiles(this.#named(skill_name)).read("SKILL.md"),
      }),
      tool({
        name: "read_skill_file",
        description: "Reads a file that the instructions of an activated skill refer to.",
        input: z.object({ skill_name, relative_path: z.string().describe("from the skill's folder") }),
        maxOutput,
        run: ({ skill_name, relative_path }) => {
          const skill = this.#skills.get(skill_name);
          if (skill && this.#activated.has(skill)) return skillFiles(skill).read(relative_path);
          throw new TroupeError("TOOL_FAILED", `Call activate_skill for ${skill_name} first.`);
        },
      }),
    ];
  }

  /** A resume skips recorded tool calls, so the active skill is derived from the calls themselves. */
  follow({ name, arguments: args }: ToolCall): void {
    const skill = name === "activate_skill" ? this.#skills.get(String(argumentsOf(args)?.skill_name)) : undefined;
    if (skill) this.#activated.add(skill);
    this.#active = skill ?? this.#active;
  }

  #named(name: string): Skill {
    const skill = this.#skills.get(name);
    if (skill) return skill;
    throw new TroupeError("TOOL_FAILED", `There is no skill "${name}". There are: ${listOf(this.#skills.keys())}.`);
  }

  #assertAllowed(name: string): void {
    const { tools = [], name: skill } = this.#active ?? {};
    if (tools.length > 0 && !tools.includes(name))
      throw new TroupeError("TOOL_FAILED", `The skill ${skill} allows only ${listOf(tools)}.`);
  }
}
