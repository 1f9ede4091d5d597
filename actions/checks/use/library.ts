import type { ProjectFolder } from "../../project/folder.js";
import { languageOfFile } from "../../project/source.js";
import { cut } from "../../text.js";
import { outputOf } from "../evidence.js";
import { toolchainOf } from "../toolchains.js";
import { crashIn, lackIn } from "./ending.js";
import { counted, type Outcome, withoutPositions } from "./outcome.js";
import { Sources } from "./sources.js";
import { moduleOf } from "./starts.js";
import { inSandbox, word } from "./words.js";

const timeout = 60;
const forBrowser =
  /\b(document|window|navigator|localStorage|HTMLElement|customElements) is not defined|Unknown file extension/;

/** Imports each file of a library in a process of its own, as the first thing that a user's program does. */
export async function tryLibrary(copy: ProjectFolder, modules: readonly string[]): Promise<Outcome[]> {
  const imports = await copy.ctx.step("find modules", async () => {
    const sources = new Sources(copy, await copy.paths());
    return modules.filter((path) => sources.has(path)).map((path) => ({ path, command: importOf(path, sources) }));
  });
  const outcomes: Outcome[] = [];
  for (const { path, command } of imports) {
    const run = await copy.exec(inSandbox(command), { timeout, maxOutput: 10_000 });
    if (run.exitCode === 0) continue;
    const shared = { check: "command", command, output: outputOf(run) } as const;
    const crash = cut(crashIn(run) ?? `it ended the program with ${run.exitCode}`, 0, 200);
    const lack = run.stoppedBy
      ? `it was stopped at the limit on ${run.stoppedBy}`
      : forBrowser.test(crash)
        ? "it needs a browser or a bundler, and no page of the project loads it"
        : await lackIn(copy, run);
    outcomes.push(
      lack
        ? { ...shared, status: "unverified", summary: `${path} could not be imported: ${lack}.` }
        : {
            ...shared,
            status: "failed",
            summary: `Importing ${path} fails: ${crash}`,
            faults: [withoutPositions(crash)],
          },
    );
  }
  if (outcomes.length > 0 || imports.length === 0) return outcomes;
  const what = imports.length === 1 ? imports[0]?.path : `Each of ${counted(imports.length, "module")}`;
  return [
    {
      check: "command",
      status: "passed",
      summary: `${what} can be imported.`,
      command: imports.map(({ command }) => command).join("\n"),
    },
  ];
}

function importOf(path: string, sources: Sources): string {
  if (!path.endsWith(".py")) {
    const node = toolchainOf(languageOfFile(path))?.start("FILE").replace(/FILE$/, "");
    // A module may leave a timer or a connection open.
    return `${node}-e ${word(`import(${JSON.stringify(`./${encodeURI(path)}`)}).then(() => process.exit())`)}`;
  }
  const { root, module } = moduleOf(path, sources);
  const statement = /^[a-z_]\w*(\.[a-z_]\w*)*$/i.test(module)
    ? `import ${module}`
    : `__import__(${JSON.stringify(module)})`;
  return `${root === "." ? "" : `PYTHONPATH=${word(root)} `}python3 -c ${word(statement)}`;
}
