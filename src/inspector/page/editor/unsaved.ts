// Keeps unsaved text in the browser. The tab's own copy comes first, and the shared one outlasts the tab.
import type { FileVersion } from "../../editor-view.js";

export interface Unsaved {
  readonly text: string;
  /** The version that it was made from. */
  readonly base: FileVersion;
}

const keyOf = (id: string): string => `unsaved ${id}`;

/** What was left unsaved of a file. */
export function readUnsaved(id: string): Unsaved | undefined {
  const json = sessionStorage.getItem(keyOf(id)) ?? localStorage.getItem(keyOf(id));
  return json === null ? undefined : JSON.parse(json);
}

/** Returns whether the browser had room for it. */
export function keepUnsaved(unsaved: Unsaved): boolean {
  try {
    for (const storage of [sessionStorage, localStorage])
      storage.setItem(keyOf(unsaved.base.id), JSON.stringify(unsaved));
    return true;
  } catch {
    return false;
  }
}

/** Removes this tab's copy, but not the work of another tab. */
export function forgetUnsaved(id: string): void {
  const key = keyOf(id);
  if (localStorage.getItem(key) === sessionStorage.getItem(key)) localStorage.removeItem(key);
  sessionStorage.removeItem(key);
}
