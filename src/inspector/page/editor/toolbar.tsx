import { Redo2, Undo2, X } from "lucide-react";
import { useEffect, useState } from "react";
import { useTitle } from "../control/requests.js";
import { IconButton } from "../parts/controls.js";
import { NameDialog } from "./name-dialog.js";
import { RunButton } from "./run-button.js";
import type { Session } from "./session.js";

/** Ctrl or ⌘ with S, Z and Y, wherever the focus is. */
function useShortcuts(session: Session): void {
  useEffect(() => {
    const onKey = (event: KeyboardEvent): void => {
      if (!(event.ctrlKey || event.metaKey) || event.altKey || event.defaultPrevented) return;
      const key = event.key.toLowerCase();
      const hasOwnUndo = (event.target as Element).closest("[data-own-undo], dialog, nav, .question");
      const history = { z: event.shiftKey ? session.redo : session.undo, y: session.redo }[key];
      const action = key === "s" ? () => session.save() : hasOwnUndo ? undefined : history;
      if (action) event.preventDefault();
      void action?.();
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, [session]);
}

/** The file's name and state, undo, redo, save and run, and what has gone wrong. */
export function Toolbar({ session, canRun }: { session: Session; canRun: boolean }) {
  const [asksName, setAsksName] = useState(false);
  const { file, isDirty, base, conflict, error } = session;
  const merged = session.merged();
  useShortcuts(session);
  useTitle(`${isDirty ? "• " : ""}${file}`);
  return (
    <>
      <header className="editor-bar">
        <h1 title={file}>{file}</h1>
        <span role="status" className={`badge ${isDirty ? "attention" : "good"}`}>
          {!base.version ? "Deleted on disk" : isDirty ? "Unsaved" : "Saved"}
        </span>
        <IconButton icon={Undo2} label="Undo" disabled={!session.canUndo} onClick={session.undo} />
        <IconButton icon={Redo2} label="Redo" disabled={!session.canRedo} onClick={session.redo} />
        <button
          type="button"
          className="button primary"
          disabled={!isDirty || Boolean(conflict)}
          onClick={() => session.save()}
        >
          Save
        </button>
        {canRun && <RunButton session={session} />}
      </header>
      {conflict ? (
        <div className="editor-notice" role="alert">
          <p>
            This file was changed elsewhere, so your changes are not saved over it.
            {merged === undefined && " Both change the same lines."}
          </p>
          {merged !== undefined && (
            <button type="button" className="button" onClick={() => session.resolveConflict(merged)}>
              Merge both
            </button>
          )}
          <button type="button" className="button" onClick={() => setAsksName(true)}>
            Save mine as a copy
          </button>
          <button type="button" className="button" onClick={() => session.resolveConflict(conflict.text)}>
            Discard mine
          </button>
        </div>
      ) : (
        error && (
          <div className="editor-notice bad" role="alert">
            <p>{error}</p>
            <IconButton icon={X} label="Dismiss" onClick={() => session.dismissError()} />
          </div>
        )
      )}
      {asksName && (
        <NameDialog
          title="Save a copy"
          name={file.replace(/(?=\.ya?ml$)/i, "-copy")}
          text={session.parsed.text}
          onCreated={() => conflict && session.resolveConflict(conflict.text)}
          onClose={() => setAsksName(false)}
        />
      )}
    </>
  );
}
