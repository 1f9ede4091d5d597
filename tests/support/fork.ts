import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { scriptedModel } from "troupe/testing";
import { expect } from "vitest";
import { fork } from "../../src/history/fork/fork.js";
import { RunHistory } from "../../src/history/run-history.js";
import { runStore } from "../../src/store/select-store.js";

export const hashOf = (text) => createHash("sha256").update(text).digest("hex").slice(0, 8);
// SQLite tidies up its own files some time after the run that used them has stopped.
export const bytesOf = (folder) =>
  readdirSync(folder).flatMap((name) =>
    name.startsWith("memory.db") ? [] : [name, readFileSync(join(folder, name), "latin1")],
  );
export const savedIn = (folder) => JSON.parse(readFileSync(join(folder, "team.json"), "utf8"));
export const journalOf = (folder) =>
  readFileSync(join(folder, "journal.jsonl"), "utf8").trim().split("\n").slice(1).map(JSON.parse);
export const asked = (model) => model.calls.map(({ role, prompt }) => `${role} ${prompt}`).sort();
export const callers = (model) => model.calls.map(({ role }) => role).sort();

/** Forks in this process, to be quick, and checks what holds of every fork. */
export async function forked(folder, { edit = {}, ...point } = {}) {
  const before = bytesOf(folder);
  const edits = Object.entries(edit).map(([what, text]) => ({ what, text }));
  const made = await fork(folder, { ...point, edits });
  expect(bytesOf(folder)).toEqual(before);
  const history = new RunHistory(await runStore(made.storage).peek());
  expect([history.isComplete, history.entries.at(-1).kind]).toEqual([true, "fork"]);
  for (const entry of history.entries) {
    history.apply(entry);
    expect(JSON.stringify(history.prompts.request(entry) ?? "")).not.toContain("not in the saved run");
  }
  return made;
}

/** Its answer depends on the request alone. `delays` are by role, or taken in turn. */
export function hashing(delays = [0]) {
  let count = 0;
  return scriptedModel(async ({ role, prompt, schema }) => {
    await sleep(Array.isArray(delays) ? delays[count++ % delays.length] : (delays[role] ?? 0));
    const hash = hashOf(role + prompt);
    const text = `${role}-${hash}-${hash[0] >= "8" ? "NO" : "YES"}`;
    const keys = Object.keys(schema?.properties ?? {});
    if (keys.includes("tasks")) return { tasks: [1, 2].map((id) => ({ id, instruction: `${text} ${id}`, needs: [] })) };
    if (keys.includes("subtasks")) return { subtasks: ["one", "two", "three"] };
    return schema ? Object.fromEntries(keys.map((key) => [key, text])) : text;
  });
}
