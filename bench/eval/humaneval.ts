import { z } from "zod";
import type { Task } from "./cases.js";

export const humanEvalSchema = z.object({
  task_id: z.string().regex(/[a-z\d]/i),
  prompt: z.string().min(1),
  entry_point: z.string().regex(/^[a-z_]\w*$/i),
  test: z.string().min(1),
  canonical_solution: z.string().optional(),
});

export function fromHumanEval(problem: z.infer<typeof humanEvalSchema>): Task {
  const { task_id, prompt, entry_point, test, canonical_solution = "" } = problem;
  return {
    name: (task_id.toLowerCase().match(/[a-z\d]+/g) as string[]).join("-"),
    language: "python",
    idea: `Write solution.py with this function:\n\n\`\`\`python\n${prompt.trim()}\n\`\`\``,
    // The prompt runs first, so a solution need not repeat its imports and helpers. The test has helpers of its own,
    // which a solution cannot replace.
    tests: `
import json, types
prompt, test, name = json.loads(${JSON.stringify(JSON.stringify([prompt, test, entry_point]))})
solution = sys.modules["solution"] = types.ModuleType("solution")
solution.__file__ = os.path.abspath("solution.py")
exec(prompt, vars(solution))
del vars(solution)[name]
with open("solution.py", "rb") as file:
    exec(compile(file.read(), "solution.py", "exec"), vars(solution))
checker = {}
exec(prompt, checker)
checker[name] = getattr(solution, name)
exec(test, checker)
checker["check"](getattr(solution, name))
`,
    solution: { "solution.py": prompt + canonical_solution },
    stub: { name: entry_point, code: prompt, test },
  };
}
