import { ask } from "../../agent/loop.js";
import type { PromptPart } from "../../llm/chat.js";
import { clip } from "../../util/text.js";
import { imagesAfter, sendsPdfs, toPromptPart } from "../attachments.js";
import { bindTooling } from "../chatdev/tools/bind.js";
import { type LoadContext, type NodeExecution, type NodeHandler, workspace } from "../compiled-workflow.js";
import type { ConfigOf } from "../file/schema.js";
import { type MemoryStore, memoryBlock, resolveMemories } from "../memory.js";
import { emptyMessage, labelledText, messageText, type NodeOutput, type WorkflowMessage } from "../message.js";
import { loadSkills, recordedSkills, SkillSet } from "../skills.js";
import { resolveModel } from "./model.js";
import { retryPolicy } from "./retry.js";

const reflectionIntro =
  "Below is an exchange, followed by an instruction about its answer. Reply with the new answer alone.";

export function agentHandler(
  id: string,
  window: number,
  config: ConfigOf<"agent">,
  stores: ReadonlyMap<string, MemoryStore>,
  loadContext: LoadContext,
): NodeHandler {
  const { report } = loadContext;
  const { identity, params } = resolveModel(id, config, report);
  const requestOptions = { params, retry: retryPolicy(config, report), asGiven: true };
  const tooling = bindTooling(config.tooling, loadContext);
  const skills = loadSkills(config, loadContext);
  const memories = resolveMemories(config, stores, report);
  const writes = memories.flatMap(({ store, write }) => (write ? store : []));
  loadContext.checks.push((context) =>
    context.check(identity).catch((error) => Promise.reject(context.withLocation(error, id))),
  );
  if (config.tooling.length > 0 || skills.length > 0)
    loadContext.checks.push((context) => context.expectTools(identity));

  async function answer(input: readonly WorkflowMessage[], execution: NodeExecution): Promise<NodeOutput> {
    const { context } = execution;
    const caller = context.callerFor(identity);
    const own = await tooling.toolsFor(execution);
    const skillSet = new SkillSet(recordedSkills(skills, config, execution), own);
    const system = [config.role, skillSet.guide].filter(Boolean).join("\n\n");
    const memory = await memoryBlock(memories, "gen", input, execution);
    const takesFiles = await sendsPdfs(input, caller);
    const parts = buildPrompt(input, memory, (message) => toPromptPart(message, execution, takesFiles));
    const trace: WorkflowMessage[] = [];

    const text = await ask(caller, [...(system ? [{ role: "system", content: system } as const] : []), ...parts], {
      requestOptions,
      tools: skillSet.tools,
      maxToolRounds: config.params.tool_loop_limit,
      afterEachCall: (call) => skillSet.follow(call),
      async afterRound(round) {
        const { content, toolCalls = [], extra, by } = round;
        trace.push({ role: "assistant", text: content, source: id, toolCalls: [...toolCalls], extra, by });
        return imagesAfter(toolCalls, execution);
      },
    });
    const about = writes.length > 0 ? clip(context.run.secrets.scrub(input.map(messageText).join(" ")), 240) : "";
    return {
      role: "assistant",
      text: config.thinking ? await reflect(input, text, config.thinking.config.reflection_prompt, execution) : text,
      ...(window !== 0 && trace.length > 0 && { trace }),
      ...(writes.length > 0 && { about }),
    };
  }

  function buildPrompt(
    input: readonly WorkflowMessage[],
    memory: string,
    toPart: (message: WorkflowMessage) => PromptPart,
  ): PromptPart[] {
    if (config.input_mode === "prompt")
      return [{ role: "user", content: [memory, labelledText(input)].filter(Boolean).join("\n\n") }];
    const parts: PromptPart[] = [];
    for (const [index, message] of (input.length > 0 ? input : [emptyMessage]).entries()) {
      // If the window is too small, the first message, the kept ones and the newest two stay.
      const droppable = index > 0 && index < input.length - 2 && !message.keep && message.role !== "system";
      // Spread syntax would give each part its own shape in V8, which makes long prompts slow to compare.
      parts.push(Object.assign(toPart(message), { droppable }));
    }
    const last = parts.findLastIndex(({ role }) => role === "user");
    if (memory) parts.splice(last < 0 ? parts.length : last, 0, { role: "user", content: memory });
    return parts;
  }

  async function reflect(
    input: readonly WorkflowMessage[],
    draft: string,
    instruction: string,
    execution: NodeExecution,
  ): Promise<string> {
    const memory = await memoryBlock(memories, "post_gen_thinking", input, execution);
    const caller = execution.context.callerFor(identity);
    const takesFiles = await sendsPdfs(input, caller);
    const shown =
      config.input_mode === "prompt" ? [] : input.map((message) => toPromptPart(message, execution, takesFiles));
    const asked = labelledText(
      input.map((message, index) =>
        shown[index] ? { ...message, text: shown[index].content, attachments: [] } : message,
      ),
    );
    const sections = [
      reflectionIntro,
      memory,
      config.role && `SYSTEM: ${config.role}`,
      `USER: ${asked}`,
      `ASSISTANT: ${draft}`,
      instruction,
    ];
    const files = shown.flatMap((part) => part.files ?? []);
    const prompt: PromptPart = {
      role: "user",
      content: sections.filter(Boolean).join("\n\n"),
      images: shown.flatMap(({ images = [] }) => images),
      ...(files.length > 0 && { files }),
    };
    return ask(caller, [prompt], { requestOptions });
  }

  return {
    identity,
    writes,
    givesAnswer: !config.thinking,
    shares: [...memories.map(({ store }) => store.shared), ...(tooling.hasEffects ? [workspace] : [])],
    run: async (input, execution) => [await answer(input, execution)],
  };
}
