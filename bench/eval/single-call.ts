import { Action, type ActionContext, codeBlocks, Role, Team } from "troupe";
import type { Arm } from "./attempt.js";
import type { Task } from "./cases.js";
import { git } from "./git.js";
import { changesIn } from "./reply-changes.js";
import { filesIn, namesIn } from "./reply-files.js";

const system = "You are a careful programmer.";
const layout = "For each file, write its name on a line, and then its code in a fenced block.";
const maxCuts = 10;

/** The baseline: one request for all the files, with no review, test or second try. */
export const singleCall: Arm = {
  team(task) {
    class WriteProject extends Action {
      override async run(ctx: ActionContext): Promise<string> {
        const before = task.repository ? await textFiles(ctx) : undefined;
        const reply = await ctx.ask(before ? changePrompt(task, before) : newPrompt(task), { system, partial: true });
        const isCutOff = codeBlocks(reply, task.language).at(-1)?.isClosed !== true;
        for (const [name, code] of before ? changesIn(reply, task, before) : filesIn(reply, task)) {
          const isSource = /\.(py|[cm]?js)$/.test(name);
          await ctx.files.write(name, isCutOff && isSource ? await parsablePrefix(ctx, task, code) : code);
        }
        return reply;
      }
    }
    return new Team().hire(new Role({ name: "Programmer", actions: [WriteProject] }));
  },
};

function newPrompt(task: Task): string {
  const names = namesIn(task);
  const what = `Give the complete code of ${names.join(", ") || "every file"}`;
  return `${task.idea}\n\nUse only the standard library. ${what}${names.length === 1 ? " in one fenced block." : `. ${layout}`}`;
}

function changePrompt({ idea }: Task, files: ReadonlyMap<string, string>): string {
  const shown = [...files].map(([name, text]) => {
    const fence = "`".repeat(Math.max(2, ...(text.match(/`+/g) ?? []).map(({ length }) => length)) + 1);
    return `${name}\n${fence}\n${text.trimEnd()}\n${fence}`;
  });
  return [...shown, idea, `Give the complete new code of only the files that must change. ${layout}`].join("\n\n");
}

async function textFiles(ctx: ActionContext): Promise<Map<string, string>> {
  const names = await ctx.step("tracked files", () => git(ctx.workspace, "ls-files", "-z"));
  const files = new Map<string, string>();
  for (const name of names.split("\0").filter(Boolean)) {
    const text = await ctx.files
      .read(name)
      .catch((error) => (error?.code === "BAD_PATH" ? null : Promise.reject(error)));
    if (text !== null) files.set(name, text);
  }
  return files;
}

/** The longest prefix of truncated code that parses. Often only a demo after the solution is lost. */
async function parsablePrefix(ctx: ActionContext, { language }: Task, code: string): Promise<string> {
  const parser =
    language === "python"
      ? { language, code: "import ast, sys; ast.parse(sys.stdin.buffer.read())" }
      : { command: ["node", "--input-type=module", "--check"] };
  const statements = [...code.matchAll(/^[\w@]/gm)].map(({ index }) => index).filter((index) => index > 0);
  for (const end of [code.length, ...statements.reverse().slice(0, maxCuts)]) {
    if ((await ctx.exec({ ...parser, input: code.slice(0, end) })).exitCode === 0) return code.slice(0, end);
  }
  return code;
}
