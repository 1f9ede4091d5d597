import { Check, ChevronLeft, ChevronRight, MessageCircleQuestion, ShieldQuestion } from "lucide-react";
import { useEffect, useEffectEvent, useRef, useState } from "react";
import { escapeInvisible } from "../../../human/visible.js";
import type { QuestionView } from "../../view.js";
import { IconButton } from "../parts/controls.js";
import { isRecord } from "../parts/format.js";
import { useKeys } from "../parts/hooks.js";
import { Plain } from "../parts/text.js";
import type { RunModel } from "../state/model.js";
import { go } from "../state/route.js";
import { AnswerForm } from "./answer.js";
import "./questions.css";

/** Never as Markdown: what is approved must be seen as it is. */
function Arguments({ value }: { value: unknown }) {
  const fields = isRecord(value) ? Object.entries(value) : [];
  if (fields.length === 0) return <Plain text={escapeInvisible(JSON.stringify(value, null, 2))} />;
  return (
    <dl className="fields">
      {fields.map(([name, field]) => (
        <div key={name}>
          <dt>{escapeInvisible(name)}</dt>
          <dd>
            <Plain
              text={escapeInvisible(
                typeof field === "string" && field.includes("\n") ? field : JSON.stringify(field, null, 2),
              )}
            />
          </dd>
        </div>
      ))}
    </dl>
  );
}

const FIELDS = "form :is(input, textarea, select)";

/**
 * The open questions, one at a time, below whichever view is shown. The one that is shown stays until its form is done
 * with it, whatever happens to the others.
 */
export function Questions({ model: { questions, run } }: { model: RunModel }) {
  const ref = useRef<HTMLElement>(null);
  const [shown, setShown] = useState<QuestionView>();
  /** The question that was last answered here. */
  const [answered, setAnswered] = useState<QuestionView>();
  const index = questions.findIndex(({ id }) => id === shown?.id);
  const question = questions[index] ?? shown;
  if (!question && questions[0]) setShown(questions[0]);
  // So that it is shown as it was last seen, once it is closed.
  else if (question !== shown) setShown(question);

  const focus = (preventScroll = false): void => {
    const control = ref.current?.querySelector<HTMLElement>(FIELDS) ?? ref.current;
    control?.focus({ preventScroll });
  };
  useKeys({ a: focus });
  const focusNext = useEffectEvent(() => {
    // Not if the reader has gone on to something else.
    if (answered && document.activeElement === document.body) focus(true);
  });
  const id = question?.id;
  useEffect(() => void (id && focusNext()), [id]);
  const onDone = (wasAnswered: boolean): void => {
    setAnswered(wasAnswered ? question : undefined);
    setShown(undefined);
  };

  const saved = answered?.needsResume && run.state !== "running" && run.reason !== "done" && (
    <p className="saved" role="status">
      <Check size={14} /> Your answer to {answered.role} is saved. Resume the run to use it.
    </p>
  );
  if (!question) return saved;

  const { role, action, approval, review } = question;
  // The last paragraph of a review says what to type, and the page has buttons for that.
  const prompt = review ? question.prompt.slice(0, question.prompt.lastIndexOf("\n\n")) : question.prompt;
  const move = (by: number): void => setShown(questions.at((index + by) % questions.length));
  // Nothing is known of the questions of a run that cannot be read.
  const isClosed = index < 0 && run.state !== "damaged";
  return (
    <>
      {saved}
      <section ref={ref} className="question" aria-label={isClosed ? "Closed question" : "Open question"} tabIndex={-1}>
        <header>
          {approval ? <ShieldQuestion size={16} /> : <MessageCircleQuestion size={16} />}
          <h2 role="alert">
            {approval
              ? `${role} asks to use ${approval.tool}`
              : review
                ? `${role} asks for a review`
                : `Answer as ${role}`}
          </h2>
          {action && <span className="chip">{action}</span>}
          <button type="button" className="link" onClick={() => go({ step: question.step })}>
            Full context
          </button>
          {index >= 0 && questions.length > 1 && (
            <span className="pager">
              <IconButton icon={ChevronLeft} label="Previous question" onClick={() => move(-1)} />
              {index + 1} of {questions.length}
              <IconButton icon={ChevronRight} label="Next question" onClick={() => move(1)} />
            </span>
          )}
        </header>
        <AnswerForm key={id} run={run.key} question={question} isClosed={isClosed} onDone={onDone}>
          <div className={approval ? "asked" : "asked from-end"}>
            <div>{approval ? <Arguments value={approval.arguments ?? {}} /> : <Plain text={prompt} fromEnd />}</div>
          </div>
        </AnswerForm>
      </section>
    </>
  );
}
