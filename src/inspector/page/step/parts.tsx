import { Braces } from "lucide-react";
import { type ReactNode, use, useState } from "react";
import { escapeInvisible } from "../../../human/visible.js";
import type { ChatMessage } from "../../../llm/provider.js";
import type { StepView } from "../../view.js";
import { CopyButton } from "../parts/controls.js";
import { count, duration, tokens } from "../parts/format.js";
import { Found, locate } from "../parts/found.js";
import { Badge, kinds, stepStatus } from "../parts/status.js";
import { Plain } from "../parts/text.js";
import { type RunModel, stepDuration } from "../state/model.js";
import { go } from "../state/route.js";

export function Section({ title, copy, children }: { title: string; copy?: string; children: ReactNode }) {
  return (
    <section aria-label={title}>
      <h3>
        {title} {copy !== undefined && <CopyButton text={copy} what={`the ${title.toLowerCase()}`} />}
      </h3>
      {children}
    </section>
  );
}

export function Block({ label, text }: { label?: ReactNode; text: string }) {
  return (
    <div className="block">
      {label && (
        <header>
          {label} <CopyButton text={text} what="this text" />
        </header>
      )}
      {text && <Plain text={text} />}
    </div>
  );
}

/** Shows the last few of a list that may be thousands long, and the item whose `textOf` has the search hit. */
export function Recent<T>({
  items,
  noun,
  textOf,
  children,
}: {
  items: readonly T[];
  noun: string;
  textOf?(item: T): string;
  children(item: T): ReactNode;
}) {
  const [length, setLength] = useState(12);
  const hidden = Math.max(0, items.length - length);
  const hit = use(Found);
  const matches = hit && textOf ? items.map((item) => locate(textOf(item), hit)) : [];
  const exact = matches.findIndex((match) => match?.isExact);
  const found = exact < 0 ? matches.findLastIndex(Boolean) : exact;
  return (
    <>
      {found >= 0 && found < hidden && <div>{children(items[found] as T)}</div>}
      {hidden > 0 && (
        <button type="button" className="more" onClick={() => setLength(length + 100)}>
          Show earlier {noun} <span className="muted">{count(hidden)} left</span>
        </button>
      )}
      {items.slice(hidden).map((item, index) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: these lists only grow at their end
        <div key={hidden + index}>{children(item)}</div>
      ))}
    </>
  );
}

const callText = (call: NonNullable<ChatMessage["toolCalls"]>[number]): string => `${call.arguments}\n${call.result}`;

export function Prompt({ messages }: { messages: readonly ChatMessage[] }) {
  return (
    <Recent
      items={messages}
      noun="parts"
      textOf={({ content, toolCalls = [] }) => [content, ...toolCalls.map(callText)].join("\n")}
    >
      {({ role, content, images = [], files = [], toolCalls = [] }) => (
        <>
          <Block
            label={role}
            text={[
              content,
              ...images.map((image) => `[image ${image}]`),
              ...files.map(({ name, data }) => `[PDF ${name} ${data}]`),
            ].join("\n")}
          />
          <Recent items={toolCalls} noun="calls" textOf={callText}>
            {(call) => (
              <>
                <Block label={<ToolLabel name={call.name} />} text={escapeInvisible(call.arguments)} />
                <Block label={`result of ${call.name}`} text={call.result} />
              </>
            )}
          </Recent>
        </>
      )}
    </Recent>
  );
}

export function ToolLabel({ name, step }: { name: string; step?: string }) {
  return (
    <span>
      <Braces size={12} /> {name}
      {step !== undefined && (
        <button type="button" className="link" onClick={() => go({ step })}>
          Open the result
        </button>
      )}
    </span>
  );
}

export function StepRow({ model, step }: { model: RunModel; step: StepView }) {
  const charges = model.chargesWithin(step);
  const [Icon, kind] = kinds[step.kind];
  const retries = step.waits?.filter(({ on }) => on === "retry").length ?? 0;
  return (
    <button type="button" className="step-row" onClick={() => go({ step: step.id })}>
      <Icon size={14} aria-label={kind} /> <span className="title">{step.title}</span>
      {retries > 0 && <Badge status={["attention", retries === 1 ? "1 retry" : `${retries} retries`]} />}
      {step.state !== "done" && <Badge status={stepStatus[step.state]} />}
      <span className="muted">
        {[charges.length > 0 && tokens(charges), step.end && duration(stepDuration(step))].filter(Boolean).join(" · ")}
      </span>
    </button>
  );
}
