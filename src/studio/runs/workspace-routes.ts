import { createHash } from "node:crypto";
import { closeSync } from "node:fs";
import type { ServerResponse } from "node:http";
import { posix } from "node:path";
import { pipeline } from "node:stream/promises";
import { setImmediate as nextTick } from "node:timers/promises";
import { createGzip } from "node:zlib";
import { structuredPatch } from "diff";
import { z } from "zod";
import type { ChangesView } from "../../inspector/control-view.js";
import type { Routes } from "../../inspector/routes.js";
import { decodeText } from "../../util/decode.js";
import { TroupeError } from "../../util/errors.js";
import { chunksOf, RunFiles } from "./run-files.js";
import type { SavedRuns } from "./saved-runs.js";
import { tar } from "./tar.js";

const runSchema = z.object({ run: z.string() });
const fileSchema = runSchema.extend({ path: z.string() });
const pairSchema = z.object({ a: z.string(), b: z.string() });
const maxDiffBytes = 1_000_000;

/** A browser saves it, and never shows or runs it. */
function beginDownload(response: ServerResponse, name: string): void {
  const encoded = Buffer.from(name).toString("hex").replace(/../g, "%$&");
  response.writeHead(200, {
    "content-type": "application/octet-stream",
    "content-disposition": `attachment; filename*=UTF-8''${encoded}`,
    "content-security-policy": "default-src 'none'; sandbox",
  });
}

async function hashOf(files: RunFiles, path: string): Promise<string> {
  const { file, size } = files.open(path);
  const hash = createHash("sha256");
  try {
    for (const chunk of chunksOf(file, size)) await nextTick(hash.update(chunk));
    return hash.digest("hex");
  } finally {
    closeSync(file);
  }
}

async function findChanges(a: RunFiles | undefined, b: RunFiles | undefined): Promise<ChangesView> {
  if (!a && !b) return { changes: [], note: "Neither run has used any files." };
  if (a?.root === b?.root)
    return {
      changes: [],
      note: "Both runs have the same workspace, so their files cannot be told apart. A fork has its own.",
    };
  const lists = [a?.list(), b?.list()];
  const [before, after] = lists.map(
    (list) => new Map(list?.files.flatMap(({ path, size, isLink }) => (isLink ? [] : [[path, size] as const]))),
  ) as [Map<string, number>, Map<string, number>];
  const changes: ChangesView["changes"][number][] = [];
  for (const path of [...new Set([...before.keys(), ...after.keys()])].sort()) {
    if (!a || !before.has(path)) changes.push({ path, change: "added" });
    else if (!b || !after.has(path)) changes.push({ path, change: "removed" });
    else if (before.get(path) !== after.get(path) || (await hashOf(a, path)) !== (await hashOf(b, path)))
      changes.push({ path, change: "changed" });
  }
  const isPartial = lists.some((list) => list?.isPartial);
  return { changes, note: isPartial ? "There are too many files, so only the first are compared." : undefined };
}

/** A unified diff, or undefined if the files are not text, or too large or too different for one. */
function diffOf(sides: readonly (RunFiles | undefined)[], path: string): string | undefined {
  const [before, after] = sides.map((files) => {
    if (!files) return "";
    const { bytes, size } = files.readStart(path, maxDiffBytes);
    return size > maxDiffBytes ? undefined : decodeText(bytes);
  });
  if (before === undefined || after === undefined) return undefined;
  const patch = structuredPatch(path, path, before, after, "", "", { context: 3, timeout: 1000 });
  return patch?.hunks
    .flatMap((hunk) => [`@@ -${hunk.oldStart},${hunk.oldLines} +${hunk.newStart},${hunk.newLines} @@`, ...hunk.lines])
    .join("\n");
}

/** The routes that show, compare and download the files of runs. */
export function workspaceRoutes(runs: SavedRuns): Routes {
  const filesOf = async (key: string): Promise<RunFiles | undefined> => RunFiles.of(await runs.find(key));
  async function existingFiles(key: string): Promise<RunFiles> {
    const files = await filesOf(key);
    if (files) return files;
    throw new TroupeError("INVALID_ARGUMENT", "This run has used no files.");
  }

  return {
    "GET /api/studio/workspace": async ({ query }) => [
      200,
      (await filesOf(query(runSchema).run))?.list() ?? { files: [] },
    ],
    "GET /api/studio/workspace/preview": async ({ query }) => {
      const { run, path } = query(fileSchema);
      return [200, (await existingFiles(run)).preview(path)];
    },
    "GET /api/studio/workspace/download": async ({ query, response }) => {
      const { run, path } = query(fileSchema);
      const { file, size } = (await existingFiles(run)).open(path);
      beginDownload(response, posix.basename(path));
      return void (await pipeline(chunksOf(file, size), response).finally(() => closeSync(file)));
    },
    "GET /api/studio/workspace/archive": async ({ query, response }) => {
      const { run } = query(runSchema);
      const files = (await existingFiles(run)).everyFile();
      beginDownload(response, `workspace-${run.slice(0, 6)}.tar.gz`);
      return void (await pipeline(tar(files), createGzip(), response));
    },
    "GET /api/studio/workspace/changes": async ({ query }) => {
      const { a, b } = query(pairSchema);
      return [200, await findChanges(await filesOf(a), await filesOf(b))];
    },
    // The side that lacks the file is left out.
    "GET /api/studio/workspace/diff": async ({ query }) => {
      const { a, b, path } = query(pairSchema.partial().extend({ path: z.string() }));
      const sides = await Promise.all([a, b].map((key) => (key === undefined ? undefined : existingFiles(key))));
      return [200, { diff: diffOf(sides, path) }];
    },
  };
}
