import { z } from "zod";
import type { LlmSettings } from "../../../config/schema.js";
import { TroupeError } from "../../../util/errors.js";
import { HttpTransport } from "./transport.js";

const propsSchema = z.object({ chat_template_caps: z.object({ supports_tools: z.boolean() }) });

/** llama.cpp drops the tools silently if the model's template has no place for them. */
export async function assertTemplateHasTools(llm: LlmSettings, signal: AbortSignal): Promise<void> {
  const { base, fetch } = new HttpTransport(llm, signal);
  const props = await fetch(`${base.replace(/\/v1$/, "")}/props`)
    .then((response) => response.json())
    .catch(() => undefined);
  if (propsSchema.safeParse(props).data?.chat_template_caps.supports_tools !== false) return;
  throw new TroupeError("TOOLS_UNSUPPORTED", `The chat template of ${llm.model} has no tools.`);
}
