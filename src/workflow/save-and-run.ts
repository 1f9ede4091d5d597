import type { LiveContext } from "../agent/live-context.js";
import type { Play } from "../graph/play.js";
import { escapeIn, flawIn, undecorated } from "../tools/file-name.js";
import { oneAtATime } from "./nodes/python.js";
import { pythonProgram } from "./tools/python.js";

const seconds = 3;

/** The fenced blocks of a text that follow a line with a file's name. */
function filesIn(text: string): Map<string, string> {
  const files = new Map<string, string>();
  const lines = text.split(/\r?\n/);
  let before = "";
  for (let at = 0; at < lines.length; at++) {
    const line = (lines[at] as string).trim();
    if (!line.startsWith("```")) {
      before = line || before;
      continue;
    }
    const start = ++at;
    while (at < lines.length && lines[at]?.trim() !== "```") at++;
    // Models dress the name up as a heading, a label or bold text.
    const name = undecorated(before.slice(-300).replace(/:$/, "").split(/\s/).at(-1) ?? "").replace(/:$/, "");
    if (/^```\s*(py|python3?)?$/i.test(line) && /\.\w+$/.test(name)) files.set(name, lines.slice(start, at).join("\n"));
    before = "";
  }
  return files;
}

/** The processor `code_save_and_run`: writes the files of a message to the workspace, and tries main.py. */
export async function saveAndRun(text: string, ctx: LiveContext, play: Play): Promise<string | undefined> {
  const files = filesIn(text);
  if (files.size === 0) return undefined;
  const listing = [...files].map(([name, code]) => `${name}\n\`\`\`python\n${code}\n\`\`\``).join("\n\n");
  for (const name of files.keys()) {
    const problem =
      escapeIn(name) ?? flawIn(name) ?? (/^attachments\//i.test(name) ? "is among the attachments" : undefined);
    if (problem) return `${listing}\n\nNothing was saved or run, because the file name ${name} ${problem}.`;
  }
  if (!files.has("main.py")) {
    for (const [name, code] of files) await ctx.files.write(name, `${code}\n`);
    return `${listing}\n\nThe files were saved. Nothing was run, because none of them is main.py.`;
  }
  const program = await pythonProgram(play.runtime, ["main.py"], { timeout: seconds });
  // One step, since another message's files may take their place between a stop and its resuming.
  const { exitCode, stdout, stderr, stoppedBy } = await oneAtATime(play, () =>
    ctx.step("save and run", async () => {
      for (const [name, code] of files) await ctx.files.write(name, `${code}\n`);
      return ctx.exec(program);
    }),
  );
  const isSound = exitCode === 0 || (stoppedBy === "time" && stderr.trim() === "");
  const verdict =
    stoppedBy === "time"
      ? `It was still running after ${seconds} seconds, with no error.`
      : "It ran successfully, with no error.";
  const failure = stderr.trim() || `It failed with exit code ${exitCode}.`;
  return `${listing}\n\n${isSound ? `${stdout.trimEnd()}\n${verdict}`.trimStart() : failure}`;
}
