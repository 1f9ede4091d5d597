import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { readSnapshot } from "../../src/history/saved.js";
import { newsroom } from "../support/newsroom.js";

const fixture = (name) => cpSync(join(import.meta.dirname, "../fixtures/format-1", name), "run", { recursive: true });
const rewrite = (file, change) => writeFileSync(file, change(readFileSync(file, "utf8")));
const nested = (depth) => "[".repeat(depth) + "]".repeat(depth);

describe("a saved run", () => {
  test.each(["stopped", "graph"])("%s names a field whose number is in quotes", (name) => {
    fixture(name);
    const snapshot = readFileSync("run/team.json", "utf8").replace(/("entries": ?)(\d+)/, '$1"$2"');
    expect(() => readSnapshot({ snapshot: [snapshot] })).toThrow(/run.entries: .*expected number/);
  });

  test("may give its start with an offset", async () => {
    fixture("stopped");
    rewrite("run/team.json", (text) => text.replace(/("started": "[^"]+)Z/, "$1+00:00"));
    await expect(newsroom().deserialize("run")).resolves.toBeDefined();
  });

  test.each([
    ["team.json", /team.json is not UTF-8/, (text) => Buffer.from(text.replace("tides", "marées"), "latin1")],
    ["team.json", /nested over 500 levels/, (text) => text.replace("{", `{"a": ${nested(50_000)},`)],
    ["team.json", /a list reads "1-4, 7"/, (text) => text.replace(/"memory": "[^"]*"/, '"memory": "1 2"')],
    ["journal.jsonl", /end in CR alone/, (text) => text.replaceAll("\n", "\r")],
  ])("whose %s is corrupt is refused: %s", async (file, cause, change) => {
    fixture("stopped");
    rewrite(`run/${file}`, change);
    await expect(newsroom().deserialize("run")).rejects.toThrow(cause);
  });
});
