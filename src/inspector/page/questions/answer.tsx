import { Lock } from "lucide-react";
import { type KeyboardEvent, type ReactNode, useEffect, useRef, useState } from "react";
import type { QuestionView } from "../../view.js";
import { type ApiResult, request, runPath } from "../state/api.js";
import { useDraft } from "./draft.js";
import { Field, Fields } from "./field.js";
import { argumentsShape, type Draft, editedArguments, type Shape, toAnswer, toDraft, toShape } from "./shape.js";

/** A click or a key that comes sooner after a question has appeared was meant for what was there before. */
const READING_MS = 500;

interface Props {
  run: string;
  question: QuestionView;
  /** Set once the run no longer asks it. */
  isClosed: boolean;
  /** Called when nothing is left to show of a closed question. */
  onDone(wasAnswered: boolean): void;
  /** What is asked. */
  children: ReactNode;
}

export function AnswerForm({ run, question, isClosed, onDone, children }: Props) {
  const { approval, review, schema, parameters, problem, needsResume, locked } = question;
  const takesVerdict = Boolean(approval || review);
  const shape = schema && !takesVerdict ? toShape(schema) : undefined;
  const editShape = argumentsShape(parameters);
  const { entered, change, keepAsSent } = useDraft(run, question);
  const draft = entered ?? { answer: shape ? toDraft(shape) : "" };
  const text = typeof draft.answer === "string" ? draft.answer : "";
  const isEditing = draft.edits !== undefined;
  const form = useRef<HTMLFormElement>(null);
  const [outcome, setOutcome] = useState<"sending" | "empty" | ApiResult<unknown>>();
  const reply = typeof outcome === "object" ? outcome : undefined;
  const isTaken = reply !== undefined && reply.error === undefined;
  const isLost =
    isClosed && !isTaken && outcome !== "sending" && Boolean(reply ?? (shape ? entered : text || isEditing));
  const isBlocked = !useWasSeen() || isClosed || isTaken || outcome === "sending" || Boolean(locked);
  const hasFields = !locked || entered !== undefined;
  useEffect(() => {
    if (isClosed && !isLost && outcome !== "sending") onDone(isTaken);
  }, [isClosed, isLost, isTaken, outcome, onDone]);

  const send = async (answer: unknown): Promise<void> => {
    if (isBlocked) return;
    keepAsSent(draft);
    setOutcome("sending");
    // Null would be no answer at all, so it goes as the text of its JSON.
    const body = JSON.stringify({ question: question.id, answer: answer ?? "null" });
    setOutcome(await request(runPath(run, "answer"), { method: "POST", body }));
  };
  const submit = (): void => {
    if (takesVerdict || isBlocked || !form.current?.reportValidity()) return;
    const isText = !shape || (shape.kind === "text" && !shape.isOptional);
    if (isText && text.trim() === "") setOutcome("empty");
    // JSON goes as it was typed, so that "5" and 5 differ.
    else void send(!shape || (shape.kind === "json" && text) ? text : toAnswer(shape, draft.answer));
  };
  // In a review, "yes, ..." accepts what there is and asks for more.
  const asksForMore = review && text.trim() !== "";
  const approve = (): void => {
    if (!form.current?.reportValidity()) return;
    const changed = isEditing ? editedArguments(editShape, approval?.arguments, draft.edits) : undefined;
    void send(asksForMore ? `yes, ${text.trim()}` : { approved: true, arguments: changed });
  };
  const enter = (part: { answer: Draft } | { edits: Draft }): void => {
    change({ ...draft, ...part });
    if (outcome === "empty") setOutcome(undefined);
  };
  const toggleEditing = (): void =>
    enter({ edits: isEditing ? undefined : toDraft(editShape, approval?.arguments ?? {}) });
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.key !== "Enter") return;
    const isShortcut = event.ctrlKey || event.metaKey;
    const isInField = event.target instanceof HTMLInputElement;
    if (isShortcut || isInField) event.preventDefault();
    // A key that is held down would go on to the next question.
    if ((isShortcut || isInField) && !event.repeat && !event.nativeEvent.isComposing) submit();
  };
  const button = (label: string, act: () => void, className = "button primary") => (
    // So would the second half of a double click.
    <button type="button" className={className} disabled={isBlocked} onClick={({ detail }) => detail < 2 && act()}>
      {label}
    </button>
  );
  const rejection = isLost ? describeLoss(reply) : (reply?.error ?? problem);
  return (
    <form ref={form} onKeyDown={onKeyDown} onSubmit={(event) => event.preventDefault()}>
      <div className="content">
        {isEditing && (
          <>
            <Root name="Arguments" shape={editShape} draft={draft.edits} onChange={(edits) => enter({ edits })} />
            <p className="muted">As the model gave them:</p>
          </>
        )}
        {children}
        {shape && hasFields && (
          <Root name="Answer" shape={shape} draft={draft.answer} onChange={(answer) => enter({ answer })} />
        )}
      </div>
      <footer>
        {rejection && !isTaken && (
          <p className="callout bad" role="alert">
            {rejection}
          </p>
        )}
        {outcome === "empty" && !isClosed && (
          <p className="callout" role="alert">
            The box is empty. {button("Send an empty answer", () => send(text), "link")}
          </p>
        )}
        {locked && !isClosed && (
          <p className="locked">
            <Lock size={13} /> {locked}
          </p>
        )}
        {needsResume && !locked && !isClosed && (
          <p className="muted">The run has stopped. Send an answer, and then resume the run to use it.</p>
        )}
        <div className="send" hidden={!hasFields && !isLost}>
          {!shape && (
            <textarea
              rows={1}
              aria-label={approval ? "Reason for refusing" : review ? "What to change" : "Answer"}
              placeholder={approval ? "Why not? (optional)" : review ? "What should change? (optional)" : "Your answer"}
              value={text}
              onChange={({ target }) => enter({ answer: target.value })}
            />
          )}
          {isLost ? (
            <button
              key="dismiss"
              type="button"
              className="button"
              onClick={({ detail }) => detail < 2 && onDone(false)}
            >
              Dismiss
            </button>
          ) : takesVerdict ? (
            <>
              {approval && button(isEditing ? "Undo edits" : "Edit", toggleEditing, "button")}
              {button("Refuse", () => send({ approved: false, reason: text.trim() || undefined }), "button")}
              {button(isEditing ? "Approve as edited" : asksForMore ? "Approve, then change" : "Approve", approve)}
            </>
          ) : (
            button("Send", submit)
          )}
        </div>
      </footer>
    </form>
  );
}

function Root(props: { name: string; shape: Shape; draft: Draft; onChange(draft: Draft): void }) {
  return props.shape.kind === "object" ? <Fields {...props} /> : <Field {...props} />;
}

/** False until the question has been on the page for a moment. */
function useWasSeen(): boolean {
  const [wasSeen, setWasSeen] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setWasSeen(true), READING_MS);
    return () => clearTimeout(timer);
  }, []);
  return wasSeen;
}

function describeLoss(reply: ApiResult<unknown> | undefined): string {
  if (reply?.status === 0)
    return "This question is closed. The connection failed, so it is not known whether your answer was the one used.";
  return "This question was answered elsewhere, or is no longer asked. Your answer was not used.";
}
