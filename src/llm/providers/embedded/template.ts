import type { ChatWrapper, LlamaModel } from "node-llama-cpp";
import { granite } from "./catalog.js";
import type { Runtime } from "./runtime.js";

/**
 * Granite's turns, as its own template writes them. That one fills a missing system message with today's date, which
 * costs 40 tokens and gives the same prompt another answer each day.
 */
const graniteTemplate = [
  "{% if messages[0].role != 'system' %}",
  "{{ '<|start_of_role|>system<|end_of_role|>You are a helpful AI assistant.<|end_of_text|>\n' }}",
  "{% endif %}",
  "{% for message in messages %}",
  "{{ '<|start_of_role|>' + message.role + '<|end_of_role|>' + message.content + '<|end_of_text|>\n' }}",
  "{% endfor %}",
  "{% if add_generation_prompt %}{{ '<|start_of_role|>assistant<|end_of_role|>' }}{% endif %}",
].join("");

/** How a conversation is written out for this model. */
export function chatTemplateFor({ library }: Runtime, weights: LlamaModel): ChatWrapper {
  const { general, tokenizer } = weights.fileInfo.metadata;
  if (general.name === granite.name) return new library.JinjaTemplateChatWrapper({ template: graniteTemplate });
  const isPlainChatMl = general.architecture === "llama" && tokenizer.chat_template?.includes("<|im_start|>");
  // The library blocks for a second while it compares its built-in templates, so it guesses only when it must.
  const guess = isPlainChatMl ? undefined : library.resolveChatWrapper(weights, { warningLogs: false });
  // Its ChatML always adds a start token, which SmolLM2 would read as a second <|im_start|>.
  if (guess && !(guess instanceof library.ChatMLChatWrapper)) return guess;
  return library.resolveChatWrapper(weights, { type: "jinjaTemplate", warningLogs: false });
}
