import { type KeyboardEvent, useState } from "react";
import type { Verdict } from "../../../human/verdict.js";
import type { QuestionView } from "../../view.js";
import { parseJson } from "../parts/format.js";
import { request, runPath } from "../state/api.js";
import { Field, Fields } from "./field.js";
import { type Draft, toAnswer, toDraft, toShape } from "./shape.js";

/** A draft outlives a refresh, and a refused answer comes back in the question that says what was wrong with it. */
function useDraft(run: string, { id, role, action, schema, problem }: QuestionView, emptyDraft: () => Draft) {
  const [own, sent] = [JSON.stringify([run, id]), JSON.stringify([run, role, action, schema])];
  const [draft, setDraft] = useState(() => {
    const kept = sessionStorage.getItem(own) ?? (problem && sessionStorage.getItem(sent));
    return kept ? (parseJson(kept) as Draft) : emptyDraft();
  });
  const keep = (key: string, value: Draft): void => {
    try {
      sessionStorage.setItem(key, JSON.stringify(value));
    } catch (error) {
      console.warn("The draft is too large to outlive a refresh.", error);
    }
  };
  const change = (next: Draft): void => {
    setDraft(next);
    keep(own, next);
  };
  return { draft, change, keepAsSent: () => keep(sent, draft) };
}

export function AnswerForm({ run, question }: { run: string; question: QuestionView }) {
  const { approval, review, schema } = question;
  const takesVerdict = Boolean(approval || review);
  const shape = schema && !takesVerdict ? toShape(schema) : undefined;
  const { draft, change, keepAsSent } = useDraft(run, question, () => (shape ? toDraft(shape) : ""));
  const [{ isSending, error }, setSending] = useState<{ isSending?: boolean; error?: string }>({});
  const text = String(draft ?? "");
  const verdict = (approved: boolean): Verdict => ({ approved, reason: (!approved && text.trim()) || undefined });
  // In a review, "yes, ..." accepts what there is and asks for more.
  const asksForMore = review && text.trim() !== "";

  const send = async (answer: unknown): Promise<void> => {
    if (isSending) return;
    keepAsSent();
    setSending({ isSending: true });
    // Null would be no answer at all, so it goes as the text of its JSON.
    const body = JSON.stringify({ question: question.id, answer: answer ?? "null" });
    const reply = await request(runPath(run, "answer"), { method: "POST", body });
    if (reply.error) setSending({ error: reply.error });
  };
  const sendByKey = (event: KeyboardEvent<HTMLFormElement>): void => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && !takesVerdict) event.currentTarget.requestSubmit();
  };
  const Root = shape?.kind === "object" ? Fields : Field;
  return (
    <form
      onKeyDown={sendByKey}
      onSubmit={(event) => {
        event.preventDefault();
        void send(shape ? toAnswer(shape, draft) : takesVerdict ? verdict(false) : text);
      }}
    >
      {shape && <Root name="Answer" shape={shape} draft={draft} onChange={change} />}
      {error && (
        <p className="callout bad" role="alert">
          {error}
        </p>
      )}
      <div className="send">
        {!shape && (
          <textarea
            rows={1}
            aria-label={approval ? "Reason for refusing" : review ? "What to change" : "Answer"}
            placeholder={approval ? "Why not? (optional)" : review ? "What should change? (optional)" : "Your answer"}
            value={text}
            onChange={({ target }) => change(target.value)}
          />
        )}
        <button type="submit" className={takesVerdict ? "button" : "button primary"} disabled={isSending}>
          {takesVerdict ? "Refuse" : "Send"}
        </button>
        {takesVerdict && (
          // The second half of a double click would land on the next question.
          <button
            type="button"
            className="button primary"
            disabled={isSending}
            onClick={({ detail }) => detail < 2 && send(asksForMore ? `yes, ${text.trim()}` : verdict(true))}
          >
            {asksForMore ? "Approve, then change" : "Approve"}
          </button>
        )}
      </div>
    </form>
  );
}
