import { ArrowRight, Code, PanelRightOpen } from "lucide-react";
import { memo, useState } from "react";
import type { MessageView, StepView } from "../../view.js";
import { ActorName, Avatar } from "../parts/actor.js";
import { CopyButton, IconButton } from "../parts/controls.js";
import { clip, clock, date } from "../parts/format.js";
import { Data, Plain, Prose, StreamingText } from "../parts/text.js";
import { isTurn, type RunModel } from "../state/model.js";
import { go } from "../state/route.js";

interface Props {
  model: RunModel;
  message: MessageView;
  isSelected: boolean;
}

export const Message = memo(function Message({ model, message, isSelected }: Props) {
  const [isRaw, setIsRaw] = useState(false);
  const { id, actor, cause, to, content, step, time, round, label } = message;
  const Body = isRaw ? Plain : message.isData ? Data : Prose;
  const open = (): void => go({ message: id, step });
  return (
    <article
      className="message"
      aria-current={isSelected || undefined}
      aria-label={`Message from ${actor || "outside"}`}
    >
      <Avatar model={model} actor={actor} />
      <header>
        <ActorName model={model} actor={actor} />
        {cause && (
          <button type="button" className="chip" disabled={step === undefined} tabIndex={-1} onClick={open}>
            {cause}
          </button>
        )}
        {to && (
          <span className="to">
            <ArrowRight size={12} aria-label="to" /> {clip(to.join(", "), 80)}
          </span>
        )}
        <span className="when" title={time === undefined ? undefined : date(time)}>
          {[label && /^\d+$/.test(label) ? `#${label}` : "", round && `round ${round}`, time && clock(time)]
            .filter(Boolean)
            .join(" · ")}
        </span>
        <span className="tools">
          <IconButton icon={Code} label="Raw text" aria-pressed={isRaw} onClick={() => setIsRaw(!isRaw)} />
          <CopyButton text={content} what="the message" />
          {step !== undefined && <IconButton icon={PanelRightOpen} label="Open its step" onClick={open} />}
        </span>
      </header>
      <div className="body">{content ? <Body text={content} /> : <span className="muted">No text</span>}</div>
      {message.attachments && <div className="body muted">Attached: {message.attachments.join(", ")}</div>}
    </article>
  );
});

function describeActivity(step: StepView): string {
  if (step.kind === "answer" || step.state === "waiting") return "waiting for an answer";
  if (step.kind === "tool") return `using ${step.title}`;
  return step.kind === "call" ? `asking ${step.title}` : "working";
}

/** A step that is running, shown where its message will appear. */
export function Working({ model, step }: { model: RunModel; step: StepView }) {
  const turn = [...model.ancestors(step), step].findLast(isTurn);
  const stream = model.streams.get(step.id);
  return (
    <article className="message" aria-busy aria-label={`${step.actor} at work`}>
      <Avatar model={model} actor={step.actor} />
      <header>
        <ActorName model={model} actor={step.actor} />
        {turn?.kind === "action" && <span className="chip">{turn.title}</span>}
        <button type="button" className="doing" onClick={() => go({ step: step.id })}>
          {describeActivity(step)}
        </button>
      </header>
      {stream && (
        <div className="body">
          <StreamingText {...stream} />
        </div>
      )}
    </article>
  );
}
