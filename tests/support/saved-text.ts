import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

/** The text of all files in a saved run's folder. */
export function savedText(folder) {
  return readdirSync(folder, { withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ name }) => readFileSync(join(folder, name), "utf8"))
    .join("\n");
}

export function savedEntries(folder) {
  const lines = readFileSync(join(folder, "journal.jsonl"), "utf8").trim().split("\n");
  return lines.slice(1).map((line) => JSON.parse(line));
}

/** The text that a listener has, if it drops its tokens at each reset. */
export function streamedText(events) {
  return events.reduce(
    (text, event) => (event.type === "reset" ? "" : event.type === "token" ? text + event.text : text),
    "",
  );
}
