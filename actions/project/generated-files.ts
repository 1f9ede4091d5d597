import { isUtf8 } from "node:buffer";
import { lstatSync, readFileSync, writeFileSync } from "node:fs";
import { join, posix } from "node:path";
import { git } from "./git.js";
import { fromNulList, isGenerated, makeFolders, type Repository } from "./repository.js";
import { fileLanguage } from "./source.js";

const maxFiles = 200;
const maxFileSize = 512 * 1024;
const maxTotalSize = 8 * 1024 ** 2;

const generatedFolder = /(^|\/)_*(gen|generated|protos?|pb)_*\//;
const generatedName = /^_*version_*\.\w+$|_pb2|[._](pb|grpc|gen|generated)(\.\w+)+$/;
/** A comment that says that the file is generated, and not that a key in it is. */
const generatedHeader =
  /^\W*(#|\/\/|\*|--|""")\W*((this )?(file|code|module) (is |was |has been )?)?(auto(matically)?[- ]?)?generated(\W*$|\W+(by|from|with|file|code|automatically|do not)\b)/im;

/** No filter finds every secret in hand-written code, so only generated files are copied. */
function isToolOutput(path: string, text: string): boolean {
  const header = text.slice(0, 2000).split("\n", 10);
  return (
    generatedFolder.test(path) ||
    generatedName.test(posix.basename(path)) ||
    header.some((line) => generatedHeader.test(line))
  );
}

/** Settings files are usually ignored by git because they hold secrets. */
const secretName =
  /secret|credential|passw|token|private|(^|[^a-z])(api)?keys?([^a-z]|$)|(^|[^a-z])(auth|creds?|env|local|prod(uction)?|conf(ig)?|settings)([^a-z]|$)/i;
const secretContent = [
  /-----BEGIN [A-Z ]*(PRIVATE KEY|CERTIFICATE)/,
  // A string assigned to a name such as API_KEY, dbPassword or "token".
  /(secret|passw(or)?d|passphrase|pwd|pass\b|token|key\b|credential|auth|dsn|salt)\w*["'\]]*\s*(:\s*\w+\s*)?(:?=|=>|:|,)\s*[a-z]?["'`][^"'`\n]{4}/i,
  // A setting within a text, as in a connection string.
  /["'`][^"'`\n]*(secret|passw(or)?d|pwd|token|key)=[^\s"'`&;{$%]{4}/i,
  /(log_?in|auth(enticate)?)\(\s*[^,()\n]+,\s*[a-z]?["'`]/i,
  // A URL that is itself a secret, such as a webhook's.
  /https?:\/\/[^\s"'`]*(hooks?[./]|[/=:](?=[\w-]*\d)[\w-]*[a-z\d]{20})/i,
  /\w:\/\/[^\s/:@"']*:[^\s/@"']+@/,
  /\b(sk-|[sr]k_live_|gh[opsu]_|github_pat_|glpat-|xox[abp]-|AKIA|AIza|npm_|hf_|eyJ)[\w-]{16}/,
];

const commitName =
  /(commit|revision|git_?(hash|rev|version)|(?<![a-z])(git)?sha(?![a-z]))[\w-]*["']?\s*(:\s*\w+\s*)?[:=]\s*["'`]$/i;

/** A long run of mixed letters and digits. A version file has the hash of a commit, under a name that says so. */
function hasRandomWord(text: string): boolean {
  return [...text.matchAll(/(?<=["'`])[\w+/=-]{24,}(?=["'`])/g)].some(({ 0: word, index }) =>
    /^g?[\da-f]+$/.test(word)
      ? !commitName.test(text.slice(Math.max(0, index - 80), index))
      : /\d/.test(word) && /[a-z]/i.test(word),
  );
}

function looksSecret(path: string, text: string): boolean {
  // A package may well be named "auth" or "tokenizers", and cannot be imported without its version.
  const words = path.replace(/.*\/(?=_*version_*\.\w+$)/, "").replace(/([a-z])([A-Z])/g, "$1_$2");
  return secretName.test(words) || secretContent.some((pattern) => pattern.test(text)) || hasRandomWord(text);
}

/**
 * Copies git-ignored generated source files, such as a _version.py, since the tests need them. They are recorded, so
 * that every copy for the checks gets them and no commit does.
 */
export async function copyGeneratedFiles(from: string, to: Repository, folder: string): Promise<void> {
  const within = folder || ".";
  const tracked = await to.filesOf(await to.base(), within);
  const sourceFolders = new Set(tracked.filter((path) => fileLanguage(path)).map((path) => posix.dirname(path)));
  const listing = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard"];
  const found = fromNulList(await git(from, ...listing, "--directory", "--", within));
  // A whole folder that is ignored is an environment or a build's output, unless its name says otherwise.
  const made = found.filter((path) => path.endsWith("/") && generatedFolder.test(`${posix.basename(path)}/`));
  const inMade = made.length > 0 ? fromNulList(await git(from, ...listing, "--", ...made)) : [];
  const candidates = [...found.filter((path) => sourceFolders.has(posix.dirname(path))), ...inMade];

  const carried = new Map<string, string>();
  let total = 0;
  for (const path of candidates) {
    const isSource = (fileLanguage(path) ?? "bash") !== "bash" || path.endsWith(".pyi");
    if (!isSource || /(^|\/)\./.test(posix.relative(within, path)) || isGenerated(path) || tracked.includes(path))
      continue;
    const stats = lstatSync(join(from, path), { throwIfNoEntry: false });
    if (!stats?.isFile() || stats.size > maxFileSize || total + stats.size > maxTotalSize) continue;
    const bytes = readFileSync(join(from, path));
    const text = bytes.toString();
    const name = posix.relative(within, path);
    if (!isUtf8(bytes) || text.includes("\0") || !isToolOutput(name, text) || looksSecret(name, text)) continue;
    if (!makeFolders(to.top, path)) continue;
    writeFileSync(join(to.top, path), bytes);
    carried.set(path, await to.git(["hash-object", "-w", "--stdin"], { input: text }));
    total += stats.size;
    if (carried.size === maxFiles) break;
  }
  to.setNote("carried", JSON.stringify([...carried]));
}
