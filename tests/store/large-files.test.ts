import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import fsPromises from "node:fs/promises";
import fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { replaceFile } from "../../src/store/atomic-write.js";
import { readChunks } from "../../src/store/read-chunks.js";
import { formatSnapshot, parseByLines } from "../../src/store/snapshot-text.js";

const seeded = { seed: 1, numRuns: 200 };
const byLines = (text) => parseByLines({ snapshot: text.split(/(?<=\n)/), snapshotLocation: "team.json" });
const format = (head, lists) => [...formatSnapshot(head, lists, (json) => json)].join("");

describe("reading a snapshot by lines", () => {
  test("gives the same value as parsing all of it", () => {
    const items = fc.array(fc.record({ n: fc.nat(), value: fc.jsonValue(), text: fc.string({ unit: "binary" }) }));
    const head = fc.record({ roles: items, input: fc.jsonValue() });
    const lineEnd = fc.constantFrom("\n", "\r\n");
    fc.assert(
      fc.property(head, items, items, lineEnd, (fields, messages, steps, end) => {
        const text = format(fields, { messages, steps }).replaceAll("\n", end);
        expect(byLines(text)).toEqual(JSON.parse(text));
      }),
      seeded,
    );
  });

  test.each([
    ["a damaged item", (text) => text.replace('{"n":2}', '{"n":2'), /team.json:5 is not valid JSON/],
    ["a missing comma", (text) => text.replace('{"n":1},', '{"n":1}'), /team.json:5 is not valid JSON/],
    ["a cut-off end", (text) => text.slice(0, -6), /is not valid JSON/],
    ["a reformatted item", (text) => text.replace('{"n":2}', '{\n"n": 2}'), /one list item a line/],
  ])("refuses %s", (_, change, message) => {
    expect(() => byLines(change(format({ id: 1 }, { steps: [{ n: 1 }, { n: 2 }] })))).toThrow(message);
  });
});

test("chunks of a file add up to it, and end at line breaks", () => {
  const text = fc.string({ unit: fc.constantFrom("a", "潮", "\n"), maxLength: 60, size: "max" });
  fc.assert(
    fc.property(text, fc.integer({ min: 1, max: 20 }), (content, size) => {
      writeFileSync("file", content);
      const chunks = [...readChunks("file", 0, size)];
      expect(chunks.map(({ bytes }) => String(bytes)).join("")).toBe(content);
      for (const [index, { bytes, isLast }] of chunks.entries()) {
        expect(isLast).toBe(index === chunks.length - 1);
        if (!isLast) expect(bytes.at(-1)).toBe(10);
      }
    }),
    seeded,
  );
});

describe("replacing a file on a full disk", () => {
  const pieces = Array.from({ length: 1000 }, (_, n) => `${n} ${"x".repeat(1000)}\n`);

  /** Writes succeed only while `disk.free` lasts, and the last one only in part. */
  function limitedDisk(free) {
    const disk = { free };
    const { open } = fsPromises;
    vi.spyOn(fsPromises, "open").mockImplementation(async (...args) => {
      const handle = await open(...args);
      const write = handle.write.bind(handle);
      handle.write = async (bytes, offset, length, position) => {
        if (disk.free === 0) throw Object.assign(new Error("full"), { code: "ENOSPC" });
        const allowed = Math.min(length, disk.free);
        disk.free -= allowed;
        return write(bytes, offset, allowed, position);
      };
      return handle;
    });
    return disk;
  }

  test("continues where it stopped once space is freed", async () => {
    const disk = limitedDisk(300_000);
    const freeSpace = vi.fn((bytes) => {
      disk.free += bytes;
      return true;
    });
    await replaceFile("file", pieces.values(), freeSpace);
    expect([readFileSync("file", "utf8") === pieces.join(""), freeSpace.mock.calls.length > 1]).toEqual([true, true]);
  });

  test("leaves the old file, and no other, if none can be freed", async () => {
    writeFileSync("file", "old");
    limitedDisk(300_000);
    await expect(replaceFile("file", pieces.values(), () => false)).rejects.toThrow("full");
    expect([readFileSync("file", "utf8"), readdirSync(".")]).toEqual(["old", ["file"]]);
  });
});
