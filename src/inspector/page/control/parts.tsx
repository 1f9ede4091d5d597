import { Paperclip, RotateCw, X } from "lucide-react";
import { type KeyboardEvent, type ReactNode, useId, useRef, useState } from "react";
import type { Caps } from "../../../run/budget/ledger.js";
import type { TargetView } from "../../control-view.js";
import { IconButton } from "../parts/controls.js";
import { post } from "./requests.js";
import "../questions/questions.css";
import "./control.css";

/** For a file that has no budget of its own. */
const defaultDollars = 1;
const maxAttachedBytes = 50_000_000;

export function fileSize(bytes: number): string {
  if (bytes < 1000) return `${bytes} B`;
  return bytes < 999_500 ? `${Math.round(bytes / 1000)} KB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

export function Problem({ text }: { text: string | undefined }) {
  return text ? (
    <p className="callout bad" role="alert">
      {text}
    </p>
  ) : null;
}

/** Why a file did not load, if it did not. */
export function LoadError({ view }: { view: TargetView | undefined }) {
  if (!view?.error) return null;
  return (
    <div className="load-error">
      <Problem text={view.error} />
      <IconButton
        icon={RotateCw}
        label={`Load ${view.path} again`}
        disabled={view.isLoading}
        onClick={() => post("reload", { file: view.path })}
      />
    </div>
  );
}

/** A control with its name, laid out as in the form of a question. */
export function Row({ name, hint, children }: { name: string; hint?: string; children(id: string): ReactNode }) {
  const id = useId();
  return (
    <div className="field">
      <span className="caption">
        <label htmlFor={id}>{name}</label>
        {hint && <span className="muted hint">{hint}</span>}
      </span>
      {children(id)}
    </div>
  );
}

/** Ctrl-Enter sends the form. With `plainEnter`, so does Enter in a box of text. */
export function submitOnEnter(event: KeyboardEvent<HTMLFormElement>, plainEnter = false): void {
  if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing) return;
  if (!event.ctrlKey && !event.metaKey && !(plainEnter && event.target instanceof HTMLTextAreaElement)) return;
  event.preventDefault();
  if (!event.repeat) event.currentTarget.requestSubmit();
}

export function Attachments({
  id,
  files,
  onChange,
}: {
  id?: string;
  files: readonly File[];
  onChange(files: File[]): void;
}) {
  const input = useRef<HTMLInputElement>(null);
  const [problem, setProblem] = useState<string>();
  const add = (added: File[]): void => {
    const all = [...new Map([...files, ...added].map((file) => [file.name, file])).values()];
    const isTooMuch = all.length > 50 || all.reduce((sum, { size }) => sum + size, 0) > maxAttachedBytes;
    setProblem(isTooMuch ? "Attach at most 50 files, with 50 MB in all. Put others into the workspace." : undefined);
    if (!isTooMuch) onChange(all);
  };
  return (
    <div className="attachments">
      <input
        ref={input}
        type="file"
        multiple
        hidden
        onChange={({ target }) => {
          add([...(target.files ?? [])]);
          target.value = "";
        }}
      />
      <button id={id} type="button" className="button add" onClick={() => input.current?.click()}>
        <Paperclip size={13} /> Attach
      </button>
      {files.map((file) => (
        <span key={file.name} className="attached">
          <span>{file.name}</span> <span className="muted">{fileSize(file.size)}</span>
          <IconButton
            icon={X}
            label={`Remove ${file.name}`}
            onClick={() => onChange(files.filter((each) => each !== file))}
          />
        </span>
      ))}
      <Problem text={problem} />
    </div>
  );
}

type Limit = keyof Caps | "rounds" | "maxSteps";

/** The limits of a run. Each has its value in `initial` until the user types another, and the budget always has one. */
export function useLimits(initial: Partial<Record<Limit, number>>) {
  const [typed, setTyped] = useState<Partial<Record<Limit, string>>>({});
  const textOf = (name: Limit): string =>
    typed[name] ?? String(initial[name] ?? (name === "dollars" ? defaultDollars : ""));
  const numberOf = (name: Limit): number | undefined => (textOf(name) === "" ? undefined : Number(textOf(name)));
  const input = (name: Limit, id: string, placeholder?: string) => (
    <input
      id={id}
      type="number"
      {...(name === "dollars" ? { min: 0, step: "any", required: true } : { min: 1, step: 1, placeholder })}
      value={textOf(name)}
      onChange={({ target }) => setTyped({ ...typed, [name]: target.value })}
    />
  );
  const caps = { dollars: numberOf("dollars"), tokens: numberOf("tokens"), calls: numberOf("calls") };
  return { input, fields: { caps, rounds: numberOf("rounds"), maxSteps: numberOf("maxSteps") } };
}

/** A unified diff. */
export function Diff({ text }: { text: string }) {
  const [shown, setShown] = useState(1000);
  const lines = text.split("\n");
  const kinds: Record<string, string> = { "+": "added", "-": "removed", "@": "hunk" };
  return (
    <pre className="diff">
      {lines.slice(0, shown).map((line, index) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: the lines never move
        <span key={index} className={kinds[line.charAt(0)]}>
          {line.length > 2000 ? `${line.slice(0, 2000)}…` : line || " "}
        </span>
      ))}
      {lines.length > shown && (
        <button type="button" className="more" onClick={() => setShown(shown + 2000)}>
          Show more
        </button>
      )}
    </pre>
  );
}
