import { isUtf8 } from "node:buffer";
import { lstatSync, readFileSync, writeFileSync } from "node:fs";
import { join, posix } from "node:path";
import { git } from "./git.js";
import { fromNulList, isGenerated, makeFolders, type Repository } from "./repository.js";
import { languageOfFile } from "./source.js";

const maxFiles = 200;
const maxFileSize = 512 * 1024;
const maxTotalSize = 8 * 1024 ** 2;

const madeFolder = /(^|\/)_*(gen|generated|protos?|pb)_*\//;
const madeName = /^_*version_*\.\w+$|_pb2|[._](pb|grpc|gen|generated)(\.\w+)+$/;
/** A comment that says so of the file, and not of a key in it. */
const madeHeader =
  /^\W*(#|\/\/|\*|--|""")\W*((this )?(file|code|module) (is |was |has been )?)?(auto(matically)?[- ]?)?generated(\W*$|\W+(by|from|with|file|code|automatically|do not)\b)/im;

/** No filter finds every secret in code that a person wrote, so only what a tool has made is taken. */
function isMadeByTool(path: string, text: string): boolean {
  const header = text.slice(0, 2000).split("\n", 10);
  return madeFolder.test(path) || madeName.test(posix.basename(path)) || header.some((line) => madeHeader.test(line));
}

/** Settings that are kept out of git are kept out for what they hold. */
const secretName =
  /secret|credential|passw|token|private|(^|[^a-z])(api)?keys?([^a-z]|$)|(^|[^a-z])(auth|creds?|env|local|prod(uction)?|conf(ig)?|settings)([^a-z]|$)/i;
const secretContent = [
  /-----BEGIN [A-Z ]*(PRIVATE KEY|CERTIFICATE)/,
  // A text that is given a name such as API_KEY, dbPassword or "token".
  /(secret|passw(or)?d|passphrase|pwd|pass\b|token|key\b|credential|auth|dsn|salt)\w*["'\]]*\s*(:\s*\w+\s*)?(:?=|=>|:|,)\s*[a-z]?["'`][^"'`\n]{4}/i,
  // A setting within a text, as in a connection string.
  /["'`][^"'`\n]*(secret|passw(or)?d|pwd|token|key)=[^\s"'`&;{$%]{4}/i,
  /(log_?in|auth(enticate)?)\(\s*[^,()\n]+,\s*[a-z]?["'`]/i,
  // An address that is a secret itself, such as a webhook's.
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
 * Copies the ignored source files that a tool has made among the committed ones, such as a _version.py, since
 * the tests need them. They are noted, so that they reach each copy for checks and no commit.
 */
export async function carryIgnored(from: string, to: Repository, folder: string): Promise<void> {
  const within = folder || ".";
  const tracked = await to.filesOf(await to.base(), within);
  const sourceFolders = new Set(tracked.filter((path) => languageOfFile(path)).map((path) => posix.dirname(path)));
  const listing = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard"];
  const found = fromNulList(await git(from, ...listing, "--directory", "--", within));
  // A whole folder that is ignored is an environment or a build's output, unless its name says otherwise.
  const made = found.filter((path) => path.endsWith("/") && madeFolder.test(`${posix.basename(path)}/`));
  const inMade = made.length > 0 ? fromNulList(await git(from, ...listing, "--", ...made)) : [];
  const candidates = [...found.filter((path) => sourceFolders.has(posix.dirname(path))), ...inMade];

  const carried = new Map<string, string>();
  let total = 0;
  for (const path of candidates) {
    const isSource = (languageOfFile(path) ?? "bash") !== "bash" || path.endsWith(".pyi");
    if (!isSource || /(^|\/)\./.test(posix.relative(within, path)) || isGenerated(path) || tracked.includes(path))
      continue;
    const stats = lstatSync(join(from, path), { throwIfNoEntry: false });
    if (!stats?.isFile() || stats.size > maxFileSize || total + stats.size > maxTotalSize) continue;
    const bytes = readFileSync(join(from, path));
    const text = bytes.toString();
    const name = posix.relative(within, path);
    if (!isUtf8(bytes) || text.includes("\0") || !isMadeByTool(name, text) || looksSecret(name, text)) continue;
    if (!makeFolders(to.top, path)) continue;
    writeFileSync(join(to.top, path), bytes);
    carried.set(path, await to.git(["hash-object", "-w", "--stdin"], { input: text }));
    total += stats.size;
    if (carried.size === maxFiles) break;
  }
  to.setNote("carried", JSON.stringify([...carried]));
}
