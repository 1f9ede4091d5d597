// An ordinary useChat page. Only the two requests for the history and for a cancel are particular to Troupe.
import { useChat } from "@ai-sdk/react";
import {
  DefaultChatTransport,
  getToolName,
  isToolUIPart,
  lastAssistantMessageIsCompleteWithApprovalResponses,
  type UIMessage,
} from "ai";
import { useEffect, useRef, useState } from "react";
import { createRoot } from "react-dom/client";

// The id is in the address, so a reload finds the same thread.
location.hash ||= crypto.randomUUID();
addEventListener("hashchange", () => location.hash.slice(1) === id || location.reload());
const id = location.hash.slice(1);
const thread = `/api/chat/${encodeURIComponent(id)}`;
// With ?replay, the answer arrives even if it ends between this request and the next.
const transport = new DefaultChatTransport({
  prepareReconnectToStreamRequest: () => ({ api: `${thread}/stream?replay` }),
});
const suggestions = ["Where is my kettle?", "Please refund order 1057."];

interface Saved {
  messages: UIMessage[];
  status: string;
}

function Chat({ saved }: { saved: Saved }) {
  const { messages, status, error, sendMessage, regenerate, addToolApprovalResponse } = useChat({
    id,
    transport,
    messages: saved.messages,
    resume: saved.status === "running",
    sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
  });
  const [text, setText] = useState("");
  const end = useRef<HTMLDivElement>(null);
  useEffect(() => void end.current?.scrollIntoView());
  const isBusy = status === "submitted" || status === "streaming";

  function send(message: string) {
    if (isBusy || message.trim() === "") return;
    void sendMessage({ text: message });
    setText("");
  }

  return (
    <>
      <header>
        <h1>Support desk</h1>
        <a href="/">New chat</a>
      </header>
      <main aria-live="polite">
        {messages.length === 0 && (
          <div className="start">
            <p>Ask about an order, or for a refund.</p>
            {suggestions.map((suggestion) => (
              <button type="button" key={suggestion} onClick={() => send(suggestion)}>
                {suggestion}
              </button>
            ))}
          </div>
        )}
        {messages.map((message) => (
          <article key={message.id} className={message.role}>
            {message.parts.map((part, index) => (
              <Part key={index} part={part} onVerdict={(id, approved) => addToolApprovalResponse({ id, approved })} />
            ))}
          </article>
        ))}
        {isBusy && <small>Working…</small>}
        {error && (
          <div role="alert">
            {describe(error)}
            <button type="button" onClick={() => regenerate()}>
              Try again
            </button>
          </div>
        )}
        <div ref={end} />
      </main>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          send(text);
        }}
      >
        <input
          aria-label="Message"
          placeholder="Write a message"
          value={text}
          onChange={(event) => setText(event.target.value)}
        />
        {isBusy ? (
          // useChat's own stop() only disconnects.
          <button type="button" key="stop" onClick={() => fetch(`${thread}/cancel`, { method: "POST" })}>
            Stop
          </button>
        ) : (
          <button type="submit" className="primary">
            Send
          </button>
        )}
      </form>
    </>
  );
}

const toolStates: Record<string, string> = {
  "output-available": "done",
  "output-denied": "refused",
  "output-error": "failed",
};

function Part({
  part,
  onVerdict,
}: {
  part: UIMessage["parts"][number];
  onVerdict(id: string, approved: boolean): void;
}) {
  if (part.type === "text") {
    const role = part.providerMetadata?.troupe?.role;
    return (
      <div>
        {typeof role === "string" && <small>{role}</small>}
        <p>{part.text}</p>
      </div>
    );
  }
  if (!isToolUIPart(part)) return null;
  if (part.state !== "approval-requested")
    return <small className="tool">{`${getToolName(part)}: ${toolStates[part.state] ?? "running"}`}</small>;
  return (
    <section>
      <strong>As the manager, do you approve this?</strong>
      <code>{`${getToolName(part)} ${JSON.stringify(part.input)}`}</code>
      <button type="button" className="primary" onClick={() => onVerdict(part.approval.id, true)}>
        Approve
      </button>
      <button type="button" onClick={() => onVerdict(part.approval.id, false)}>
        Refuse
      </button>
    </section>
  );
}

/** useChat gives the whole body of a response that has an error status. */
function describe({ message }: Error): string {
  return message.startsWith('{"error"') ? JSON.parse(message).error.message : message;
}

const root = createRoot(document.getElementById("root") as HTMLElement);
const response = await fetch(thread);
root.render(
  response.ok ? (
    <Chat saved={await response.json()} />
  ) : (
    <div role="alert">{describe(new Error(await response.text()))}</div>
  ),
);
