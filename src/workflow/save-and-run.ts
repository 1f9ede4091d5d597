import type { StepContext } from "../agent/action-context.js";
import type { GraphContext } from "../graph/graph-context.js";
import { cleanPath, findEscapeProblem, findNameProblem } from "../tools/file-name.js";
import { codeBlocks } from "../util/markdown/code-blocks.js";
import { pythonProgram } from "./chatdev/tools/python.js";
import { oneAtATime } from "./nodes/python.js";

const seconds = 3;

/** The fenced blocks of a text that are given a file's name. */
function filesIn(text: string): Map<string, string> {
  const blocks = codeBlocks(text, "python").filter(({ language }) => language === "python" || language === "");
  return new Map(blocks.flatMap(({ name, code }) => (name === undefined ? [] : [[cleanPath(name), code]])));
}

/** The processor `code_save_and_run`: writes the files of a message to the workspace, and tries main.py. */
export async function saveAndRun(text: string, ctx: StepContext, context: GraphContext): Promise<string | undefined> {
  const files = filesIn(text);
  if (files.size === 0) return undefined;
  const listing = [...files].map(([name, code]) => `${name}\n\`\`\`python\n${code}\n\`\`\``).join("\n\n");
  for (const name of files.keys()) {
    const problem =
      findEscapeProblem(name) ??
      findNameProblem(name) ??
      (/^attachments\//i.test(name) ? "is among the attachments" : undefined);
    if (problem) return `${listing}\n\nNothing was saved or run, because the file name ${name} ${problem}.`;
  }
  if (!files.has("main.py")) {
    for (const [name, code] of files) await ctx.files.write(name, `${code}\n`);
    return `${listing}\n\nThe files were saved. Nothing was run, because none of them is main.py.`;
  }
  const program = await pythonProgram(context.run, ["main.py"], { timeout: seconds });
  // One step, since another message's files may take their place between a stop and its resuming.
  const { exitCode, stdout, stderr, stoppedBy } = await oneAtATime(context, () =>
    ctx.step("save and run", async () => {
      for (const [name, code] of files) await ctx.files.write(name, `${code}\n`);
      return ctx.exec(program);
    }),
  );
  const succeeded = exitCode === 0 || (stoppedBy === "time" && stderr.trim() === "");
  const verdict =
    stoppedBy === "time"
      ? `It was still running after ${seconds} seconds, with no error.`
      : "It ran successfully, with no error.";
  const failure = stderr.trim() || `It failed with exit code ${exitCode}.`;
  return `${listing}\n\n${succeeded ? `${stdout.trimEnd()}\n${verdict}`.trimStart() : failure}`;
}
