import { statSync } from "node:fs";
import { homedir } from "node:os";
import { isAbsolute, join, posix, resolve } from "node:path";
import { TroupeError } from "../../../util/errors.js";
import { shortHash } from "../../../util/ids.js";
import { catalog, type HubFile, type PublishedModel, publishedModel } from "./catalog.js";

/** What `llm.model` names. `path` is where its GGUF file is, or will be. */
export type ModelSource = { readonly path: string } & (
  | { readonly kind: "disk" }
  | { readonly kind: "hub"; readonly file: HubFile }
  | { readonly kind: "published"; readonly model: PublishedModel }
);

export function resolveSource(name: string): ModelSource {
  const model = publishedModel(name);
  if (model) {
    const path = cached(`${model.name}-${model.revision.slice(0, 8)}-${model.quantization}.gguf`);
    return { kind: "published", model, path };
  }

  const file = hubFileIn(name);
  if (file) {
    if (/-\d{5}-of-\d{5}\.gguf$/i.test(file.path)) {
      throw new TroupeError(
        "INVALID_CONFIG",
        `${file.path} is one part of a split model. Download all its parts, and set llm.model to the path of the first.`,
      );
    }
    const origin = shortHash(JSON.stringify(file));
    const stem = posix.parse(file.path).name.replace(/[^\w.-]/g, "_");
    return { kind: "hub", file, path: cached(`${stem}-${origin}.gguf`) };
  }

  const path = absolute(name);
  if (isFile(path)) return { kind: "disk", path };
  const isAddress = /^[a-z]{2,}:/i.test(name);
  const problem =
    /\.gguf$/i.test(name) && !isAddress
      ? `There is no model file at ${path}.`
      : `The embedded provider has no model "${name.replace(/(?<=\/\/)[^/]*@|\?.*/g, "")}".`;
  throw new TroupeError(
    "INVALID_CONFIG",
    `${problem} Set llm.model to ${catalog.map((entry) => entry.name).join(", ")}, ` +
      "the path of a GGUF file, hf:owner/repo/file.gguf, or the huggingface.co address of a GGUF file.",
  );
}

const shortForm = /^hf:(?:\/\/)?(?<repo>\w[\w.-]*\/\w[\w.-]*)\/(?<path>.+\.gguf)$/i;
const address =
  /^(?:https?:\/\/)?(?:www\.)?(?:huggingface|hf)\.co\/(?<repo>\w[\w.-]*\/\w[\w.-]*)\/(?:blob|resolve)\/(?<revision>[^/]+)\/(?<path>[^?#]+\.gguf)(?:[?#].*)?$/i;

function hubFileIn(name: string): HubFile | undefined {
  const { repo, revision = "main", path } = (shortForm.exec(name) ?? address.exec(name))?.groups ?? {};
  if (repo === undefined || path === undefined) return undefined;
  try {
    return { repo, revision: decodeURIComponent(revision), path: decodeURIComponent(path) };
  } catch {
    return undefined;
  }
}

function isFile(path: string): boolean {
  try {
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

function absolute(path: string): string {
  return /^~[/\\]/.test(path) ? join(homedir(), path.slice(2)) : resolve(path);
}

function cached(fileName: string): string {
  const { TROUPE_CACHE_DIR } = process.env;
  return join(TROUPE_CACHE_DIR ? absolute(TROUPE_CACHE_DIR) : join(userCache(), "troupe"), "models", fileName);
}

function userCache(): string {
  const { XDG_CACHE_HOME, LOCALAPPDATA } = process.env;
  if (XDG_CACHE_HOME && isAbsolute(XDG_CACHE_HOME)) return XDG_CACHE_HOME;
  if (process.platform === "darwin") return join(homedir(), "Library", "Caches");
  if (process.platform === "win32") return LOCALAPPDATA || join(homedir(), "AppData", "Local");
  return join(homedir(), ".cache");
}
