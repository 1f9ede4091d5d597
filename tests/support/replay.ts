import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { Team } from "troupe";
import { replay, scriptedModel } from "troupe/testing";
import { expect } from "vitest";
import { role } from "./teams.js";

export const folder = "storage/team";
export const echo = (llm) => scriptedModel(({ messages }) => `re: ${messages.at(-1).content}`, llm).config;
export const never = () => expect.unreachable();
export const refused = (why) => ({ code: "INVALID_SAVE", message: expect.stringContaining(why) });
export const solo = (run, options) => new Team(options).hire(role("Ann", run));

function filesUnder(root = ".") {
  return readdirSync(root)
    .filter((name) => name !== "node_modules")
    .flatMap((name) => {
      const path = join(root, name);
      return statSync(path).isDirectory() ? [path, ...filesUnder(path)] : `${path} ${readFileSync(path, "base64")}`;
    });
}

/** Replays, and checks that no file of the project has come, gone or changed. */
export async function replayed(subject, at = folder, options = undefined) {
  const before = filesUnder();
  const outcome = await replay(subject, at, options).catch((error) => ({ error }));
  expect(filesUnder()).toEqual(before);
  if (outcome.error) throw outcome.error;
  return outcome;
}

export async function differenceOf(subject, at = folder) {
  const error = await replayed(subject, at).then(never, (thrown) => thrown);
  expect(error).toMatchObject({ code: "REPLAY_MISMATCH" });
  return error.message;
}
