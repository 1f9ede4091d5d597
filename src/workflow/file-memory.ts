import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { join, relative, resolve, sep } from "node:path";
import type { GraphContext } from "../graph/graph-context.js";
import { type LongTermMemory, splitIntoChunks } from "../memory/long-term-memory.js";
import { isWithin } from "../tools/workspace.js";
import { decodeText, hasTextName } from "../util/decode.js";
import { messageOf, TroupeError } from "../util/errors.js";
import { listOf } from "../util/validate.js";
import type { LoadContext } from "./compiled-workflow.js";
import type { StoreSpec } from "./file/schema.js";

type Source = Extract<StoreSpec, { type: "file" }>["config"]["file_sources"][number];

const passageLength = 500;
const maxFiles = 10_000;
const maxBytes = 50 * 1024 ** 2;
/** Where keys and other runs are kept. */
const isPrivate = (name: string): boolean =>
  /^\.|^config2\.ya?ml$|^node_modules$|^(journal\.jsonl|team\.json)$/.test(name);

const isOutside = "is hidden, or lies outside the workflow's folder and the working one";
const toAllow = 'To let it be read, list it under "readable:" in the "sandbox:" block of the config.';

function isReadableIn(folders: readonly string[], path: string): boolean {
  const roots = folders.filter(existsSync).map((root) => realpathSync(root));
  return roots.some((root) => isWithin(root, path) && !relative(root, path).split(sep).some(isPrivate));
}

/** The sources that exist, with paths resolved from the working folder, or else from the workflow's. */
export function resolveSources(sources: readonly Source[], { report, folder }: LoadContext): Source[] {
  return sources.flatMap((source) => {
    try {
      new TextDecoder(source.encoding);
    } catch {
      report.error(
        report.at(source, "encoding"),
        "INVALID_VALUE",
        `there is no encoding "${source.encoding}". Use one such as utf-8 or gbk.`,
      );
    }
    const path = [resolve(source.path), resolve(folder, source.path)].find(existsSync);
    if (!path)
      report.warn(
        report.at(source, "path"),
        "INVALID_FILE",
        `there is no ${source.path}, so nothing of it is recalled. Check the path.`,
      );
    if (path && !isReadableIn([".", folder], realpathSync(path)))
      report.warn(report.at(source, "path"), "NEEDS_CONSENT", `${source.path} ${isOutside}. ${toAllow}`);
    return path ? { ...source, path: realpathSync(path) } : [];
  });
}

/** Follows no symbolic link, since one could lead out of the folder. */
function listFiles({ path, recursive, file_types }: Source): string[] {
  if (statSync(path).isFile()) return [path];
  const suffixes = file_types.map((type) => type.toLowerCase().replace(/^\*?\.?/, "."));
  const files: string[] = [];
  const folders = [path];
  for (const folder of folders) {
    for (const entry of readdirSync(folder, { withFileTypes: true }).filter(({ name }) => !isPrivate(name))) {
      const hasSuffix = suffixes.length === 0 || suffixes.some((suffix) => entry.name.toLowerCase().endsWith(suffix));
      if (entry.isDirectory() && recursive) folders.push(join(folder, entry.name));
      if (entry.isFile() && hasSuffix) files.push(join(folder, entry.name));
    }
    if (files.length + folders.length > maxFiles) throw overLimit(path, "10,000 files");
  }
  return files.sort();
}

function overLimit(path: string, limit: string): TroupeError {
  return new TroupeError(
    "INVALID_ARGUMENT",
    `The file memory of ${path} is over the limit of ${limit}. Narrow its path or its file_types.`,
  );
}

/** Brings a store up to date with its files. A passage that has not changed keeps its embedding. */
export async function indexFiles(
  store: LongTermMemory,
  sources: readonly Source[],
  folder: string,
  context: GraphContext,
): Promise<void> {
  const { secrets } = context.run;
  const { models } = context.run.services;
  const readable = [".", folder, ...(models.precedence.global.sandbox.readable ?? [])];
  const passages = new Set<string>();
  const unread: string[] = [];
  const misencoded: string[] = [];
  let bytes = 0;
  for (const source of sources) {
    if (!isReadableIn(readable, source.path))
      throw new TroupeError("NO_CONSENT", `${source.path} ${isOutside}. ${toAllow}`);
    for (const file of listFiles(source)) {
      bytes += statSync(file).size;
      if (bytes > maxBytes) throw overLimit(source.path, "50 MB");
      try {
        const text = decodeText(readFileSync(file), source.encoding);
        if (text === undefined)
          (hasTextName(file) ? misencoded : unread).push(`${relative(".", file)} (not ${source.encoding} text)`);
        else
          for (const passage of splitIntoChunks(secrets.scrub(text.replaceAll("\r\n", "\n")), passageLength))
            passages.add(passage);
      } catch (error) {
        unread.push(`${relative(".", file)} (${messageOf(error)})`);
      }
    }
  }
  if (misencoded.length > 0)
    throw new TroupeError(
      "INVALID_ARGUMENT",
      `A file memory cannot read ${listOf(misencoded, 5)}. Set the encoding of its source, or save the file as UTF-8.`,
    );
  if (unread.length > 0)
    context.warn(`A file memory left out ${listOf(unread, 5)}. Set its encoding or its file_types.`);
  const known = await store.list({ limit: Number.MAX_SAFE_INTEGER });
  await store.delete(known.filter(({ content }) => !passages.delete(content)).map(({ id }) => id));
  await store.add([...passages]);
}
