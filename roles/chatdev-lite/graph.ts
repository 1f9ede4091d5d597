import { z } from "zod";
import {
  type Fields,
  FunctionNode,
  Graph,
  type GraphNode,
  InstructorAssistantGraph,
  type Keys,
  LogicSwitch,
  Loop,
} from "../../src/graph/index.js";
import { filePath, TroupeError } from "../../src/index.js";
import { type Company, type Cycle, defaultCompany, type Phase } from "./company.js";
import { readCompany } from "./folder.js";
import { filesInText as files, inputInText, inputRule, listingRules } from "./listing.js";
import { finish, type Project, runProgram, saveCode, setUp } from "./project.js";

/** The options of `new ChatDevLite()`. */
export interface ChatDevLiteOptions {
  /** The graph's name. By default "ChatDevLite". */
  readonly name?: string;
  /** The folder within the workspace. By default "project"; one that is taken gets a number. */
  readonly project?: string;
  /** A folder with ChatDev's RoleConfig.json, PhaseConfig.json and ChatChainConfig.json, in place of Troupe's own roles and phases. */
  readonly folder?: string;
}

const optionsSchema = z.strictObject({
  name: z.string().default("ChatDevLite"),
  project: z
    .string()
    .transform((name) => name.replace(/[\\/]+$/, ""))
    .pipe(filePath)
    .default("project"),
  folder: z.string().optional(),
});

/** What the assistant of each known phase decides. Any other phase gives text, under its own name. */
const results: Record<string, Exclude<Keys, readonly string[]>> = {
  DemandAnalysis: { modality: "the kind of product" },
  LanguageChoose: { language: z.enum(["python", "javascript"]) },
  Coding: { files, sample_input: inputInText },
  ArtDesign: { images: "the pictures that it needs" },
  ArtIntegration: { files },
  CodeComplete: { files },
  CodeReviewComment: {
    review_comments: "the change that matters most",
    review_passed: z.boolean().describe("true if nothing must change"),
  },
  CodeReviewModification: { files },
  TestErrorSummary: { error_summary: "the cause" },
  TestModification: { files },
  EnvironmentDoc: { requirements: "the content of requirements.txt" },
  Manual: { manual: "the manual" },
};

const emptyProject = { files: [], sources: [], unchanged: [], review_passed: false, language: "python" };
const texts =
  "task directory description ideas gui modality codes command sample_input unimplemented_file status test_reports error_summary review_comments images requirements manual";

/** A software company as a graph: from a task to a program that has been run in the sandbox, and its manual. */
export class ChatDevLite extends Graph {
  constructor(options: ChatDevLiteOptions = {}) {
    const { data, error } = optionsSchema.safeParse(options);
    if (error) throw new TroupeError("INVALID_ARGUMENT", `new ChatDevLite(): ${z.prettifyError(error)}`);
    const company = data.folder === undefined ? defaultCompany : readCompany(data.folder);
    const attributes = {
      ...Object.fromEntries(texts.split(" ").map((name) => [name, ""])),
      ...emptyProject,
      chatdev_prompt: company.background,
    };
    super({ name: data.name, attributes, pullKeys: "none", pushKeys: "none" });

    const start = this.addNode("setup", ({ task }: { task: string }, ctx) => setUp(data.project, task, ctx));
    const names = new Map<string, number>();
    const steps = company.chain.flatMap((link) =>
      "phases" in link
        ? buildCycle(company, link, freeName(names, link))
        : conditionalPhase(company, link, freeName(names, link)),
    );
    const end = step("finish", finish);
    this.edgeFromEntry(start, { task: "What the customer wants" });
    chain(this, start, [...steps, end]);
    this.edgeToExit(end, ["directory", "files", "command", "status", "report"]);
  }

  /** Reports a failure if the program does not run. */
  override failureOf({ status }: Fields): string | undefined {
    return status === "fails" ? "The program does not run." : undefined;
  }
}

function step(name: string, run: (ctx: Parameters<typeof finish>[0]) => Promise<object>): GraphNode {
  return new FunctionNode<unknown, Project>({ name, run: (_, ctx) => run(ctx) });
}

/** Adds the nodes, each after the one before. They share attributes, so their edges carry nothing. */
function chain(graph: Graph, first: GraphNode | string, nodes: readonly GraphNode[]): void {
  for (const [index, node] of nodes.entries()) graph.addEdge(nodes[index - 1] ?? first, graph.addNode(node), []);
}

function freeName(counts: Map<string, number>, { name }: Phase | Cycle): string {
  const count = (counts.get(name) ?? 0) + 1;
  counts.set(name, count);
  return count === 1 ? name : `${name}-${count}`;
}

/** A phase, and the saving of its code if it writes any. */
function phaseNodes({ roles }: Company, phase: Phase, name: string): GraphNode[] {
  const result = (Object.hasOwn(results, phase.name) && results[phase.name]) || { [phase.name]: "your conclusion" };
  const writesCode = "files" in result;
  const prompt = [phase.prompt, writesCode && listingRules, "sample_input" in result && inputRule]
    .filter(Boolean)
    .join("\n\n");
  const side = (role: string) => ({ roleName: role, instructions: roles[role], hideUnusedFields: true });
  const proposal = Object.keys(result).map((key) => `${key}: {${key}}`);
  const talk = new InstructorAssistantGraph({
    name,
    instructorFirst: false,
    maxTurns: 2 * phase.rounds - 1,
    initialMessages: { feedback: "" },
    terminateCondition: ({ agreed }) => agreed === true,
    assistant: {
      ...side(phase.assistant),
      promptTemplate: phase.rounds > 1 ? `${prompt}\n\n{feedback}` : prompt,
      pushKeys: result,
      outKeys: [],
      // Prose and code come out better when they need not be escaped.
      plainText: writesCode || Object.values(result).every((key) => typeof key === "string"),
    },
    instructor: {
      ...side(phase.instructor),
      promptTemplate: [
        `Your ${phase.assistant} was asked:`,
        phase.prompt,
        "",
        "The answer is:",
        ...proposal,
        "",
        "Do you agree with it?",
      ],
      attributes: Object.fromEntries(Object.keys(result).map((key) => [key, ""])),
      outKeys: { agreed: z.boolean(), feedback: "what to change, if you do not agree" },
    },
  });
  return writesCode ? [talk, step(`${name}-save`, saveCode)] : [talk];
}

/** A phase that fixes something is skipped if there is nothing to fix. */
function conditionalPhase(company: Company, phase: Phase, name: string): GraphNode[] {
  const own = phaseNodes(company, phase, name);
  const isNeeded = neededIf[phase.name];
  if (!isNeeded) return own;
  const graph = new Graph({ name });
  const gate = new LogicSwitch({
    name: "if-needed",
    routes: { [name]: (_, attributes) => isNeeded(attributes) },
    otherwise: "exit",
  });
  chain(graph, "entry", [...(phase.name.startsWith("Test") ? [step("run", runProgram)] : []), gate, ...own]);
  return [graph.edgeToExit(gate, []).edgeToExit(own.at(-1) as GraphNode, [])];
}

/** It repeats while any of its phases is needed. Code that has changed must be run to know that. */
function buildCycle(company: Company, { phases, times }: Cycle, name: string): GraphNode {
  const hasWork = (attributes: Fields): boolean =>
    phases.some(({ name: phase }) => {
      if (phase.startsWith("Test") && attributes.status === "") return true;
      return neededIf[phase === "CodeReviewComment" ? "CodeReviewModification" : phase]?.(attributes) ?? true;
    });
  const loop = new Loop({ name, maxIterations: times, terminateCondition: (_, attributes) => !hasWork(attributes) });
  const names = new Map<string, number>();
  const nodes = phases.flatMap((phase) => conditionalPhase(company, phase, freeName(names, phase)));
  chain(loop, "controller", nodes);
  return loop.edgeToController(nodes.at(-1) as GraphNode, []);
}

const neededIf: Record<string, ((attributes: Fields) => boolean) | undefined> = {
  CodeComplete: ({ unimplemented_file }) => unimplemented_file !== "",
  CodeReviewModification: ({ review_passed }) => review_passed !== true,
  TestErrorSummary: ({ status }) => status === "fails",
  TestModification: ({ status }) => status === "fails",
};
