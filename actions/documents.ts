import { z } from "zod";
import { filePath } from "../src/index.js";
import { evidenceSchema } from "./checks/evidence.js";
import { exampleSchema } from "./checks/examples/example.js";
import { trialSchema } from "./checks/use/trial.js";

/** A path that a model may name. Writing to .git would let it run code outside the sandbox. */
export const projectFile = filePath.refine(
  (path) => !/(^|\/)\.git(\/|$)/i.test(path),
  "a file of .git cannot be changed",
);

/** Where the work is done. Every message of the company carries it, so the folder is chosen once. */
export const projectSchema = z.object({
  name: z.string(),
  /** What the user asked for, in their own words. */
  request: z.string(),
  /** The git repository, as a path in the workspace. For an existing project it is a copy. */
  root: z.string(),
  /** The project's folder within that. Empty unless it is one part of a larger repository. */
  folder: z.string(),
  /** The folder of the documents, within the project's. */
  docs: z.string(),
  /** Set for an existing project. */
  origin: z
    .object({
      /** Its repository, as a path from the workspace. */
      path: z.string(),
      /** The commit that the work starts from, and the branch that was checked out. */
      base: z.string().regex(/^[\da-f]+$/),
      head: z.string(),
      hadChanges: z.boolean(),
    })
    .optional(),
});
/** Where the software company's project is, and for an existing project, the commit that the work starts from. */
export type Project = z.infer<typeof projectSchema>;

// The documents have a few flat fields, so that a small model can fill them in. Diagrams are drawn from them.

export const prdSchema = z.object({
  language: z.string(),
  summary: z.string(),
  requirements: z.array(z.string()),
});

export const designSchema = z.object({
  approach: z.string(),
  /** In an existing project, those to change or add. */
  files: z.array(z.object({ path: projectFile, purpose: z.string(), interface: z.array(z.string()) })),
  packages: z.array(z.string()),
});

export const tasksSchema = z.object({
  /** In dependency order. */
  tasks: z.array(z.object({ file: projectFile, needs: z.array(z.string()) })),
});

const sent = { project: projectSchema };
/** The paths that an action has written. They are what gets committed. */
const written = z.array(projectFile);

/** "brief" is a job that needs no planning. It has no requirements but the request. */
export const prdData = prdSchema.extend({ ...sent, written, kind: z.enum(["new", "feature", "bug", "brief"]) });
export const designData = designSchema.extend({
  ...sent,
  written,
  /** Files that the engineer must read. */
  related: z.array(z.string()),
});
export const tasksData = tasksSchema.extend({ ...sent, written, design: designData.optional() });
export const changeData = z.object({ ...sent, written });
/** `stopped` is why the engineer cannot continue. It ends the fixes, and never changes the verdict. */
export const fixData = changeData.extend({
  stopped: z.string().optional(),
  /** Set if the change was reverted, since it broke an example of the request. */
  brokeExample: z.boolean().optional(),
});
const repairSchema = z.object({ account: z.string(), doubt: z.string().optional() });
export const codeData = fixData.extend({
  sources: tasksSchema.shape.tasks,
  packages: z.array(z.string()),
  /** The examples in the request. */
  examples: z.array(exampleSchema).optional(),
  /** Set if the model could not work in a tool loop. */
  isStaged: z.boolean().optional(),
  /** The example that was derived from the prose of a bug report. */
  reproduced: z.string().optional(),
  repair: repairSchema.optional(),
});
export const testsData = z.object({
  ...sent,
  written,
  /** The files under test. */
  subjects: z.array(z.string()),
  /** The test file. If there is none, `problem` says why. */
  file: projectFile.optional(),
  problem: z.string().optional(),
  /** The instructions for writing it, and whether they were Troupe's or follow the project's tests. */
  rules: z.string().optional(),
  isOwnStyle: z.boolean().optional(),
  /** For a language with no known toolchain: the model's commands to test and to start the program. */
  command: z.string().optional(),
  start: z.string().optional(),
  examples: z.array(exampleSchema).optional(),
  /** Set if a small model wrote the tests: those that were accepted. The file has these and the examples. */
  asserts: z.array(exampleSchema).optional(),
  /** Its tests that the code fails, and that were not accepted. */
  dropped: z.string().optional(),
  /** A second solution, if it passes an accepted test that the engineer's fails. */
  alternative: z.object({ file: projectFile, code: z.string() }).optional(),
  /** How to try the project as its user would. */
  trial: trialSchema.optional(),
});

const verdict = {
  /** "verified" means that every check ran and passed. "unverified" means that none failed, but one is inconclusive. */
  status: z.enum(["verified", "failing", "unverified"]),
  /** The tests that were run in the project's folder. If something failed, only that. */
  command: z.string(),
  output: z.string(),
  evidence: z.array(evidenceSchema).default([]),
};
export const testRunData = z.object({
  ...sent,
  ...verdict,
  written: written.default([]),
  /** The text of the new tests, which the engineer may not change. */
  testCode: z.string().optional(),
  /** The names of the new tests that have passed so far, and of those that fail now. */
  passed: z.array(z.string()).default([]),
  failing: z.array(z.string()).default([]),
});
export const bugData = z.object({
  ...sent,
  /** Where to look first. */
  file: projectFile,
  reason: z.string(),
  output: z.string(),
  inTests: z.boolean(),
  /** For the engineer, who has not seen QA's earlier messages. */
  tests: testsData.optional(),
  /** The failing new tests that were found to be right. */
  upheld: z.array(z.string()).default([]),
});
export const reportData = z.object({
  ...verdict,
  /** The project's folder, as a path from the workspace. */
  directory: z.string(),
  /** Absent if nothing was changed. */
  branch: z.string().optional(),
  /** All that was written, the documents included. */
  files: z.array(z.string()),
  /** How to start a new project. */
  start: z.string().optional(),
  fixes: z.int(),
  notes: z.array(z.string()),
});

/** The `data` of a `WritePRD` message: the product requirements. */
export type Prd = z.infer<typeof prdData>;
/** The `data` of a `WriteDesign` message: the design of the project. */
export type Design = z.infer<typeof designData>;
/** The `data` of a `WriteTasks` message: the files to write, in order. */
export type Tasks = z.infer<typeof tasksData>;
/** The `data` of a `WriteCode` or `ReviewCode` message: what the engineer wrote. */
export type Code = z.infer<typeof codeData>;
/** A one-line fix that a search found. `account` says how, and `doubt` why the checks are inconclusive. */
export type Repair = z.infer<typeof repairSchema>;
/** The `data` of a `FixBug` or `FixTests` message: what the fix changed. */
export type Fix = z.infer<typeof fixData>;
/** The `data` of a `WriteTests` message: the new tests, and how to run the project. */
export type Tests = z.infer<typeof testsData>;
/** The `data` of a `RunTests` message: the overall status, and the result of each check. */
export type TestRun = z.infer<typeof testRunData>;
/** The `data` of a `ReportBug` message: what failed, and whether the fault is in the code or in the tests. */
export type Bug = z.infer<typeof bugData>;
/** The `data` of a `Deliver` message: the project's status, folder, branch and files. */
export type Report = z.infer<typeof reportData>;
