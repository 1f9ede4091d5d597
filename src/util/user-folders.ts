import { homedir } from "node:os";
import { sep } from "node:path";
import { clip } from "./text.js";

const marks = (): [folder: string, mark: string][] => [
  [process.cwd(), "\0cwd\0"],
  [homedir(), "\0home\0"],
];

/** Replaces the working and home folders with placeholders, since a saved run may be shared. */
export function withoutFolders(text: string): string {
  return marks().reduce((all, [folder, mark]) => (folder.length > 1 ? all.replaceAll(folder, mark) : all), text);
}

export function withFolders(text: string): string {
  return marks().reduce((all, [folder, mark]) => all.replaceAll(mark, () => folder), text);
}

/** Shortens the working and home folders to `.` and `~`, for display. */
export function withShortFolders(text: string): string {
  return text.replaceAll(process.cwd() + sep, `.${sep}`).replaceAll(homedir() + sep, `~${sep}`);
}

export function messageToSave(text: string): string {
  return clip(withShortFolders(text), 2000);
}
