import { useSyncExternalStore } from "react";
import type { StudioFile } from "../../studio-view.js";
import { request } from "../state/api.js";

let files: StudioFile[] | undefined;
const listeners = new Set<() => void>();

/** Lists the files again. That also happens whenever the window gets the focus. */
export async function refreshFiles(): Promise<void> {
  files = (await request<StudioFile[]>("/api/studio/files")).value ?? files;
  for (const listener of listeners) listener();
}
void refreshFiles();
addEventListener("focus", refreshFiles);

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

/** The loaded files, once they are known. */
export const useFiles = (): StudioFile[] | undefined => useSyncExternalStore(subscribe, () => files);
