import { Play } from "lucide-react";
import { useState } from "react";
import { StartForm } from "../control/start-form.js";
import { Dialog } from "../parts/controls.js";
import { go } from "../state/route.js";
import { refreshFiles } from "../studio/files.js";
import type { Session } from "./session.js";

/** Saves the workflow, since a run loads the file, and opens the form that starts one. The graph then follows that run. */
export function RunButton({ session }: { session: Session }) {
  const [isOpen, setIsOpen] = useState(false);
  const { file, isDirty, conflict } = session;
  const open = async (): Promise<void> => {
    if (!isDirty) await session.refresh();
    // With no change, this writes nothing. It has the studio load a file that it was not started with.
    await session.save();
    void refreshFiles();
    setIsOpen(!session.isDirty && session.error === undefined);
  };
  const onStarted = (run: string): void => {
    setIsOpen(false);
    // The user may have left the editor meanwhile.
    if (session.view.dom.isConnected) go({ run });
  };
  return (
    <>
      <button
        type="button"
        className="button"
        disabled={Boolean(conflict)}
        onClick={({ detail }) => detail < 2 && open()}
      >
        <Play size={13} /> {isDirty ? "Save and run" : "Run"}
      </button>
      {isOpen && (
        <Dialog label="Run the workflow" onClose={() => setIsOpen(false)}>
          <div className="studio-dialog">
            <h2>Run {file}</h2>
            <StartForm file={file} onStarted={onStarted} />
          </div>
        </Dialog>
      )}
    </>
  );
}
