import { isUtf8 } from "node:buffer";
import { lstatSync, readFileSync, writeFileSync } from "node:fs";
import { join, posix } from "node:path";
import { git } from "./git.js";
import { fromNulList, isGenerated, makeFolders, type Repository } from "./repository.js";
import { languageOfFile } from "./source.js";

const maxFiles = 200;
const maxFileSize = 512 * 1024;
const maxTotalSize = 8 * 1024 ** 2;

/** Settings that are kept out of git are kept out for what they hold. */
const secretName =
  /secret|credential|passw|token|private|(^|[^a-z])(api)?keys?([^a-z]|$)|(^|[^a-z])(auth|creds?|env|local|prod(uction)?|conf(ig)?|settings)([^a-z]|$)/i;
const secretContent = [
  /-----BEGIN [A-Z ]*(PRIVATE KEY|CERTIFICATE)/,
  // A text that is given a name such as API_KEY, dbPassword or "token".
  /(secret|passw(or)?d|passphrase|pwd|pass\b|token|key\b|credential|auth|dsn|salt)\w*["'\]]*\s*(:\s*\w+\s*)?(:?=|=>|:|,)\s*[a-z]?["'`][^"'`\n]{4}/i,
  /\w:\/\/[^\s/:@"']*:[^\s/@"']+@/,
  /\b(sk-|[sr]k_live_|gh[opsu]_|github_pat_|glpat-|xox[abp]-|AKIA|AIza|npm_|hf_|eyJ)[\w-]{16}/,
];

/** A long run of mixed letters and digits. The hash of a commit, which a version file has, is hexadecimal. */
function hasRandomWord(text: string): boolean {
  const words = text.match(/(?<=["'`])[\w+/=-]{24,}(?=["'`])/g) ?? [];
  return words.some((word) =>
    /^g?[\da-f]+$/.test(word) ? !/commit|revision|sha|hash/i.test(text) : /\d/.test(word) && /[a-z]/i.test(word),
  );
}

function looksSecret(path: string, text: string): boolean {
  // A package may well be named "auth" or "tokenizers", and cannot be imported without its version.
  const words = path.replace(/.*\/(?=_*version_*\.\w+$)/, "").replace(/([a-z])([A-Z])/g, "$1_$2");
  return secretName.test(words) || secretContent.some((pattern) => pattern.test(text)) || hasRandomWord(text);
}

/**
 * Copies the ignored source files that lie among the committed ones, such as a _version.py that a build has made, since
 * the tests need them. They are noted, so that they reach each copy for checks and no commit.
 */
export async function carryIgnored(from: string, to: Repository, folder: string): Promise<void> {
  const within = folder || ".";
  const tracked = await to.filesOf(await to.base(), within);
  const sourceFolders = new Set(tracked.filter((path) => languageOfFile(path)).map((path) => posix.dirname(path)));
  const listing = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard"];
  const found = fromNulList(await git(from, ...listing, "--directory", "--", within));
  // A whole folder that is ignored is an environment or a build's output, unless its name says otherwise.
  const made = found.filter((path) => /(^|\/)_*(gen|generated|protos?|pb)_*\/$/.test(path));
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
    if (!isUtf8(bytes) || text.includes("\0") || looksSecret(posix.relative(within, path), text)) continue;
    if (!makeFolders(to.top, path)) continue;
    writeFileSync(join(to.top, path), bytes);
    carried.set(path, await to.git(["hash-object", "-w", "--stdin"], { input: text }));
    total += stats.size;
    if (carried.size === maxFiles) break;
  }
  to.setNote("carried", JSON.stringify([...carried]));
}
