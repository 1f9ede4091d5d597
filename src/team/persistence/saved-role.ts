import { z } from "zod";
import { Action } from "../../agent/action.js";
import { actionName, addressesOf } from "../../agent/message.js";
import { ownMiddleware } from "../../agent/middleware/use.js";
import { graphChecksOf } from "../../agent/runnable.js";
import type { ConfigInput } from "../../config/config.js";
import { settingsOf } from "../../config/role-settings.js";
import { llmSchema } from "../../config/schema.js";
import { choiceName } from "../../tools/toolbox.js";
import { isMinified } from "../../util/class-names.js";
import { asksForIdeas } from "../handoffs/targets.js";
import { isPlainRole, type Member, modeSchema } from "../member.js";
import { minifiedNamesOf } from "../validation/minified-names.js";

// A saved file is data from anywhere. It may choose a model, but never a host, a key, a file or a variable.
const portableLlm = llmSchema
  .omit({ api_key: true, base_url: true, proxy: true, api_type: true, headers: true, params: true })
  .strict()
  .refine((llm) => !/\$\{|\.gguf|^hf:/i.test(Object.values(llm).join("\n")), "it may not name a variable or a file");
const portableConfig = z.union([z.string(), z.strictObject({ llm: portableLlm })]);

const savedActionSchema = z.object({
  name: z.string().min(1),
  instruction: z.string().optional(),
  send_to: z.array(z.string()).optional(),
  /** For people to read. A saved file grants no tool. */
  tools: z.array(z.string()).optional(),
  partial: z.boolean().optional(),
  config: portableConfig.optional(),
  needsCapableModel: z.boolean().optional(),
});

/** What a role is, apart from what it has done. Values that are the default are left out. */
export const savedRoleSchema = z.object({
  name: z.string().min(1),
  /** Why it cannot be rebuilt from this alone. For people to read: nothing is ever loaded by it. */
  needs: z.string().optional(),
  /** The name of its subclass, which is one of its addresses. */
  class: z.string().optional(),
  /** Those of its names that a minifier gave, which may mean something else in another build. */
  minified: z.array(z.string()).optional(),
  profile: z.string().optional(),
  goal: z.string().optional(),
  constraints: z.string().optional(),
  desc: z.string().optional(),
  is_human: z.boolean().optional(),
  mode: modeSchema.optional(),
  maxSteps: z.int().positive().optional(),
  maxTasks: z.int().positive().optional(),
  maxReplans: z.int().nonnegative().optional(),
  review: z.boolean().optional(),
  compact: z.boolean().optional(),
  addresses: z.array(z.string()).readonly().optional(),
  handoffs: z.array(z.string()).readonly().optional(),
  config: portableConfig.optional(),
  needsCapableModel: z.boolean().optional(),
  watch: z.array(z.string()).readonly(),
  /** Set if `watch` equals the default, and was given all the same. */
  watchGiven: z.boolean().optional(),
  actions: z.array(savedActionSchema),
});
export type SavedRole = z.infer<typeof savedRoleSchema>;

/** The fields that every role has. Any other is its subclass's own. */
export const builtInFields: ReadonlySet<string> = new Set([
  ...Object.keys(
    savedRoleSchema.omit({ needs: true, class: true, minified: true, handoffs: true, compact: true }).shape,
  ),
  ...["memory", "longTermMemory", "plan", "state"],
]);

export function saveRole(role: Member): SavedRole {
  const { handoffs, compact } = settingsOf(role);
  const minified = new Set(minifiedNamesOf(role));
  if (isMinified(role.constructor)) minified.add(role.constructor.name);
  return {
    name: role.name,
    needs: needsOf(role),
    class: role.constructor.name === "Role" ? undefined : role.constructor.name,
    minified: minified.size > 0 ? [...minified] : undefined,
    profile: role.profile || undefined,
    goal: role.goal || undefined,
    constraints: role.constraints || undefined,
    desc: role.desc || undefined,
    is_human: role.is_human || undefined,
    mode: role.mode === "react" ? undefined : role.mode,
    maxSteps: role.maxSteps === 1 ? undefined : role.maxSteps,
    ...(role.mode === "plan_and_act" && {
      maxTasks: role.maxTasks,
      maxReplans: role.maxReplans,
      review: role.review || undefined,
    }),
    compact: compact ? undefined : false,
    addresses: role.addresses.length > 0 ? role.addresses : undefined,
    handoffs: handoffs.length > 0 ? handoffs : undefined,
    config: portable(role.config),
    needsCapableModel: role.needsCapableModel || undefined,
    watch: role.watch.map(actionName),
    watchGiven: (role.watch.length === 1 && asksForIdeas(role)) || undefined,
    actions: role.actions.map(({ name, instruction, send_to, tools, partial, config, needsCapableModel }) => ({
      name,
      instruction,
      send_to: send_to === undefined ? undefined : addressesOf(send_to),
      tools: tools?.length ? tools.map(choiceName) : undefined,
      partial,
      config: portable(config),
      needsCapableModel,
    })),
  };
}

/** What a saved role answers to besides its name. */
export function addressesOfSaved({ addresses = [], class: className }: SavedRole): string[] {
  return className ? [...addresses, className] : [...addresses];
}

function portable(config: ConfigInput | undefined): z.infer<typeof portableConfig> | undefined {
  // Only a literal: a Config has no keys of its own to show what else it holds.
  const isLiteral = typeof config === "string" || config?.constructor === Object;
  return isLiteral ? portableConfig.safeParse(config).data : undefined;
}

function needsOf(role: Member): string | undefined {
  if (!isPlainRole(role)) return `the class ${role.constructor.name}`;
  const coded = role.actions.find((action) => action.constructor !== Action || Object.hasOwn(action, "run"));
  if (coded && graphChecksOf(coded)) return `the graph ${coded.name}`;
  if (coded?.constructor === Action) return `the code of its action ${coded.name}`;
  if (coded) return `the class ${coded.constructor.name} of its action ${coded.name}`;
  const typed = role.actions.find((action) => action.output);
  if (typed) return `the output schema of its action ${typed.name}`;
  const equipped = role.actions.find((action) => action.tools?.length);
  if (equipped) return `the tools of its action ${equipped.name}`;
  if ([role, ...role.actions].some((owner) => ownMiddleware(owner).length > 0)) return "its middleware";
  if (role.longTermMemory) return "its long-term memory";
  const hasOwnEndpoint = [role, ...role.actions].some(({ config }) => config !== undefined && !portable(config));
  return hasOwnEndpoint ? "its config, which is not saved" : undefined;
}
