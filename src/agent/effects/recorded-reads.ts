import { z } from "zod";
import { describeModel, type ModelInfo, modelInfoSchema } from "../../llm/describe.js";
import type { ToolSpec } from "../../llm/provider.js";
import { pickTools } from "../../tools/pick.js";
import { toToolSpec } from "../../tools/tool.js";
import { choiceName, type ToolChoice, toolChoicesSchema } from "../../tools/toolbox.js";
import { copyJson } from "../../util/json.js";
import { check } from "../../util/validate.js";
import type { Caller } from "../caller.js";
import type { AgentStep } from "../services.js";

const specsSchema = z.array(
  z.object({ name: z.string(), description: z.string(), parameters: z.record(z.string(), z.unknown()) }),
);

/** `ctx.model`. */
export async function recordedModel(caller: Caller): Promise<ModelInfo | undefined> {
  const { step, role } = caller;
  if (role.is_human) return undefined;
  const spec = { kind: "model", name: step.numbered("model"), schema: modelInfoSchema } as const;
  const info = step.recordedValue(spec) ?? (await describeModel(await step.run.services.models.of(caller)));
  return structuredClone(step.recordValue(spec, () => modelInfoSchema.parse(copyJson(info, "ctx.model()"))));
}

/** `ctx.findTools`. It is recorded, since a server may have other tools by the time of a resume. */
export async function recordedTools(step: AgentStep, tools: readonly ToolChoice[], query: string): Promise<ToolSpec[]> {
  const choices = check(toolChoicesSchema, tools, "ctx.findTools()");
  const asked = [check(z.string(), query, "The query of ctx.findTools()"), ...choices.map(choiceName)];
  const name = step.numbered(`find tools ${step.hashOf(JSON.stringify(asked))}`);
  const specs = (await pickTools(await step.run.services.tools.select(choices), query)).picked.map(toToolSpec);
  return structuredClone(step.recordValue({ kind: "specs", name, schema: specsSchema }, () => specs));
}
