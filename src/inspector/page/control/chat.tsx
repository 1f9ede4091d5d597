import { MessageCircle, Play, Plus, SendHorizontal } from "lucide-react";
import { type ReactNode, type SubmitEvent, useEffect, useId, useState } from "react";
import type { ListedThreadView, ThreadView } from "../../control-view.js";
import { Working } from "../conversation/message.js";
import { Empty } from "../parts/controls.js";
import { date, dollars, pluralize } from "../parts/format.js";
import { Badge, runStatus } from "../parts/status.js";
import { Prose } from "../parts/text.js";
import { Questions } from "../questions/questions.js";
import { useRun } from "../state/connection.js";
import type { RunModel } from "../state/model.js";
import { go, routeHash, useRoute } from "../state/route.js";
import { Attachments, LoadError, Problem, submitOnEnter, useLimits } from "./parts.js";
import { studioPath, useFetch, usePoll, useStart, useTargets, useTitle } from "./requests.js";
import { canResume, StopButton, unsavedError, useControl, useStepsOnRunPage } from "./run-controls.js";
import "./chat.css";

/** `#/chat?file=&thread=`. Without a thread, it begins a new one. */
export function Chat() {
  const { file = "", thread } = useRoute<"file" | "thread">();
  useTitle(`Chat with ${file}`);
  useEffect(() => {
    if (thread === undefined) go({ thread: crypto.randomUUID().slice(0, 8) }, "replace");
  }, [thread]);
  return thread === undefined ? null : <Thread key={`${thread} ${file}`} file={file} thread={thread} />;
}

function Thread({ file, thread }: { file: string; thread: string }) {
  const [model, setModel] = useState<{ current?: RunModel }>({});
  const run = model.current?.run;
  const [starts, setStarts] = useState(0);
  const revision = `${starts} ${run?.key} ${run?.state} ${run?.usage.calls} ${model.current?.messages.length}`;
  // Slowly, for what another tab sends.
  const reply = usePoll<ThreadView>(studioPath("thread", { file, id: thread }), () => 5000, revision);
  const [saved, setSaved] = useState<ThreadView>();
  if (reply?.value && reply.value !== saved) setSaved(reply.value);
  const threads = useFetch<ListedThreadView[]>(studioPath("threads", { file }), `${starts} ${run?.state}`)?.value ?? [];
  const targets = useTargets(file);
  const view = targets?.value?.[0];

  const [text, setText] = useState("");
  const [files, setFiles] = useState<File[]>([]);
  const limits = useLimits({ ...view?.target?.caps });
  const budgetId = useId();
  const { start, cancel, isBusy, error } = useStart();
  const isRunning = run?.state === "running";
  const isEmpty = text.trim() === "" && files.length === 0;

  const resume = async (): Promise<void> => {
    if (await start({ file, thread, ...limits.fields })) setStarts((before) => before + 1);
  };
  const send = async (event: SubmitEvent): Promise<void> => {
    event.preventDefault();
    if (isEmpty || isRunning || !(await start({ file, thread, text, ...limits.fields }, files))) return;
    // What was typed meanwhile stays.
    setText((now) => (now.startsWith(text) ? now.slice(text.length) : now));
    setFiles([]);
    setStarts((before) => before + 1);
  };
  const resumeButton = (
    <button type="button" className="button" disabled={isBusy} onClick={({ detail }) => detail < 2 && resume()}>
      <Play size={13} /> Resume
    </button>
  );
  return (
    <div className="chat">
      <header>
        <h1>
          Chat <span className="muted">{file}</span>
        </h1>
        {saved?.usage && (
          <span className="muted">
            {pluralize(saved.usage.calls, "call")} ·{" "}
            {saved.usage.cost === null ? "cost unknown" : dollars(saved.usage.cost)}
          </span>
        )}
        <select aria-label="Thread" value={thread} onChange={({ target }) => go({ thread: target.value })}>
          {!threads.some(({ id }) => id === thread) && <option value={thread}>New thread</option>}
          {threads.map(({ id, updated }) => (
            <option key={id} value={id}>
              {updated > 0 ? `${date(updated)} · ${id}` : id}
            </option>
          ))}
        </select>
        <a className="button" href={routeHash({ page: "chat", file })}>
          <Plus size={13} /> New
        </a>
      </header>
      {saved?.run !== undefined && <Follow key={saved.run} run={saved.run} onUpdate={setModel} />}
      <div className="transcript" role="log" aria-label="Messages">
        <div>
          {saved?.isPartial && <p className="muted">Earlier exchanges are in the list of runs.</p>}
          {saved?.messages.length === 0 && (
            <Empty icon={MessageCircle} title="A new thread">
              <p>The roles remember it from one message to the next, also after a restart.</p>
            </Empty>
          )}
          {saved?.messages.map(({ id, from, content, attachments }) => (
            <article key={id} className={from ? "said" : "said own"} aria-label={`Message from ${from || "you"}`}>
              {from && <b>{from}</b>}
              <Prose text={content} />
              {attachments.length > 0 && <p className="muted">Attached: {attachments.join(", ")}</p>}
            </article>
          ))}
          {model.current && <Exchange model={model.current} resumeButton={resumeButton} />}
        </div>
      </div>
      {model.current && <Questions key={run?.key} model={model.current} />}
      <form
        className="composer"
        aria-label="Send a message"
        onSubmit={send}
        onKeyDown={(event) => submitOnEnter(event, true)}
      >
        <LoadError view={view} />
        <Problem text={error ?? reply?.error ?? targets?.error} />
        <textarea
          rows={1}
          aria-label="Message"
          placeholder="Write a message"
          value={text}
          onChange={({ target }) => setText(target.value)}
        />
        <footer>
          <Attachments files={files} onChange={setFiles} />
          <label className="muted" htmlFor={budgetId} title="For each message">
            Budget $ {limits.input("dollars", budgetId)}
          </label>
          {isBusy && (
            <button type="button" className="button" onClick={({ detail }) => detail < 2 && cancel()}>
              Cancel
            </button>
          )}
          <button type="submit" className="button primary" disabled={isBusy || isRunning || isEmpty}>
            <SendHorizontal size={13} /> {isBusy ? "Sending…" : "Send"}
          </button>
        </footer>
      </form>
    </div>
  );
}

/** Follows the stream of the latest exchange. */
function Follow({ run, onUpdate }: { run: string; onUpdate(model: { current?: RunModel }): void }) {
  const state = useRun(run);
  useEffect(() => onUpdate({ current: state.model }), [state, onUpdate]);
  return null;
}

/** What the latest exchange is doing, or how it has ended. */
function Exchange({ model, resumeButton }: { model: RunModel; resumeButton: ReactNode }) {
  const { run } = model;
  const control = useControl(run);
  useStepsOnRunPage(run.key);
  const status = runStatus(run);
  const calls = run.state === "running" ? [...model.open.values()].filter(({ kind }) => kind === "call") : [];
  return (
    <>
      {calls.map((call) => (
        <Working key={call.id} model={model} step={call} />
      ))}
      <Problem text={run.error ?? unsavedError(run, control)} />
      <div className="exchange">
        <span role="status">
          <Badge status={status} />
        </span>
        <a className="link" href={routeHash({ run: run.key })}>
          Steps and cost
        </a>
        {run.state === "running" && control?.job && <StopButton run={run.key} job={control.job} />}
        {canResume(run) && resumeButton}
      </div>
    </>
  );
}
