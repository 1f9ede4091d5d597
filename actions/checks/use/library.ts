import type { ProjectFolder } from "../../project/folder.js";
import { fileLanguage } from "../../project/source.js";
import { cut } from "../../text.js";
import { summarizeOutput } from "../evidence.js";
import { findToolchain } from "../toolchains.js";
import { inSandbox, shellQuote } from "./command-line.js";
import { findCrash, findMissingResource } from "./crash-cause.js";
import { pluralize, type TrialOutcome, withoutPositions } from "./outcome.js";
import { Sources } from "./sources.js";
import { pythonModule } from "./start-commands.js";

const timeout = 60;
const forBrowser =
  /\b(document|window|navigator|localStorage|HTMLElement|customElements) is not defined|Unknown file extension/;

/** Imports each file of a library in a separate process, as a user's program would. */
export async function tryLibrary(copy: ProjectFolder, modules: readonly string[]): Promise<TrialOutcome[]> {
  const imports = await copy.ctx.step("find modules", async () => {
    const sources = new Sources(copy, await copy.paths());
    return modules.filter((path) => sources.has(path)).map((path) => ({ path, command: importCommand(path, sources) }));
  });
  const outcomes: TrialOutcome[] = [];
  for (const { path, command } of imports) {
    const run = await copy.exec(inSandbox(command), { timeout, maxOutput: 10_000 });
    if (run.exitCode === 0) continue;
    const shared = { check: "command", command, output: summarizeOutput(run) } as const;
    const crash = cut(findCrash(run) ?? `it ended the program with ${run.exitCode}`, 0, 200);
    const lack = run.stoppedBy
      ? `it was stopped at the limit on ${run.stoppedBy}`
      : forBrowser.test(crash)
        ? "it needs a browser or a bundler, and no page of the project loads it"
        : await findMissingResource(copy, run);
    outcomes.push(
      lack
        ? { ...shared, status: "unverified", summary: `${path} could not be imported: ${lack}.` }
        : {
            ...shared,
            status: "failed",
            summary: `Importing ${path} fails: ${crash}`,
            problems: [withoutPositions(crash)],
          },
    );
  }
  if (outcomes.length > 0 || imports.length === 0) return outcomes;
  const what = imports.length === 1 ? imports[0]?.path : `Each of ${pluralize(imports.length, "module")}`;
  return [
    {
      check: "command",
      status: "passed",
      summary: `${what} can be imported.`,
      command: imports.map(({ command }) => command).join("\n"),
    },
  ];
}

function importCommand(path: string, sources: Sources): string {
  if (!path.endsWith(".py")) {
    const node = findToolchain(fileLanguage(path))?.start("FILE").replace(/FILE$/, "");
    // A module may leave a timer or a connection open.
    return `${node}-e ${shellQuote(`import(${JSON.stringify(`./${encodeURI(path)}`)}).then(() => process.exit())`)}`;
  }
  const { root, module } = pythonModule(path, sources);
  const statement = /^[a-z_]\w*(\.[a-z_]\w*)*$/i.test(module)
    ? `import ${module}`
    : `__import__(${JSON.stringify(module)})`;
  return `${root === "." ? "" : `PYTHONPATH=${shellQuote(root)} `}python3 -c ${shellQuote(statement)}`;
}
