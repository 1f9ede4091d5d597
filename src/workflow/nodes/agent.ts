import { ask } from "../../agent/loop.js";
import type { PromptPart } from "../../llm/chat.js";
import { clip } from "../../util/text.js";
import { imagesAfter, partOf } from "../attachments.js";
import { type Firing, type Loading, type Work, workspace } from "../chart.js";
import type { ConfigOf } from "../file/schema.js";
import { memoryBlock, type Store, storesOf } from "../memory.js";
import { emptyNote, labelled, type Note, type Output, textOf } from "../note.js";
import { recordedSkills, SkillUse, skillsOf } from "../skills.js";
import { bindTooling } from "../tools/bind.js";
import { modelOf } from "./model.js";
import { retryOf } from "./retry.js";

const reflectionLead =
  "Below is an exchange, followed by an instruction about its answer. Reply with the new answer alone.";

export function agentWork(
  id: string,
  window: number,
  config: ConfigOf<"agent">,
  stores: ReadonlyMap<string, Store>,
  loading: Loading,
): Work {
  const { report } = loading;
  const { speaker, params } = modelOf(id, config, report);
  const manner = { params, retry: retryOf(config, report), asGiven: true };
  const tooling = bindTooling(config.tooling, loading);
  const skills = skillsOf(config, loading);
  const memories = storesOf(config, stores, report);
  const writes = memories.flatMap(({ store, write }) => (write ? store : []));
  loading.checks.push((play) => play.check(speaker).catch((error) => Promise.reject(play.withLocation(error, id))));
  if (config.tooling.length > 0 || skills.length > 0) loading.checks.push((play) => play.expectTools(speaker));

  async function answer(input: readonly Note[], firing: Firing): Promise<Output> {
    const { play } = firing;
    const asker = play.callerFor(speaker);
    const own = await tooling.toolsFor(firing);
    const skillUse = new SkillUse(recordedSkills(skills, config, firing), own);
    const system = [config.role, skillUse.guide].filter(Boolean).join("\n\n");
    const memory = await memoryBlock(memories, "gen", input, firing);
    const trace: Note[] = [];

    const text = await ask(
      asker,
      [...(system ? [{ role: "system", content: system } as const] : []), ...promptOf(input, memory, firing)],
      {
        manner,
        tools: skillUse.tools,
        maxToolRounds: config.params.tool_loop_limit,
        afterEachCall: (call) => skillUse.follow(call),
        async afterRound(round) {
          const { content, toolCalls = [], extra, by } = round;
          trace.push({ role: "assistant", text: content, source: id, toolCalls: [...toolCalls], extra, by });
          return imagesAfter(toolCalls, firing);
        },
      },
    );
    const about = writes.length > 0 ? clip(play.run.secrets.scrub(input.map(textOf).join(" ")), 240) : "";
    return {
      role: "assistant",
      text: config.thinking ? await reflect(input, text, config.thinking.config.reflection_prompt, firing) : text,
      ...(window !== 0 && trace.length > 0 && { trace }),
      ...(writes.length > 0 && { about }),
    };
  }

  function promptOf(input: readonly Note[], memory: string, firing: Firing): PromptPart[] {
    if (config.input_mode === "prompt")
      return [{ role: "user", content: [memory, labelled(input)].filter(Boolean).join("\n\n") }];
    const parts: PromptPart[] = [];
    for (const [index, note] of (input.length > 0 ? input : [emptyNote]).entries()) {
      // If the window is too small, the first message, the kept ones and the newest two stay.
      const droppable = index > 0 && index < input.length - 2 && !note.keep && note.role !== "system";
      // Spread syntax would give each part its own shape in V8, which makes long prompts slow to compare.
      parts.push(Object.assign(partOf(note, firing), { droppable }));
    }
    const last = parts.findLastIndex(({ role }) => role === "user");
    if (memory) parts.splice(last < 0 ? parts.length : last, 0, { role: "user", content: memory });
    return parts;
  }

  async function reflect(input: readonly Note[], draft: string, instruction: string, firing: Firing): Promise<string> {
    const memory = await memoryBlock(memories, "post_gen_thinking", input, firing);
    const shown = config.input_mode === "prompt" ? [] : input.map((note) => partOf(note, firing));
    const asked = labelled(
      input.map((note, index) => (shown[index] ? { ...note, text: shown[index].content, attachments: [] } : note)),
    );
    const sections = [
      reflectionLead,
      memory,
      config.role && `SYSTEM: ${config.role}`,
      `USER: ${asked}`,
      `ASSISTANT: ${draft}`,
      instruction,
    ];
    const prompt: PromptPart = {
      role: "user",
      content: sections.filter(Boolean).join("\n\n"),
      images: shown.flatMap(({ images = [] }) => images),
    };
    return ask(firing.play.callerFor(speaker), [prompt], { manner });
  }

  return {
    speaker,
    writes,
    shares: [...memories.map(({ store }) => store.shared), ...(tooling.hasEffects ? [workspace] : [])],
    run: async (input, firing) => [await answer(input, firing)],
  };
}
