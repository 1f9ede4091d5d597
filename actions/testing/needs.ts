import type { Execution } from "../../src/index.js";
import type { ProjectFolder } from "../project/folder.js";
import { toolchainOf } from "./toolchains.js";

/** Why a command cannot be run here. That is no fault of the code. */
interface Lack {
  readonly lacks: string;
  readonly cause?: Execution;
}

const secondsToInstall = 600;
const missingModule = /No module named '?([\w-]+)|Cannot find (?:package|module) '(@[^/']+\/[^/']+|\w[^/']*)/;
const missingProgram = /([^\s:]+): (?:command )?not found$/m;
/** Packages whose module has quite another name. */
const packageOf = new Map(
  Object.entries({ bs4: "beautifulsoup4", cv2: "opencv", sklearn: "scikit-learn", skimage: "scikit-image" }),
);

/** Runs a project's commands, and installs the packages that it lists once one of them is missed. */
export class Needs {
  readonly #folder: ProjectFolder;
  #hasInstalled = false;

  constructor(folder: ProjectFolder) {
    this.#folder = folder;
  }

  async run(command: string, timeout?: number): Promise<Execution | Lack> {
    const run = await this.#folder.exec(command, { timeout });
    if (run.exitCode === 0) return run;
    const program = run.exitCode === 127 ? missingProgram.exec(run.stderr)?.[1] : undefined;
    if (program && command.split(/[\s;&|()]+/).includes(program))
      return {
        lacks: `${program} was not found. Install it, or list its folder under sandbox.readable in the config.`,
      };

    const [, ofPython, ofNode = program] = missingModule.exec(run.stdout + run.stderr) ?? [];
    const missing = ofPython ?? ofNode;
    if (missing === undefined || this.#hasInstalled) return run;
    if (await this.#lists(ofPython ? "requirements.txt" : "package.json", missing))
      return (await this.#install(ofPython ? "python" : "javascript", missing)) ?? this.run(command, timeout);
    // Anything else is a mistyped import, which the engineer can mend.
    const isWanted = ofPython && (ofPython === "pytest" || (await this.#lists("pyproject.toml", missing)));
    return isWanted
      ? { lacks: `The tests need ${missing}. Install it for the Python that sandbox.python in the config names.` }
      : run;
  }

  async #lists(manifest: string, module: string): Promise<boolean> {
    const loose = (text: string): string => text.toLowerCase().replace(/[_.]/g, "-");
    const text = (await this.#folder.read(manifest)) ?? "";
    if (manifest === "package.json") return text.includes(`"${module}":`);
    return loose(text.replace(/^name *=.*/m, "")).includes(loose(packageOf.get(module) ?? module));
  }

  async #install(language: string, missing: string): Promise<Lack | undefined> {
    this.#hasInstalled = true;
    try {
      const run = await this.#folder.exec(toolchainOf(language)?.install as string, {
        network: true,
        timeout: secondsToInstall,
      });
      return run.exitCode === 0 ? undefined : { lacks: "Its packages could not be installed:", cause: run };
    } catch (error) {
      if (Object(error).code !== "NO_CONSENT") throw error;
      return { lacks: `The package ${missing} is not installed. ${(error as Error).message}` };
    }
  }
}
