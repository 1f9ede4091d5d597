import type { Execution } from "../../../src/index.js";
import type { ProjectFolder } from "../../project/folder.js";
import { cut } from "../../text.js";

const missingModule = /No module named '([\w-]+)'|Cannot find (?:package|module) '(@[^/']+\/[^/']+|\w[^/']*)/;
const missingProgram = /(?:^|\s)([\w.+-]+): (?:(?:command )?not found|No such file or directory)$/m;
/** How Node, Python and Go report that the sandbox of macOS denied them a socket. */
export const loopbackDenied =
  /\b(listen|connect) EPERM\b|\b(bind|connect)\b.{0,200}\[Errno 1\] Operation not permitted|\b(bind|connect): operation not permitted/is;
/** Completes a sentence whose subject is what was denied. */
export const loopbackRemedy =
  'needs localhost, which code gets on macOS only with your consent. Put "allow_loopback: true" under "sandbox:" in the config';
const pythonManifests = [
  "requirements.txt",
  "requirements-dev.txt",
  "requirements-test.txt",
  "pyproject.toml",
  "setup.cfg",
  "setup.py",
];
/** Packages whose module name differs from the package name. */
const packageByModule = new Map(
  Object.entries({
    bs4: "beautifulsoup4",
    cv2: "opencv-python",
    PIL: "pillow",
    sklearn: "scikit-learn",
    skimage: "scikit-image",
  }),
);

/** The line of a traceback or a log that says what went wrong. */
export function findCause(text: string): string {
  const lines = text.split("\n").map((line) => line.replace(/^E {2,}/, "").trim());
  const named = lines.find((line) => /^[\w.]*(Error|Exception|Exit)( \[\w+\])?:|(^|: )error(\[\w+\])?:/.test(line));
  return cut(named ?? lines.find(Boolean) ?? "", 0, 200);
}

/** The reason and remedy, if the error names a package that the project lists. Any other missing module is a bug. */
export async function missingPackage(folder: ProjectFolder, text: string): Promise<string | undefined> {
  const [, ofPython, ofNode] = missingModule.exec(text) ?? [];
  const reason = (name: string, manifest: string, remedy: string): string =>
    `${findCause(text)}. ${manifest} lists ${name}, but it is not installed. Pass --allow-network so that it can be${remedy}.`;
  if (ofNode) {
    const isListed = (await folder.read("package.json"))?.includes(`"${ofNode}":`);
    return isListed ? reason(ofNode, "package.json", "") : undefined;
  }
  if (!ofPython) return undefined;
  const name = packageByModule.get(ofPython) ?? ofPython;
  const listed = new RegExp(String.raw`(^\s*|["'])(python-|py)?${name.replace(/[_-]/g, "[_.-]")}(?![\w.])`, "im");
  for (const manifest of pythonManifests) {
    const entries = (await folder.read(manifest))?.replace(/^\s*(name|packages|py.modules)\s*=.*/gm, "");
    if (listed.test(entries ?? "") && !(await isOwn(folder, ofPython)))
      return reason(name, manifest, ", or install it for the Python that sandbox.python in the config names");
  }
  return undefined;
}

async function isOwn({ files }: ProjectFolder, module: string): Promise<boolean> {
  for (const path of [module, `${module}.py`, `src/${module}`]) if (await files.exists(path)) return true;
  return false;
}

/** The reason and remedy, if a run that passed no test lacked its runner or another program. */
export function missingRunner({ exitCode, stderr }: Execution): string | undefined {
  const forPython = "for the Python that sandbox.python in the config names";
  if (/: No module named pytest$/m.test(stderr)) return `The tests need pytest. Install it ${forPython}.`;
  const options = /error: unrecognized arguments: (.*)/.exec(stderr)?.[1];
  if (options && stderr.includes("inifile:"))
    return `The project's settings give pytest ${options}, which needs a plugin. Install that ${forPython}.`;
  const program = exitCode === 127 || /Error 127$/m.test(stderr) ? missingProgram.exec(stderr)?.[1] : undefined;
  if (!program) return undefined;
  return /^(jest|vitest|mocha|tsx|tsc|react-scripts|nyc|c8|ava|tap|jasmine|eslint)$/.test(program)
    ? `${program} is not installed. List it in package.json, and pass --allow-network so that it can be.`
    : `${program} was not found. Install it, or list its folder under sandbox.readable in the config.`;
}
