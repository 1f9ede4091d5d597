import { type FormEvent, useState } from "react";
import { Dialog } from "../parts/controls.js";
import { routeHash } from "../state/route.js";
import { writeFile } from "./api.js";
import "./name-dialog.css";

interface NameDialogProps {
  title: string;
  /** The name that is offered. */
  name: string;
  text: string;
  onCreated?(): void;
  onClose(): void;
}

/** Asks for a name, saves a text as a new file, and opens that. */
export function NameDialog({ title, name: offered, text, onCreated, onClose }: NameDialogProps) {
  const [name, setName] = useState(offered);
  const [error, setError] = useState<string>();
  const create = async (event: FormEvent): Promise<void> => {
    event.preventDefault();
    const file = `${name.trim()}${/\.ya?ml$/i.test(name.trim()) ? "" : ".yaml"}`;
    const reply = await writeFile(file, text, "");
    if (reply.error) return setError(reply.error);
    onCreated?.();
    location.hash = routeHash({ page: "edit", file });
  };
  return (
    <Dialog label={title} onClose={onClose}>
      <form className="name-dialog" onSubmit={create}>
        <h2>{title}</h2>
        <label>
          File name
          <input required value={name} spellCheck={false} onChange={({ target }) => setName(target.value)} />
        </label>
        {error && (
          <p className="callout bad" role="alert">
            {error}
          </p>
        )}
        <button type="submit" className="button primary">
          Create
        </button>
      </form>
    </Dialog>
  );
}
