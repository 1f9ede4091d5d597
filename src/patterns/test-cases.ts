import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import type { NodeContext } from "../graph/node.js";
import { formatExecution } from "../tools/built-in.js";
import { tryJson } from "../util/json.js";
import { clip } from "../util/text.js";

/** `input` is the function's one argument. For several, give `args`. */
export type TestCase = ({ readonly input: unknown } | { readonly args: readonly unknown[] }) & {
  readonly expected: unknown;
};

export const testCaseSchema = z
  .union(
    [
      z.strictObject({ input: z.json(), expected: z.json() }),
      z.strictObject({ args: z.array(z.json()), expected: z.json() }),
    ],
    "expected { input, expected } or { args, expected }",
  )
  .refine(
    ({ expected }) => !hasUnsafeInteger(expected),
    "an integer from 2^53 on cannot be compared as JSON; have it returned as text",
  );

function hasUnsafeInteger(value: unknown): boolean {
  if (typeof value === "object") return Object.values(value ?? {}).some(hasUnsafeInteger);
  return Number.isInteger(value) && !Number.isSafeInteger(value);
}

export const testResultSchema = z.object({
  passed: z.boolean(),
  /** What the function returned. */
  actual: z.unknown().optional(),
  /** Why it returned nothing. */
  error: z.string().optional(),
});
/** The outcome of one test case for a solution. */
export type TestResult = z.infer<typeof testResultSchema>;

const maxBatchBytes = 90_000;
const mark = "\u001e";
const lineSchema = testResultSchema.omit({ passed: true }).extend({ n: z.int() });

// Each gets the solution and the arguments, but never the expected values. What the solution prints is dropped.
const harnesses = {
  python: `
import sys
sys.path.pop(0)
import json, os, tempfile, traceback, types
os.chdir(tempfile.mkdtemp())
def exact(digits):
    if abs(int(digits)) >= 2 ** 53:
        raise ValueError("The result holds an integer too large to compare as JSON.")
job, out = json.load(sys.stdin), os.fdopen(os.dup(1), "w")
os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
module = sys.modules["solution"] = types.ModuleType("solution")
try:
    exec(compile(job["code"], "solution.py", "exec"), module.__dict__)
except Exception as error:
    sys.exit("Loading the code raised " + "".join(traceback.format_exception_only(type(error), error)))
for n, args in enumerate(job["calls"]):
    try:
        line = json.dumps({"n": n, "actual": getattr(module, job["name"])(*args)}, allow_nan=False)
        json.loads(line, parse_int=exact)
    except Exception as error:
        line = json.dumps({"n": n, "error": "".join(traceback.format_exception_only(type(error), error)).strip()})
    print("\\x1e" + line, file=out, flush=True)
`,
  javascript: `
const fs = require("fs");
const job = JSON.parse(fs.readFileSync(0, "utf8"));
const isModule = /^\\s*(import|export)\\s/m.test(job.code);
const file = require("path").join(fs.mkdtempSync(require("os").tmpdir() + "/solution-"), isModule ? "solution.mjs" : "solution.cjs");
// Beside its own exports, which are left as they are.
const ending = \`\\n;globalThis[Symbol.for("solution")] = typeof \${job.name} === "function" ? \${job.name} : undefined;\`;
const plain = (_, value) => {
  if (value instanceof Map || value instanceof Set || (typeof value === "number" && !Number.isFinite(value))) throw new TypeError("The result is not JSON: it holds " + value);
  return value;
};
process.chdir(require("path").dirname(file));
fs.writeFileSync(file, job.code + ending);
process.stdout.write = () => true;
import(require("url").pathToFileURL(file)).then(async ({ default: exported }) => {
  const solution = globalThis[Symbol.for("solution")] ?? exported?.[job.name] ?? exported;
  for (const [n, args] of job.calls.entries()) {
    let line;
    try {
      line = JSON.stringify({ n, actual: (await solution(...args)) ?? null }, plain);
    } catch (error) {
      line = JSON.stringify({ n, error: String(error) });
    }
    fs.writeSync(1, "\\x1e" + line + "\\n");
  }
  process.exit();
});
`,
};
/** A language in which a `GeneratorVerifier` can write and test code. */
export type Language = "python" | "javascript";

export function testArguments(testCase: TestCase): readonly unknown[] {
  return "args" in testCase ? testCase.args : [testCase.input];
}

/** Calls the solution's function in the sandbox, and compares the results outside it. */
export async function runTestCases(
  ctx: NodeContext,
  solution: { language: Language; code: string; name: string; timeout: number },
  cases: readonly TestCase[],
): Promise<TestResult[]> {
  const { language, code, name, timeout } = solution;
  const results: Omit<TestResult, "passed">[] = [];
  // In batches, so that the results fit the sandbox's output limit.
  for (const batch of toBatches(cases)) {
    const input = JSON.stringify({ code, name, calls: batch.map(testArguments) });
    const execution = await ctx.exec({ language, code: harnesses[language], input, timeout });
    const lines = execution.stdout.split(mark).flatMap((line) => lineSchema.safeParse(tryJson(line)).data ?? []);
    const byNumber = new Map(lines.map(({ n, ...line }) => [n, line]));
    const why =
      execution.exitCode === 0
        ? "Its result is missing, or is far too long."
        : clip(formatExecution({ ...execution, stdout: "" }), 1000);
    const first = batch.findIndex((_, n) => !byNumber.has(n));
    results.push(
      ...batch.map(
        (_, n) => byNumber.get(n) ?? { error: n === first ? why : "It was not run, because of the case before." },
      ),
    );
  }
  return cases.map(({ expected }, n) => {
    const line = results[n] as Omit<TestResult, "passed">;
    // Through JSON, so that -0 is 0.
    return {
      passed: line.error === undefined && isDeepStrictEqual(JSON.parse(JSON.stringify(line.actual ?? null)), expected),
      ...line,
    };
  });
}

function toBatches(cases: readonly TestCase[]): TestCase[][] {
  const batches: TestCase[][] = [];
  let size = Infinity;
  for (const testCase of cases) {
    // Python writes a character outside ASCII as six, and puts spaces after commas.
    const length = Buffer.byteLength(JSON.stringify(testCase.expected)) * 3 + 100;
    if (size + length > maxBatchBytes) [batches[batches.length], size] = [[], 0];
    batches.at(-1)?.push(testCase);
    size += length;
  }
  return batches;
}
