import type { Execution } from "../../../src/index.js";
import type { ProjectFolder } from "../../project/folder.js";
import { loopbackDenied, loopbackRemedy, missingPackage } from "../runners/causes.js";

/** The line that names an uncaught error, if the program crashed with one. */
export function findCrash({ exitCode, stderr }: Execution): string | undefined {
  const traceback = stderr.lastIndexOf("Traceback (most recent call last):");
  if (traceback >= 0) return /\n(\S.*)/.exec(stderr.slice(traceback))?.[1] ?? "an uncaught error";
  if (exitCode === 0) return undefined;
  const named = /^[ \t]*((?:\w+\.)*\w*(?:Error|Exception)\b(?: \[\w+\])?(?::.*)?)$/m.exec(stderr)?.[1];
  if (/^\s+at .*:\d+|^Node\.js v\d|^\s+File ".*", line \d/m.test(stderr)) return named ?? "an uncaught error";
  const other =
    /^(panic: .*|thread '.*' panicked.*|Exception in thread .*|.*: can't open file .*|.*: No module named .*|\S+[:(]\d+[:,]\d+\)?: (fatal )?error.*|error\[E\d+\].*)/m;
  return (
    other.exec(stderr)?.[1] ?? { 134: "it aborted", 136: "an arithmetic fault", 139: "a segmentation fault" }[exitCode]
  );
}

const missingResources: readonly (readonly [RegExp, string])[] = [
  [
    /no display name|connect to display|No available video device|platform plugin|Missing X server|HeadlessException|No module named '_?tkinter|libtk/,
    "it needs a screen, and the sandbox has none. Start it yourself",
  ],
  [
    /setRawMode|Raw mode is not supported|_curses\.error|termios\.error|Inappropriate ioctl|\/dev\/tty/,
    "it needs a terminal, and the sandbox has none. Start it yourself",
  ],
  [
    /\b(ENOTFOUND|EAI_AGAIN|ENETUNREACH)\b|in name resolution|Name or service not known|nodename nor servname|Network is unreachable/,
    "it needs the network. Pass --allow-network",
  ],
  [loopbackDenied, `it ${loopbackRemedy}`],
  [/ECONNREFUSED|Connection refused/, "it needs another server, such as a database, that is not running here"],
  [
    /os\.environ\[.*\n[\s\S]*^KeyError|ImproperlyConfigured|[Ee]nvironment variable|\b[A-Z]+_[A-Z_]+\b.{0,20}(not set|is required|is missing|must be set)/m,
    "it needs settings from the environment, and the sandbox passes on none of yours",
  ],
  [/Cannot find package 'jiti'/, "Node needs the package jiti to run TypeScript. Add it to the devDependencies"],
  [/Could not locate the bindings file|NODE_MODULE_VERSION/, "a native package of it is not built for this Node"],
];
const missingProgram = /([^\s:]+): (?:command )?not found$/m;

/** What this machine lacks, if that is why a program failed. Such a failure is not a bug in the code. */
export async function findMissingResource(
  copy: ProjectFolder,
  { stdout, stderr, exitCode }: Execution,
): Promise<string | undefined> {
  const output = `${stdout}\n${stderr}`;
  const lack = missingResources.find(([sign]) => sign.test(output))?.[1];
  if (lack) return lack;
  const program = exitCode === 127 ? missingProgram.exec(output)?.[1] : undefined;
  if (!program) return (await missingPackage(copy, output))?.replace(/\.$/, "");
  const elsewhere = `${program} was not found. Install it, or list its folder under sandbox.readable in the config`;
  return (await findUninstalledPackage(copy, program)) ?? elsewhere;
}

/** The reason and remedy, if package.json lists a package that is not installed. */
export async function findUninstalledPackage(copy: ProjectFolder, name: string): Promise<string | undefined> {
  const isListed = (await copy.read("package.json"))?.includes(`"${name}":`);
  // A link that leads out of the project is refused.
  if (!isListed || (await copy.files.exists(`node_modules/${name}`).catch(() => true))) return undefined;
  return `package.json lists ${name}, but it is not installed. Pass --allow-network so that it can be`;
}
