import { ChevronRight, X } from "lucide-react";
import { use } from "react";
import { escapeInvisible } from "../../../human/visible.js";
import type { Charge } from "../../../run/budget/ledger.js";
import type { SearchHit, StepDetail, StepView } from "../../view.js";
import { ActorName, Avatar } from "../parts/actor.js";
import { Command, IconButton } from "../parts/controls.js";
import { clock, count, dollars, duration } from "../parts/format.js";
import { Found, Marked } from "../parts/found.js";
import { Badge, kinds, stepStatus } from "../parts/status.js";
import { StreamingText } from "../parts/text.js";
import { runPath, useApi } from "../state/api.js";
import { type RunModel, stepDuration } from "../state/model.js";
import { go } from "../state/route.js";
import { waitNames } from "../timeline/tracks.js";
import { Block, Prompt, Recent, Section, StepRow, ToolLabel } from "./parts.js";
import "./step.css";

export function StepPanel({ model, id }: { model: RunModel; id: string }) {
  const step = model.steps.get(id);
  return (
    <aside className="step" aria-label="Step">
      <header>
        {step && <Avatar model={model} actor={step.actor} />}
        <div className="trail">
          {step && <ActorName model={model} actor={step.actor} />}
          {(step ? model.ancestors(step) : []).map((outer) => (
            <button key={outer.id} type="button" className="link" onClick={() => go({ step: outer.id })}>
              <ChevronRight size={12} /> {outer.title}
            </button>
          ))}
          <h2>
            {step && <ChevronRight size={12} />} {step?.title ?? "Step"}
          </h2>
        </div>
        {step && <Badge status={stepStatus[step.state]} />}
        <IconButton icon={X} label="Close the step" onClick={() => go({ step: undefined })} />
      </header>
      <div key={id} className="details">
        {step ? <Details model={model} step={step} /> : <p className="muted">This run has no such step.</p>}
      </div>
    </aside>
  );
}

function useDetail(model: RunModel, step: StepView | undefined) {
  return useApi<StepDetail>(step && runPath(model.run.key, "step", { id: step.id }), step);
}

function Details({ model, step }: { model: RunModel; step: StepView }) {
  const reply = useDetail(model, step);
  const inside = model.childSteps(step.id);
  // Most turns are about one call, whose prompt should not be a further click away.
  const lastCall = inside.findLast(({ kind }) => kind === "call" || kind === "answer");
  const last = useDetail(model, lastCall)?.value;
  const detail = reply?.value;
  const found = use(Found);
  // A hit is marked only in the part of the step that it was found in.
  const hitIn = (...parts: SearchHit["where"][]) =>
    found?.step === step.id && parts.includes(found.where) ? found : undefined;
  return (
    <>
      <StepFigures step={step} charges={model.chargesWithin(step)} />
      {reply?.error && <p className="callout bad">{reply.error}</p>}
      <Found value={hitIn("error")}>
        {detail?.error && (
          <p className="callout bad">
            <Marked text={detail.error} />
          </p>
        )}
        {detail && detail.notes.length > 0 && (
          <p className="callout">
            <Marked text={detail.notes.join("\n")} />
          </p>
        )}
      </Found>
      {detail && detail.wokenBy.length > 0 && (
        <Section title="Woken by">
          <Recent items={detail.wokenBy} noun="messages">
            {({ id, actor, cause, content }) => (
              <button
                type="button"
                className="woken"
                title="Show it in the conversation"
                onClick={() => go({ view: undefined, actor: undefined, message: id })}
              >
                <span>
                  <ActorName model={model} actor={actor} /> {cause && <span className="chip">{cause}</span>}
                </span>
                <span className="excerpt">{content.slice(0, 400)}</span>
              </button>
            )}
          </Recent>
        </Section>
      )}
      {inside.length > 0 && (
        <Section title="Steps inside">
          <Recent items={inside} noun="steps">
            {(inner) => <StepRow model={model} step={inner} />}
          </Recent>
        </Section>
      )}
      {last?.prompt && !detail?.prompt && (
        <Found value={undefined}>
          <Retries detail={last} />
          <Request detail={last} title={inside.length > 1 ? "Last prompt" : "Prompt"} />
        </Found>
      )}
      <Found value={hitIn("error")}>{detail && <Retries detail={detail} />}</Found>
      <Found value={hitIn("prompt", "tool")}>{detail && <Request detail={detail} title="Prompt" />}</Found>
      <Found value={hitIn("reply", "tool", "result")}>{detail && <StepOutput model={model} detail={detail} />}</Found>
      {detail?.fork && (
        <Section title="Fork from here">
          <Command text={detail.fork} />
        </Section>
      )}
    </>
  );
}

function StepFigures({ step, charges }: { step: StepView; charges: readonly Charge[] }) {
  const sum = (of: "inputTokens" | "outputTokens" | "cachedInputTokens" | "cacheWriteTokens" | "cost"): number =>
    charges.reduce((total, charge) => total + (charge[of] ?? 0), 0);
  const about = charges.some(({ estimated }) => estimated) ? "≈ " : "";
  const waited = Object.entries(waitNames).map(([on, name]) => {
    const time = step.waits?.reduce((total, wait) => total + (wait.on === on ? wait.to - wait.from : 0), 0);
    return [`Waited ${name}`, time && duration(time)];
  });
  const figures = [
    ["Kind", kinds[step.kind][1]],
    ["Round", step.round],
    ["Started", clock(step.start)],
    ["Took", step.end && duration(stepDuration(step))],
    ["Tokens in", charges.length && about + count(sum("inputTokens"))],
    ["Cached", sum("cachedInputTokens") && count(sum("cachedInputTokens"))],
    ["Cache writes", sum("cacheWriteTokens") && count(sum("cacheWriteTokens"))],
    ["Tokens out", charges.length && about + count(sum("outputTokens"))],
    ["Cost", charges.length && dollars(charges.some(({ cost }) => cost === null) ? null : sum("cost"))],
    ...waited,
  ].filter(([, value]) => value);
  return (
    <dl className="figures">
      {figures.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

function Retries({ detail: { retries } }: { detail: StepDetail }) {
  if (retries.length === 0) return null;
  return (
    <Section title="Retries">
      <Recent items={retries} noun="retries" textOf={({ reason }) => reason}>
        {({ time, reason, wait }) => (
          <p className="callout">
            <span className="muted">{`${clock(time)} · tried again after ${duration(wait)}\n`}</span>
            <Marked text={reason} />
          </p>
        )}
      </Recent>
    </Section>
  );
}

function Request({ detail: { prompt, tools, input }, title }: { detail: StepDetail; title: string }) {
  return (
    <>
      {prompt && (
        <Section title={title} copy={JSON.stringify(prompt, null, 2)}>
          <Prompt messages={prompt} />
          {tools && tools.length > 0 && <p className="muted">Tools offered: {tools.join(", ")}</p>}
        </Section>
      )}
      {input !== undefined && (
        <Section title="Arguments" copy={input}>
          <Block text={escapeInvisible(input)} />
        </Section>
      )}
    </>
  );
}

function StepOutput({ model, detail: { id, kind, output, toolCalls = [] } }: { model: RunModel; detail: StepDetail }) {
  const stream = model.streams.get(id);
  const title = kind === "call" ? "Reply" : kind === "answer" ? "Answer" : "Result";
  return (
    <>
      {(output || stream) && (
        <Section title={title} copy={output}>
          {stream ? <StreamingText {...stream} /> : <Block text={output ?? ""} />}
        </Section>
      )}
      {toolCalls.length > 0 && (
        <Section title="Tool calls">
          <Recent items={toolCalls} noun="calls" textOf={(call) => call.arguments}>
            {(call) => (
              <Block label={<ToolLabel name={call.name} step={call.step} />} text={escapeInvisible(call.arguments)} />
            )}
          </Recent>
        </Section>
      )}
    </>
  );
}
