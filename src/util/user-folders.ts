import { homedir } from "node:os";
import { sep } from "node:path";
import { clip } from "./text.js";

const placeholders = (): [folder: string, mark: string][] => [
  [process.cwd(), "\0cwd\0"],
  [homedir(), "\0home\0"],
];

/** Replaces the working and home folders with placeholders, since a saved run may be shared. */
export function hideUserFolders(text: string): string {
  return placeholders().reduce(
    (all, [folder, placeholder]) => (folder.length > 1 ? all.replaceAll(folder, placeholder) : all),
    text,
  );
}

export function restoreUserFolders(text: string): string {
  return placeholders().reduce((all, [folder, placeholder]) => all.replaceAll(placeholder, () => folder), text);
}

/** Shortens the working and home folders to `.` and `~`, for display. */
export function shortenUserFolders(text: string): string {
  return text.replaceAll(process.cwd() + sep, `.${sep}`).replaceAll(homedir() + sep, `~${sep}`);
}

export function messageToSave(text: string): string {
  return clip(shortenUserFolders(text), 2000);
}
