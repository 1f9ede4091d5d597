import { basename } from "node:path";
import PQueue from "p-queue";
import type { GraphContext } from "../../graph/graph-context.js";
import type { Execution } from "../../tools/sandbox/program.js";
import { codeBlocks } from "../../util/markdown/code-blocks.js";
import { canonicalLanguage } from "../../util/markdown/languages.js";
import { clip } from "../../util/text.js";
import { pythonProgram } from "../chatdev/tools/python.js";
import { type LoadContext, type NodeHandler, workspace } from "../compiled-workflow.js";
import type { ConfigOf } from "../file/schema.js";
import { emptyMessage, messageText } from "../message.js";

export const failureMark = "==CODE EXECUTION FAILED==";
const maxOutput = 5_000_000;

/** Opens the sandbox, so that a lack of one is known before a model is paid. */
export async function needSandbox({ run }: GraphContext): Promise<void> {
  if (run.isRunning) await run.services.sandbox.open();
}

/** Programs that share the workspace take turns. */
export function oneAtATime<T>(context: GraphContext, task: () => Promise<T>): Promise<T> {
  return context.stateFor(workspace, () => new PQueue({ concurrency: 1 })).add(task);
}

/** The first fenced block of a text that may be in this language, or else all of it, without its common indentation. */
function extractScript(text: string, language: string): string {
  const blocks = codeBlocks(text, language);
  const body =
    (blocks.find((block) => block.language === language || block.language === "") ?? blocks[0])?.code ?? text;
  const lines = body.split(/\r?\n/);
  const indent = lines.reduce((min, line) => (line.trim() === "" ? min : Math.min(min, line.search(/\S/))), Infinity);
  return lines
    .map((line) => line.slice(indent))
    .join("\n")
    .trim();
}

function describeFailure({ exitCode, stderr, stoppedBy }: Execution, seconds: number): string {
  const reason = stoppedBy
    ? `The script was stopped at the limit on ${stoppedBy}${stoppedBy === "time" ? `: it timed out after ${seconds} s` : ""}.`
    : `The script ended with an error.\nexit_code=${exitCode}`;
  return `${failureMark}\n${reason}${stderr.trim() === "" ? "" : `\nstderr:\n${clip(stderr, 100_000)}`}`;
}

export function pythonHandler(id: string, config: ConfigOf<"python">, { report, checks }: LoadContext): NodeHandler {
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
    async run(input, { ctx, context, suffix }) {
      const code = extractScript(
        messageText(input.at(-1) ?? emptyMessage),
        isPython ? "python" : canonicalLanguage(basename(interpreter)),
      );
      if (code === "") return [{ role: "assistant", text: `${failureMark}\nThe last message holds no code.` }];
      const script = `${id.replace(/[^\w-]|^-/g, "_").slice(0, 100)}${suffix}.py`;
      const python = await pythonProgram(context.run, [...args, script], { env, timeout });
      const program = isPython ? python : { command: [interpreter, ...args, script], env, timeout };
      // One step, since a subgraph beside this one may have a script of the same name.
      const result = await oneAtATime(context, () =>
        ctx.step("script", async () => {
          await ctx.files.write(script, `${code}\n`);
          return ctx.exec({ ...program, maxOutput });
        }),
      );
      if (result.stdout.length > maxOutput)
        context.warn(`${id} printed over 5 million characters, so the middle was cut. Write so much to a file.`);
      return [{ role: "assistant", text: result.exitCode === 0 ? result.stdout : describeFailure(result, timeout) }];
    },
  };
}
