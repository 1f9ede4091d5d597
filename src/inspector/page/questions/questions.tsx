import { ChevronLeft, ChevronRight, Lock, MessageCircleQuestion, ShieldQuestion } from "lucide-react";
import { useRef, useState } from "react";
import { escapeInvisible } from "../../../human/visible.js";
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

/** The open questions, one at a time, below whichever view is shown. */
export function Questions({ model: { questions, run } }: { model: RunModel }) {
  const ref = useRef<HTMLElement>(null);
  const [selected, setSelected] = useState<string>();
  useKeys({ a: () => ref.current?.querySelector<HTMLElement>("form :is(input, textarea, select, button)")?.focus() });
  const index = Math.max(
    0,
    questions.findIndex(({ id }) => id === selected),
  );
  const question = questions[index];
  if (!question) return null;

  const { role, action, approval, review, problem, locked } = question;
  // The last paragraph of a review says what to type, and the page has buttons for that.
  const prompt = review ? question.prompt.slice(0, question.prompt.lastIndexOf("\n\n")) : question.prompt;
  const move = (by: number): void => setSelected(questions.at((index + by) % questions.length)?.id);
  return (
    <section ref={ref} className="question" aria-label="Open question">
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
        {questions.length > 1 && (
          <>
            <IconButton icon={ChevronLeft} label="Previous question" onClick={() => move(-1)} />
            {index + 1} of {questions.length}
            <IconButton icon={ChevronRight} label="Next question" onClick={() => move(1)} />
          </>
        )}
      </header>
      <div key={question.id} className="content">
        <div className={approval ? "asked" : "asked from-end"}>
          <div>{approval ? <Arguments value={approval.arguments ?? {}} /> : <Plain text={prompt} fromEnd />}</div>
        </div>
        {problem && (
          <p className="callout bad" role="alert">
            {problem}
          </p>
        )}
        {!locked && run.state !== "running" && (
          <p className="muted">The run has stopped. Your answer is saved for it.</p>
        )}
        {locked ? (
          <p className="locked">
            <Lock size={13} /> {locked}
          </p>
        ) : (
          <AnswerForm run={run.key} question={question} />
        )}
      </div>
    </section>
  );
}
