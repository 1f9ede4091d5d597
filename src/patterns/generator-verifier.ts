import { z } from "zod";
import type { StepContext } from "../agent/action-context.js";
import { buildDiagram, chain, createPorts, type Diagram, entryId, exitId } from "../diagram/diagram.js";
import type { FlowDefinition } from "../graph/definition.js";
import { flowKey } from "../graph/definition.js";
import type { GraphContext, NodeIdentity } from "../graph/graph-context.js";
import type { Reader } from "../structured/reader.js";
import { messageOf } from "../util/errors.js";
import { extractCode } from "../util/markdown/extract-code.js";
import { clip } from "../util/text.js";
import { checkOptions } from "../util/validate.js";
import { definePattern, Pattern, type PatternOptions, patternOptionsSchema } from "./pattern.js";
import {
  type Language,
  runTestCases,
  type TestCase,
  type TestResult,
  testArguments,
  testCaseSchema,
  testResultSchema,
} from "./test-cases.js";

/** The options of `new GeneratorVerifier()`. */
export interface GeneratorVerifierOptions extends PatternOptions {
  /** How many times a rejected solution is rewritten. By default 3. */
  readonly maxRevisions?: number;
  /** The language of the solution. By default Python. */
  readonly language?: Language;
  /** Seconds for all the test cases together. By default 20. */
  readonly timeout?: number;
}

/** The input of a `GeneratorVerifier`. */
export interface CodingTask {
  /** What the code must do. */
  readonly task: string;
  /** The cases that the solution must pass. */
  readonly testCases?: readonly TestCase[];
  /** The function that the test cases call. By default `solve`. */
  readonly functionName?: string;
}

/** The output of a `GeneratorVerifier`. */
export interface VerifiedSolution {
  /** The source code of the best version. */
  readonly solution: string;
  /** Whether `solution` passed every test case, and the verifier approved it. */
  readonly passed: boolean;
  /** The verifier's comments on `solution`. */
  readonly reviewComments: string;
  /** The result of each test case for `solution`. */
  readonly tests: readonly TestResult[];
  /** How many reviews there were. */
  readonly iterations: number;
  /** Every version, from the first draft on. `solution` is the one that passed the most test cases. */
  readonly revisions: readonly string[];
}

const optionsSchema = patternOptionsSchema.extend({
  maxRevisions: z.int().nonnegative().default(3),
  language: z.enum(["python", "javascript"]).default("python"),
  timeout: z.number().positive().default(20),
});
const inputSchema = z.object({
  task: z.string().trim().min(1),
  testCases: z.array(testCaseSchema).optional(),
  functionName: z
    .string()
    .regex(/^[a-z_]\w*$/i, "expected the name of a function")
    .optional(),
});
const verdictSchema = z.object({
  comments: z.string().describe("what you found"),
  approved: z.boolean(),
  feedback: z.string().default("").describe("what to change, if it is not approved"),
});
const reviewSchema = verdictSchema.extend({ tests: z.array(testResultSchema) });
const codeSchema = z.string();
const maxShown = 5;

/** One agent writes code. Another runs the test cases and reviews it, until it passes or no revision is left. */
export class GeneratorVerifier extends Pattern<CodingTask, VerifiedSolution> {
  readonly #options: z.output<typeof optionsSchema>;
  readonly #generator: NodeIdentity;
  readonly #verifier: NodeIdentity;

  constructor(options: GeneratorVerifierOptions = {}) {
    const checked = checkOptions(optionsSchema, options, "new GeneratorVerifier()");
    super(checked.name ?? new.target.name, options.use);
    this.#options = checked;
    this.#generator = { name: "generator", config: checked.config, temperature: 0.2 };
    this.#verifier = { ...this.#generator, name: "verifier" };
  }

  /** @internal */
  get [flowKey](): FlowDefinition<unknown, VerifiedSolution> {
    return definePattern<CodingTask, VerifiedSolution>(this.name, {
      inputSchema,
      initialOutput: () => ({
        solution: "",
        passed: false,
        reviewComments: "",
        tests: [],
        iterations: 0,
        revisions: [],
      }),
      check: (context, input) => this.#check(context, input),
      run: (context, input, output) => this.#run(context, input, output),
      diagram: () => this.#diagram(),
      toText: (output) => this.#toText(output),
    });
  }

  #diagram(): Diagram {
    return buildDiagram(
      [
        ...createPorts("task", "solution"),
        { id: "generator", label: "generator", kind: "agent" },
        { id: "verifier", label: "verifier", kind: "agent" },
      ],
      [
        ...chain([entryId, "generator", "verifier", exitId]),
        { from: "verifier", to: "generator", label: "rejected", style: "weak" },
      ],
    );
  }

  #toText({ solution, passed, reviewComments, tests }: VerifiedSolution): string {
    const verdict = !passed ? "It did not pass" : tests.length > 0 ? "It passed" : "It was approved, with no test run";
    return `\`\`\`${this.#options.language}\n${solution}\`\`\`\n\n${verdict}: ${reviewComments}`;
  }

  /** Reports a failure unless the solution has `passed`. */
  override failureOf({ passed }: VerifiedSolution): string | undefined {
    return passed ? undefined : "No solution passed.";
  }

  async #check(context: GraphContext, input: CodingTask | undefined): Promise<void> {
    await Promise.all([context.check(this.#generator), context.check(this.#verifier)]);
    const sandbox =
      input?.testCases?.length && context.run.isRunning ? await context.run.services.sandbox.open() : undefined;
    if (this.#options.language === "python") void sandbox?.python;
  }

  async #run(context: GraphContext, input: CodingTask, output: VerifiedSolution): Promise<void> {
    const { language, maxRevisions, timeout } = this.#options;
    const { task, testCases = [], functionName: name = "solve" } = input;
    const formatCall = (testCase: TestCase): string =>
      `${name}(${testArguments(testCase)
        .map((arg) => brief(arg))
        .join(", ")})`;
    const examples = testCases
      .slice(0, maxShown)
      .map((testCase) => `${formatCall(testCase)} returns ${brief(testCase.expected)}`);
    const contract =
      examples.length > 0 || input.functionName ? [`Name the function ${name}.`, ...examples].join("\n") : "";
    const request = [task, contract].filter(Boolean).join("\n\n");
    let feedback = "";
    let best: Pick<VerifiedSolution, "solution" | "reviewComments" | "tests"> | undefined;

    for (let iteration = 1; iteration <= maxRevisions + 1 && !output.passed; iteration++) {
      const from = iteration === 1 ? context.origin : [context.idOf("verifier")];
      const code = await context.node(`generator#${iteration}`, from, this.#generator, codeSchema, (ctx) =>
        this.#write(ctx, `${request}${feedback}`),
      );
      const shown = `\`\`\`${language}\n${code}\`\`\``;
      Object.assign(output, best ?? { solution: code }, { revisions: [...output.revisions, code] });
      const failuresIn = (tests: readonly TestResult[]): string[] =>
        testCases.flatMap((testCase, index) => {
          const { passed, actual, error } = tests[index] as TestResult;
          return passed
            ? []
            : `${formatCall(testCase)} should return ${brief(testCase.expected)}, but ${error === undefined ? `returned ${brief(actual)}` : `failed: ${clip(error, 1000)}`}`;
        });

      const author = [context.idOf("generator")];
      const review = await context.node(`verifier#${iteration}`, author, this.#verifier, reviewSchema, async (ctx) => {
        const tests = testCases.length > 0 ? await runTestCases(ctx, { language, code, name, timeout }, testCases) : [];
        const failures = failuresIn(tests);
        const report =
          failures.length > 0
            ? `It was run, and failed:\n${failures.slice(0, maxShown).join("\n")}`
            : tests.length > 0
              ? "It was run, and passed every test."
              : "";
        const system =
          "You review code. Approve it if it does what the task asks, edge cases included. Style is no reason to reject it.";
        const prompt = [`The task: ${request}`, `The code:\n${shown}`, report].filter(Boolean).join("\n\n");
        return { ...(await ctx.ask(prompt, { system, schema: verdictSchema })), tests };
      });
      const failures = failuresIn(review.tests);
      const passed = review.approved && failures.length === 0;
      const reviewComments = passed
        ? review.comments
        : [...failures.slice(0, maxShown), review.feedback || review.comments].join("\n");
      // On a tie the later version wins, because it has addressed more reviews.
      if (!best || failures.length <= failuresIn(best.tests).length)
        best = { solution: code, reviewComments, tests: review.tests };
      Object.assign(output, best, { passed, iterations: iteration });
      feedback = `\n\nThis version was rejected:\n${shown}\n${reviewComments}\n\nWrite the whole code again, with that put right.`;
    }
  }

  #write(ctx: StepContext, prompt: string): Promise<string> {
    const { language } = this.#options;
    const read: Reader<string>["read"] = (text) => {
      try {
        return { value: extractCode(text, language) };
      } catch (error) {
        return { problem: messageOf(error).replace("Ask for it", "Put it") };
      }
    };
    const system = `You are a senior ${language} developer. Answer with one fenced block of complete, documented code, with its imports and no tests. Handle the edge cases.`;
    return ctx.askFor(prompt, { read }, { system });
  }
}

function brief(value: unknown): string {
  return clip(JSON.stringify(value) ?? "nothing", 300);
}
