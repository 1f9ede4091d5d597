import { execFileSync } from "node:child_process";
import { softwareCompany } from "troupe/roles";
import { scriptedModel, toolCall } from "troupe/testing";
import { write } from "./teams.js";

export const git = (folder, ...args) =>
  execFileSync("git", ["-c", "user.name=test", "-c", "user.email=test@example.com", "-C", folder, ...args], {
    encoding: "utf8",
  }).trimEnd();

/** A git repository that Troupe did not make. */
export function repository(folder, files) {
  for (const [path, content] of Object.entries(files)) write(`${folder}/${path}`, content);
  git(folder, "init", "-q", "-b", "trunk");
  git(folder, "add", "-A");
  git(folder, "commit", "-qm", "Start");
  return folder;
}

export const fence = (code) => `Here it is:\n\`\`\`\n${code}\n\`\`\``;
export const file = (path, ...signatures) => ({ path, purpose: `Holds ${path}.`, interface: signatures });
export const unittest = (module, check) =>
  `import unittest\nfrom ${module} import *\nclass T(unittest.TestCase):\n    def test_it(self):\n        self.assertEqual(${check})`;

/** A calculator in Python. Each entry answers an action, and the files are by their paths. */
export const calculator = {
  WritePRD: {
    project_name: '"My Calc"\n',
    language: "Python",
    summary: "Adds numbers.",
    requirements: ["add(a, b) adds"],
  },
  WriteDesign: {
    approach: "Two files.",
    files: [file("main.py"), file("calc.py", "def add(a, b)"), file("tests/test_x.py")],
    packages: ["random"],
  },
  WriteTasks: { tasks: [{ file: "main.py", needs: ["calc.py"] }] },
  "calc.py": "def add(a, b):\n    return a + b",
  "main.py": "from calc import add\nif __name__ == '__main__':\n    print(add(2, 3))",
  ReviewCode: { bugs: [] },
  WriteTests: unittest("calc", "add(2, 3), 5"),
};

/** A model that is given the staged path. */
export const small = { model: "coder-2b" };

class Rounds {
  constructor(rounds, last) {
    Object.assign(this, { rounds, last });
  }
}

/** An answer of the tool loop: each argument is one round of calls, and text at the end is its last word. */
export const rounds = (...all) =>
  typeof all.at(-1) === "string" ? new Rounds(all.slice(0, -1), all.at(-1)) : new Rounds(all, "Done.");
export const writes = (files) =>
  rounds(Object.entries(files).map(([path, content]) => toolCall("write_file", { path, content: `${content}\n` })));
export const edit = (path, old_text, new_text) => toolCall("edit_file", { path, old_text, new_text });
export const run = (command) => toolCall("run_command", { command });

/**
 * The reply to a request. A list gives one after another, and then its last again. A key is an action, alone or with the
 * first field of a schema, a file's path or "tools". Unless told otherwise, the tool loop writes the files of the design.
 */
export function answering(answers) {
  const counts = {};
  return ({ action, prompt, schema, tools = [], messages = [] }) => {
    const path = /Reply with the whole of (\S+) in/.exec(prompt)?.[1];
    const designed = Object.entries(answers).filter(([key]) => prompt.includes(`- \`${key}\``));
    const usual = action === "WriteCode" && tools.length > 0 && designed.length > 0;
    const known = { ...(usual && { "WriteCode tools": writes(Object.fromEntries(designed)) }), ...answers };
    const keys = [
      `${action} ${tools.length > 0 ? "tools" : Object.keys(schema?.properties ?? {})[0]}`,
      `${action} ${path}`,
      ...(action === "WriteCode" ? [path] : []),
      action,
    ];
    const key = keys.find((name) => name in known);
    if (!key) throw new Error(`No answer for ${keys.join(" or ")}`);
    const all = [known[key]].flat();
    const round = messages.filter(({ toolCalls }) => toolCalls).length;
    counts[key] = (counts[key] ?? 0) + (round === 0 ? 1 : 0);
    const answer = all[Math.min(Math.max(counts[key], 1), all.length) - 1];
    if (answer instanceof Rounds) return answer.rounds[round] ?? answer.last;
    return typeof answer === "string" ? fence(answer) : answer;
  };
}

/** Runs the company on a scripted model. `llm` is that model's config. */
export async function build(answers, { llm, ...options } = {}, idea = "Make a calculator") {
  const model = scriptedModel(typeof answers === "function" ? answers : answering(answers), llm);
  const result = await softwareCompany({ config: model.config, storage: false, ...options })
    .run({ idea })
    .catch((error) => ({ error }));
  const report = result.history?.at(-1).data;
  return {
    ...result,
    report,
    checks: Object.fromEntries(report?.evidence?.map(({ check, status }) => [check, status]) ?? []),
    calls: model.calls,
    actions: model.calls.map(({ action }) => action).join(" "),
  };
}
