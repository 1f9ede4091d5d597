import type { ChatReply, ChatRequest, Layer } from "../layer.js";
import { filterStart } from "../stream-start.js";
import { replyEmitter } from "./provider.js";

/** A prompt names the sender above each message, and models copy that. This takes the role's own name off its reply. */
export const speakerLabel: Layer<ChatRequest, ChatReply> = (request, next, step) => {
  if (!request.speaker) return next(request);
  const { name, profile } = request.speaker;
  const senders = [name, `${name} to User`, ...(profile ? [`${name} (${profile})`] : [])];
  const labels = senders.flatMap((sender) => [`${sender}:`, `**${sender}:**`, `**${sender}**:`]);
  function withoutLabel(text: string): string {
    const start = text.trimStart();
    const label = labels.find((each) => start.startsWith(each) && /^(\s|$)/.test(start.slice(each.length)));
    return label ? start.slice(label.length).trimStart() : text;
  }
  const stream = filterStart(replyEmitter(request, step), (start) =>
    labels.some((label) => label.startsWith(start.trimStart())) ? undefined : withoutLabel(start) || undefined,
  );
  return next({ ...request, emit: stream.emit }).then((reply) => {
    const text = withoutLabel(reply.answer.text);
    stream.flush(text);
    return { ...reply, answer: { ...reply.answer, text } };
  });
};
