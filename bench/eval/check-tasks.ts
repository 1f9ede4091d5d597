import { TroupeError } from "troupe";
import type { Task } from "./cases.js";
import { grade } from "./hidden-tests.js";

/** Scripts that fail at the first of the labelled sources that does not parse. They run none of them. */
const parsers: Record<Task["language"], (json: string) => string> = {
  python: (json) => `
import json, warnings
warnings.simplefilter("ignore")
for label, code in json.loads(${JSON.stringify(json)}):
    try:
        compile(code, label, "exec")
    except (SyntaxError, ValueError) as error:
        sys.exit(f"{label}: {error}")
`,
  javascript: (json) => `
for (const [label, input] of ${json}) {
  const { status, stderr } = spawnSync(process.execPath, ["--input-type=module", "--check"], { input, encoding: "utf8" });
  if (status === 0) continue;
  console.error(label + ": " + stderr.split("\\n    at ")[0]);
  process.exit(1);
}
`,
};

/** Fails before any model call if a task's tests could never pass. */
export async function checkTasks(tasks: readonly Task[]): Promise<void> {
  for (const language of new Set(tasks.map((task) => task.language))) {
    const sources = tasks.filter((task) => task.language === language).flatMap(taskSources);
    const parsed = await grade({ language, tests: parsers[language](JSON.stringify(sources)) });
    if (parsed.passed) continue;
    const { passed, failure } = await grade({ language, tests: "" });
    if (!passed) throw new TroupeError("NO_SANDBOX", `The sandbox cannot run ${language}: ${failure}`);
    throw new TroupeError("INVALID_ARGUMENT", `A case is not valid ${language}. Correct ${parsed.failure}`);
  }
}

function taskSources({ name, stub, tests }: Task): [label: string, code: string][] {
  const parts = stub ? { prompt: stub.code, test: stub.test } : { tests };
  return Object.entries(parts).map(([key, code]) => [`the ${key} of ${name}`, code]);
}
