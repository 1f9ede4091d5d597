import { ArrowRight, Code, PanelRightOpen } from "lucide-react";
import { memo, use, useState } from "react";
import type { MessageView, StepView } from "../../view.js";
import { ActorName, Avatar } from "../parts/actor.js";
import { CopyButton, IconButton } from "../parts/controls.js";
import { clip, clock, date } from "../parts/format.js";
import { Found } from "../parts/found.js";
import { Badge, stepStatus } from "../parts/status.js";
import { Data, Plain, Prose, StreamingText } from "../parts/text.js";
import { Slots } from "../slots.js";
import { describeHalt } from "../state/halts.js";
import { isTurn, type RunModel } from "../state/model.js";
import { go } from "../state/route.js";

interface Props {
  model: RunModel;
  message: MessageView;
  isSelected: boolean;
}

export const Message = memo(function Message({ model, message, isSelected }: Props) {
  const hit = use(Found);
  const { MessageTools } = use(Slots);
  // A search hit is marked in the raw text, unless the reader has chosen since.
  const [choice, setChoice] = useState({ isRaw: false, hit: undefined as typeof hit });
  const isRaw = hit && hit !== choice.hit ? true : choice.isRaw;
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
          {MessageTools && <MessageTools model={model} message={message} />}
          <IconButton
            icon={Code}
            label="Raw text"
            aria-pressed={isRaw}
            onClick={() => setChoice({ isRaw: !isRaw, hit })}
          />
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

/** A step that has failed or was cut short, shown where its message would have been. */
export function Halted({ model, step }: { model: RunModel; step: StepView }) {
  return (
    <article className={`message ${step.state}`} aria-label={`${step.actor} ${describeHalt(model, step)}`}>
      <Avatar model={model} actor={step.actor} />
      <header>
        <ActorName model={model} actor={step.actor} />
        {step.kind === "action" && <span className="chip">{step.title}</span>}
        <Badge status={stepStatus[step.state]} />
      </header>
      <div className="body">
        <p className="plain">{step.error ?? `It ${describeHalt(model, step)}.`}</p>
        <button type="button" className="link" onClick={() => go({ step: step.id })}>
          Open its step
        </button>
      </div>
    </article>
  );
}
