import { capabilitiesOf } from "../../config/api-types.js";
import { TroupeError } from "../../util/errors.js";
import { estimateFiles } from "../context-window.js";
import type { ChatReply, ChatRequest, Layer } from "../layer.js";
import type { Model } from "../models.js";
import type { ChatFile, Provider } from "../provider.js";
import { filterStart, type ReadStart } from "../stream-start.js";
import { callsInText, callTag, formatPrompt, inNativeForm, type PromptForm, withIds } from "../tool-form.js";
import { replyEmitter } from "./provider.js";

export function hasNativeTools({ llm, refusesTools }: Model, { takesTools }: Provider): boolean {
  return Boolean(takesTools) && llm.native_tools !== false && !refusesTools;
}

/** Turns the prompt into messages that the provider accepts. Without native tools, tools and their calls are text. */
export const textProtocol: Layer<ChatRequest, ChatReply> = async (request, next, step) => {
  const { model, parts, tools, estimate } = request;
  const { llm } = model;
  const provider = request.provider ?? (await model.provider());
  const isNative = Boolean(tools) && hasNativeTools(model, provider);
  const form = chooseForm(request, provider, isNative);
  const messages = formatPrompt(isNative ? inNativeForm(parts, llm) : parts, form, tools);
  const files = messages.some((message) => message.files) ? messages.flatMap((message) => message.files ?? []) : [];
  if (files[0] && !provider.takesFiles) throw cannotTake(model, files[0]);
  // Vendors count a page very differently, so a count below the estimate for PDFs is no sign of a cut prompt.
  const prompt = { parts, tools, form, messages, estimate: Math.max(estimate - estimateFiles(files), 0) };
  request.onSend?.(prompt);
  const stream = tools && !isNative ? filterStart(replyEmitter(request, step), unlessCall) : undefined;
  const reply = await next({
    ...request,
    emit: stream?.emit ?? request.emit,
    parts: messages,
    // A server that holds the reply to a schema leaves no way to call a tool.
    schema: llm.schema_mode === false || tools ? undefined : request.schema,
    tools: isNative ? tools : undefined,
  });
  const { answer, nativeToolCalls, response } = reply;
  const called = answer.toolCalls
    ? { text: answer.text, toolCalls: answer.toolCalls }
    : tools && callsInText(answer.text, tools, !isNative);
  if (!called) stream?.flush(answer.text);
  // Extra fields are needed only to send tool results back.
  if (!called)
    return {
      answer: answer.by ? { ...answer, extra: undefined, by: undefined } : answer,
      prompt,
      response,
      charge: undefined,
    };
  if (called.text !== answer.text) replyEmitter(request, step)({ type: "reset" });
  const toolCalls = withIds(called.toolCalls, step.path);
  return { answer: { ...answer, text: called.text, toolCalls }, prompt, response, nativeToolCalls };
};

/** A reply that begins with a call is not streamed, since a chat would show it to the user. */
function unlessCall(text: string): ReturnType<ReadStart> {
  const start = text.trimStart();
  return start.startsWith(callTag) ? false : callTag.startsWith(start) ? undefined : text;
}

function cannotTake({ llm }: Model, { name }: ChatFile): TroupeError {
  return new TroupeError(
    "MODEL_REFUSED",
    `The provider of ${llm.model} (api_type: ${llm.api_type}) takes no PDF, so the request with ${name} was not sent. ` +
      "Pass the document's text as a text file or its pages as images, or use a provider that takes PDFs. " +
      "A provider of your own says so with takesFiles: true.",
  );
}

function chooseForm(
  { model: { llm }, parts, tools, asGiven, isRewritten, speaker }: ChatRequest,
  provider: Provider,
  isNative: boolean,
): PromptForm[] {
  const form: PromptForm[] = isRewritten ? ["byMiddleware"] : [];
  if (!isNative && (tools || parts.some(({ toolCalls }) => toolCalls))) form.push("toolsAsText");
  if (!isNative && tools) form.push("callsShown");
  if (!isNative && tools && speaker) form.push("toolReminder");
  if (llm.use_system_prompt === false) form.push("noSystem");
  else if (asGiven && (provider.takesAnyOrder ?? capabilitiesOf(llm.api_type).takesAnyOrder) && (isNative || !tools))
    form.push("asGiven");
  return form;
}
