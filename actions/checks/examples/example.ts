import { z } from "zod";
import { cut } from "../../text.js";
import type { Evidence } from "../evidence.js";

/** A piece of code and what it must do. */
export const exampleSchema = z.object({
  /** How it is shown to a model or a person. */
  text: z.string(),
  /** TypeScript's examples are "javascript". */
  language: z.enum(["python", "javascript", "shell"]),
  /** The statements or commands to run first. */
  setup: z.array(z.string()).optional(),
  /** An expression or a command. */
  code: z.string(),
  expects: z.enum(["value", "output", "error", "no error", "truthy"]),
  /** The value as code, the output as text, or the name of the error. */
  expected: z.string().optional(),
  /** The tolerance for floats. The default is 1e-6. With 0, the types must match too. */
  tolerance: z.number().optional(),
});
export type Example = z.infer<typeof exampleSchema>;
export type Language = Exclude<Example["language"], "shell">;
export type Outcome = Pick<Example, "expects" | "expected">;

export const statusSchema = z.enum(["passed", "failed", "unverified"]);

export interface ExampleResult {
  readonly example: Example;
  readonly status: z.infer<typeof statusSchema>;
  /** What the code did, such as "gives 3" or "raises KeyError: 'a'", or why it could not be run. */
  readonly actual: string;
}

/** Undefined for a language whose examples cannot be run. */
export function languageNamed(name: string | undefined): Language | undefined {
  if (/python/i.test(name ?? "")) return "python";
  return /javascript|typescript|node/i.test(name ?? "") ? "javascript" : undefined;
}

export function createExample({ setup = [], ...parts }: Omit<Example, "text">): Example {
  const { language, code, expects, expected } = parts;
  const lines =
    language === "shell"
      ? [...[...setup, code].map((command) => `$ ${command}`), expected ?? "(It should not fail.)"]
      : [...setup, expects === "value" ? `${code} == ${expected}` : `${code} should ${describeExpected(parts)}`];
  return { text: lines.join("\n"), ...parts, ...(setup.length > 0 && { setup }) };
}

function describeExpected({ expects, expected = "" }: Outcome): string {
  return {
    value: `give ${expected}`,
    output: `show ${JSON.stringify(expected)}`,
    error: `raise ${expected || "an error"}`,
    "no error": "run without an error",
    truthy: "be true",
  }[expects];
}

function truncate(text: string): string {
  const line = text.replace(/\n\s*/g, " ");
  return line.length > 300 ? `${cut(line, 0, 300)}...` : line;
}

export function describeResult({ example, status, actual }: ExampleResult): string {
  const code = truncate(example.code);
  if (status === "unverified") return `${code} could not be run: ${truncate(actual)}`;
  return `${code} ${truncate(actual)}${status === "failed" ? `, and should ${truncate(describeExpected(example))}` : ""}`;
}

export function evidenceOf(results: readonly ExampleResult[]): Evidence {
  const having = (status: ExampleResult["status"]) => results.filter((result) => result.status === status);
  const problems = [...having("failed"), ...having("unverified")];
  const [first] = problems;
  if (results.length === 0) return { check: "examples", status: "unverified", summary: "The request has no example." };
  const count = `${having("passed").length} of ${results.length} ${results.length === 1 ? "example" : "examples"} of the request passed`;
  if (!first) return { check: "examples", status: "passed", summary: `${count}.` };
  const shown = problems
    .slice(0, 8)
    .map((result) => [...(result.example.setup ?? []), describeResult(result)].join("\n"));
  return {
    check: "examples",
    status: first.status,
    summary: `${count}: ${describeResult(first)}`,
    output: cut(shown.join("\n"), 0, 2400),
  };
}
