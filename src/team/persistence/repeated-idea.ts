import { contentToHash, hashOfInputs } from "../../agent/attachments/attachments.js";
import { everyone, type Message, type MessageFields, type MessageInput, outsideMessage } from "../../agent/message.js";
import type { AgentRun } from "../../agent/services.js";

// A script that runs again from its top passes its idea again. `latest` is the idea that the team has yet to finish.

/** The idea as a message. If it names the paths that `latest` was read from, they need not exist any more. */
export function readIdea(idea: MessageInput, send_to: MessageFields["send_to"], latest: Message | undefined): Message {
  try {
    return outsideMessage(idea, send_to);
  } catch (error) {
    if (!latest?.readFrom || typeof idea === "string") throw error;
    const message = outsideMessage({ ...idea, images: latest.images, files: latest.files }, send_to);
    if (message.content !== latest.content || hashOfInputs(idea) !== latest.readFrom) throw error;
    return message;
  }
}

export function isSameIdea({ secrets, reporter }: AgentRun, latest: Message, idea: Message): boolean {
  // By hash, since a saved idea may have a mark in place of a key.
  const isSame = (contentOf: (message: Message) => string): boolean => {
    const hashOf = (message: Message): string =>
      secrets.hashOf(
        JSON.stringify([contentOf(message), message.data, idea.send_to.includes(everyone) || message.send_to]),
      );
    return hashOf(latest) === hashOf(idea);
  };
  if (isSame(contentToHash)) return true;
  if (!idea.readFrom || idea.readFrom !== latest.readFrom || !isSame(({ content }) => content)) return false;
  const what = "A file of the idea has changed since it was read, and the run goes on with what it held then.";
  reporter.warn({}, "RECOVERY", `${what} To send the new content, reword the idea or start a new run.`);
  return true;
}
