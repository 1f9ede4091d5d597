import { CircleAlert, CircleCheck, Sparkles } from "lucide-react";
import { type FormEvent, useEffect, useState } from "react";
import type { DraftView } from "../../editor-view.js";
import { pluralize } from "../parts/format.js";
import { Badge, type Status } from "../parts/status.js";
import { request, useApi } from "../state/api.js";
import { routeHash } from "../state/route.js";
import "./draft.css";

const PATH = "/api/studio/draft";
const POLL_MS = 400;
const statuses: Record<DraftView["state"], Status> = {
  running: ["live", "Drafting"],
  done: ["good", "Drafted"],
  failed: ["bad", "Failed"],
  cancelled: ["quiet", "Cancelled"],
};

/** The page that drafts a workflow from a sentence. */
export function Draft() {
  const [asked, setAsked] = useState(0);
  const reply = useApi<{ latest?: DraftView; defaults: { attempts: number; tokens: number } }>(PATH, asked);
  const [sentence, setSentence] = useState(() => sessionStorage.getItem("sentence") ?? "");
  const [refusal, setRefusal] = useState<string>();
  const { latest, defaults } = reply?.value ?? {};
  const isRunning = latest?.state === "running";
  useEffect(() => {
    document.title = "Draft a workflow · Troupe";
    sessionStorage.setItem("sentence", sentence);
  }, [sentence]);
  useEffect(() => {
    if (!reply?.error && reply?.value?.latest?.state !== "running") return;
    const timer = setTimeout(() => setAsked((count) => count + 1), POLL_MS);
    return () => clearTimeout(timer);
  }, [reply]);

  async function send(method: string, body?: object): Promise<void> {
    setRefusal((await request(PATH, { method, body: JSON.stringify(body) })).error);
    setAsked((count) => count + 1);
  }
  function start(event: FormEvent<HTMLFormElement>): void {
    event.preventDefault();
    const limits = new FormData(event.currentTarget);
    void send("POST", { sentence, attempts: Number(limits.get("attempts")), tokens: Number(limits.get("tokens")) });
  }

  const error = refusal ?? reply?.error;
  return (
    <div className="studio-page draft-page">
      <header>
        <h1>Draft a workflow</h1>
      </header>
      <p className="muted">
        Your configured model designs the steps, and gets its mistakes back until there are none. The draft is saved as
        a new file, and is not run.
      </p>
      <form onSubmit={start}>
        <textarea
          required
          aria-label="What the workflow should do"
          placeholder="Write a product description, have it reviewed, and translate it into French."
          maxLength={4000}
          value={sentence}
          onChange={({ target }) => setSentence(target.value)}
        />
        {defaults && (
          <div className="limits">
            <label>
              Max attempts <input name="attempts" type="number" required min={1} defaultValue={defaults.attempts} />
            </label>
            <label>
              Max tokens <input name="tokens" type="number" required min={1} defaultValue={defaults.tokens} />
            </label>
            <button type="submit" className="button primary" disabled={isRunning}>
              <Sparkles size={14} /> Draft
            </button>
          </div>
        )}
      </form>
      {error && (
        <p className="callout bad" role="alert">
          {error}
        </p>
      )}
      {latest && <Progress draft={latest} onStop={() => send("DELETE")} />}
    </div>
  );
}

function Progress({
  draft: { sentence, state, run, attempts, file, error },
  onStop,
}: {
  draft: DraftView;
  onStop(): void;
}) {
  return (
    <section className="draft-progress" aria-label="Latest draft">
      <header>
        <span role="status">
          <Badge status={statuses[state]} />
        </span>
        <span className="excerpt">{sentence}</span>
      </header>
      {attempts.map((mistakes, index) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: an attempt has its number and nothing else
        <div key={index} className="attempt">
          {mistakes.length > 0 ? <CircleAlert size={14} className="bad" /> : <CircleCheck size={14} className="good" />}
          <div>
            Attempt {index + 1}: {mistakes.length > 0 ? pluralize(mistakes.length, "mistake") : "no mistakes"}
            {[...new Set(mistakes)].map((mistake) => (
              <p key={mistake} className="muted">
                {mistake}
              </p>
            ))}
          </div>
        </div>
      ))}
      {error && <p className="callout bad">{error}</p>}
      <footer>
        {file && (
          <a className="button primary" href={routeHash({ page: "edit", file })}>
            Open {file}
          </a>
        )}
        {state === "running" && (
          <button type="button" className="button" onClick={onStop}>
            Stop
          </button>
        )}
        {run && (
          <a className="link" href={routeHash({ run })}>
            Its calls and cost
          </a>
        )}
      </footer>
    </section>
  );
}
