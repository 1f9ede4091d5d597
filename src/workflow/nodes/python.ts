import { basename } from "node:path";
import PQueue from "p-queue";
import type { GraphContext } from "../../graph/graph-context.js";
import type { Execution } from "../../tools/sandbox/program.js";
import { codeBlocks } from "../../util/markdown/code-blocks.js";
import { canonicalLanguage } from "../../util/markdown/languages.js";
import { clip } from "../../util/text.js";
import { type Loading, type Work, workspace } from "../chart.js";
import type { ConfigOf } from "../file/schema.js";
import { emptyNote, textOf } from "../note.js";
import { pythonProgram } from "../tools/python.js";

export const failureMark = "==CODE EXECUTION FAILED==";
const maxOutput = 5_000_000;

/** Opens the sandbox, so that a lack of one is known before a model is paid. */
export async function needSandbox({ run }: GraphContext): Promise<void> {
  if (run.isRunning) await run.services.sandbox.open();
}

/** Programs that share the workspace take turns. */
export function oneAtATime<T>(play: GraphContext, work: () => Promise<T>): Promise<T> {
  return play.keptFor(workspace, () => new PQueue({ concurrency: 1 })).add(work);
}

/** The first fenced block of a text that may be in this language, or else all of it, without its common indentation. */
function codeIn(text: string, language: string): string {
  const blocks = codeBlocks(text, language);
  const body =
    (blocks.find((block) => block.language === language || block.language === "") ?? blocks[0])?.code ?? text;
  const lines = body.split(/\r?\n/);
  const indent = lines.reduce(
    (least, line) => (line.trim() === "" ? least : Math.min(least, line.search(/\S/))),
    Infinity,
  );
  return lines
    .map((line) => line.slice(indent))
    .join("\n")
    .trim();
}

function failureOf({ exitCode, stderr, stoppedBy }: Execution, seconds: number): string {
  const reason = stoppedBy
    ? `The script was stopped at the limit on ${stoppedBy}${stoppedBy === "time" ? `: it timed out after ${seconds} s` : ""}.`
    : `The script ended with an error.\nexit_code=${exitCode}`;
  return `${failureMark}\n${reason}${stderr.trim() === "" ? "" : `\nstderr:\n${clip(stderr, 100_000)}`}`;
}

export function pythonWork(id: string, config: ConfigOf<"python">, { report, checks }: Loading): Work {
  const { interpreter = "python", args, env, timeout_seconds: timeout, encoding } = config;
  const isPython = /(^|[\\/])py(thon)?[\d.]*(\.exe)?$/i.test(interpreter);
  if (isPython && !/^python3?$/.test(interpreter)) {
    const problem =
      "interpreter is not used, because code runs on the sandbox's Python. Choose that with sandbox.python in the config.";
    report.warn(report.at(config, "interpreter"), "UNSUPPORTED", problem);
  }
  if (!/^utf[-_]?8$/i.test(encoding))
    report.warn(
      report.at(config, "encoding"),
      "UNSUPPORTED",
      "encoding is not used, because code always reads and prints UTF-8.",
    );
  checks.push(needSandbox);

  return {
    shares: [workspace],
    async run(input, { ctx, play, suffix }) {
      const code = codeIn(
        textOf(input.at(-1) ?? emptyNote),
        isPython ? "python" : canonicalLanguage(basename(interpreter)),
      );
      if (code === "") return [{ role: "assistant", text: `${failureMark}\nThe last message holds no code.` }];
      const script = `${id.replace(/[^\w-]|^-/g, "_").slice(0, 100)}${suffix}.py`;
      const python = await pythonProgram(play.run, [...args, script], { env, timeout });
      const program = isPython ? python : { command: [interpreter, ...args, script], env, timeout };
      // One step, since a subgraph beside this one may have a script of the same name.
      const execution = await oneAtATime(play, () =>
        ctx.step("script", async () => {
          await ctx.files.write(script, `${code}\n`);
          return ctx.exec({ ...program, maxOutput });
        }),
      );
      if (execution.stdout.length > maxOutput)
        play.warn(`${id} printed over 5 million characters, so the middle was cut. Write so much to a file.`);
      return [{ role: "assistant", text: execution.exitCode === 0 ? execution.stdout : failureOf(execution, timeout) }];
    },
  };
}
