import { execFileSync } from "node:child_process";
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
  ReviewCode: { correct: true, bug: "" },
  WriteTests: unittest("calc", "add(2, 3), 5"),
};

/** The reply to a request. A list gives one after another, and then its last again. */
export function answering(answers) {
  const counts = {};
  return ({ action, prompt, schema }) => {
    const path = /Reply with the whole of (\S+) in/.exec(prompt)?.[1];
    const keys = [
      `${action} ${Object.keys(schema?.properties ?? {})[0]}`,
      `${action} ${path}`,
      ...(action === "WriteCode" ? [path] : []),
      action,
    ];
    const key = keys.find((name) => name in answers);
    if (!key) throw new Error(`No answer for ${keys.join(" or ")}`);
    const all = [answers[key]].flat();
    counts[key] ??= 0;
    const answer = all[Math.min(counts[key]++, all.length - 1)];
    return typeof answer === "string" ? fence(answer) : answer;
  };
}
