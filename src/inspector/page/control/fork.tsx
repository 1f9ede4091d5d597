import { GitFork } from "lucide-react";
import { type SubmitEvent, useEffect, useState } from "react";
import type { MessageView } from "../../view.js";
import { Dialog, IconButton } from "../parts/controls.js";
import { routeHash } from "../state/route.js";
import { Problem, submitOnEnter } from "./parts.js";
import { post, studioPath, useFetch, useOnce } from "./requests.js";

/** What the server said of the forks that this page has made, by their keys. */
export const forkNotes = new Map<string, readonly string[]>();

/** The dialog is not inside its message, which the list removes once it is out of view. */
let openDialog: ((message: MessageView) => void) | undefined;

export function ForkButton({ message }: { message: MessageView }) {
  if (message.label === undefined) return null;
  return <IconButton icon={GitFork} label="Edit and fork" onClick={() => openDialog?.(message)} />;
}

/** Shows nothing until a `ForkButton` is pressed. */
export function EditDialog({ run }: { run: string }) {
  const [message, setMessage] = useState<MessageView>();
  useEffect(() => {
    openDialog = setMessage;
    return () => {
      openDialog = undefined;
    };
  }, []);
  if (!message) return null;
  return (
    <Dialog label="Edit and fork" onClose={() => setMessage(undefined)}>
      <EditForm run={run} message={message} />
    </Dialog>
  );
}

function EditForm({ run, message: { id: message, label: what, actor } }: { run: string; message: MessageView }) {
  const saved = useFetch<{ text: string }>(studioPath("edit-text", { run, what, message }));
  const [typed, setTyped] = useState<string>();
  const text = typed ?? saved?.value?.text;
  const { send, isBusy, error } = useOnce();
  const submit = async (event: SubmitEvent): Promise<void> => {
    event.preventDefault();
    if (text === undefined) return;
    const made = await send((id) => post<{ run: string; notes: string[] }>("fork", { id, run, what, text }));
    if (!made) return;
    forkNotes.set(made.run, made.notes);
    location.assign(routeHash({ run: made.run }));
  };
  return (
    <form className="studio-dialog" onSubmit={submit} onKeyDown={submitOnEnter}>
      <h2>{actor ? `Edit what ${actor} gave` : "Edit the input"}</h2>
      <p className="muted">
        This makes a new run, in which all that depends on the edit runs again. The original does not change.
      </p>
      {text !== undefined && (
        <textarea
          // biome-ignore lint/a11y/noAutofocus: the dialog was opened to type here
          autoFocus
          className="edit"
          aria-label="New text"
          value={text}
          onChange={({ target }) => setTyped(target.value)}
        />
      )}
      <Problem text={error ?? saved?.error} />
      <footer>
        <button type="submit" className="button primary" disabled={isBusy || text === undefined}>
          <GitFork size={13} /> Fork
        </button>
      </footer>
    </form>
  );
}
