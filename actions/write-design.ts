import { z } from "zod";
import { Action, type ActionContext, type MessageInput } from "../src/index.js";
import { type Design, designData, type Project, projectFile } from "./documents.js";
import { saidBy, unlessUnusable } from "./job.js";
import { modelCapability } from "./model.js";
import { fileFor, filesNamedIn, hasSignature, isBrief, keepsDocuments } from "./planning.js";
import { ProjectFolder } from "./project/folder.js";
import { realPackages, shadowsPython } from "./project/manifest.js";
import { ensureProject } from "./project/open.js";
import { relevantFiles } from "./project/relevant.js";
import { saveDocument, savedDocument, toMarkdown } from "./project/save.js";
import { fenced, isTest, mainLanguage, relevantExcerpt } from "./project/source.js";
import { sections } from "./text.js";
import type { CompanyActionOptions } from "./write-prd.js";

const maxFiles = 30;
const asRequested = "It is what the request says.";
/** In a new project, the company generates these files itself. */
const generatedFiles =
  /^(readme(\.\w+)?|requirements\.txt|package(-lock)?\.json|\.gitignore|docs\/(prd|design|tasks)\.\w+)$/i;

/** In a new project, QA writes the tests. A test_runner.py that tests no runner.py is a part of the program. */
function isForQa(path: string, paths: readonly string[]): boolean {
  const subject = /^test_(.+\.py)$/.exec(path)?.[1];
  return (
    /(^|\/)(tests?|__tests__)\/|[._](test|spec)\.\w+$|^tests?\.\w+$/.test(path) ||
    (subject !== undefined && paths.includes(subject))
  );
}

interface Bounds {
  /** The files that the project has, and whether one of them can be changed. */
  readonly existing?: readonly string[];
  canChange?(path: string): Promise<boolean>;
  /** The only files that the design may have. */
  readonly only?: readonly string[];
}

function answerSchema({ existing, canChange, only }: Bounds) {
  const file = z.object({
    path: only ? z.enum(only) : projectFile.describe("a file name with its suffix"),
    purpose: z.string().describe("one sentence"),
    interface: z
      .array(z.string())
      .max(12)
      .describe("each function or class, with its parameters and the shape of its result"),
  });
  const spellings = new Map(existing?.map((path) => [path.toLowerCase(), path]));
  return z
    .object({
      approach: z.string().describe("two sentences at most"),
      files: z
        .array(file)
        .min(1)
        .max(only?.length ?? maxFiles),
      packages: z.array(z.string()).max(20).describe("third-party packages to install; usually none"),
    })
    .transform(async (design, issues) => {
      const named = design.files.map((each) => ({
        ...each,
        path: spellings.get(each.path.toLowerCase()) ?? each.path,
      }));
      const said = named.map(({ path }) => path);
      const wanted = existing ? named : named.filter(({ path }) => !generatedFiles.test(path) && !isForQa(path, said));
      const shadow = existing || only ? undefined : said.find(shadowsPython);
      if (shadow) issues.addIssue(`${shadow} would hide Python's own module. Leave it out, or give it another name`);
      // Two names that differ in case are one file on many systems.
      const files = wanted.filter(
        ({ path }, at) => wanted.findIndex((other) => other.path.toLowerCase() === path.toLowerCase()) === at,
      );
      const all = [...spellings.keys(), ...files.map(({ path }) => path.toLowerCase())];
      const clash = files.find(({ path }) =>
        all.some((other) => other.startsWith(`${path.toLowerCase()}/`) || path.toLowerCase().startsWith(`${other}/`)),
      );
      if (clash) issues.addIssue(`${clash.path} would make a file and a folder of one name`);
      if (!existing && !files.some(({ path }) => /\.\w+$/.test(path)))
        issues.addIssue("files has no source file with a suffix, such as main.py");
      const paths = files.map(({ path }) => path);
      for (const path of paths)
        if (existing?.includes(path) && !(await canChange?.(path)))
          issues.addIssue(`${path} is a link or is not UTF-8 text, so it cannot be changed`);
      const own = paths.map((path) => path.toLowerCase().replace(/^.*\/|\.\w+$/g, ""));
      const packages = realPackages(design.packages, mainLanguage(paths)).filter(
        (name) => !own.includes(name.replace(/\.\w+$/, "")),
      );
      return { ...design, files, packages };
    });
}

/** Chooses the files and their interfaces. For an existing project, it finds those that matter and says which must change. */
export class WriteDesign extends Action<Design> {
  constructor(options: CompanyActionOptions = {}) {
    super({ ...options, name: "WriteDesign", output: designData });
  }

  /** Writes the design, and returns a `Design` message. */
  override async run(ctx: ActionContext): Promise<MessageInput> {
    const project = await ensureProject(ctx);
    const short = isBrief(ctx) && !ctx.role.is_human ? shortDesign(project) : undefined;
    if (short) return { content: "This job needs no design.", data: { ...short, project, written: [] } };

    const folder = new ProjectFolder(ctx, project);
    const prd = !isBrief(ctx) && saidBy(ctx, "WritePRD");
    // Set if a user-defined role has written one as free text.
    const outline = saidBy(ctx, "WriteDesign");
    const brief = sections(
      `The request:\n${project.request}`,
      prd && `The requirements:\n${prd}`,
      outline && `Follow this design:\n${outline}`,
    );
    const design = await (project.origin
      ? designChange(ctx, folder, project, brief)
      : forNewProject(ctx, project, brief));

    const old = project.origin ? await savedDocument(folder, project.docs, "design") : undefined;
    const files = new Map(old?.files.map((file) => [file.path, file]));
    for (const file of design.files) {
      // A file that was there keeps its purpose, since the new one says only what changes.
      const { purpose, interface: before } = files.get(file.path) ?? file;
      files.set(file.path, { ...file, purpose, interface: [...new Set([...before, ...file.interface])] });
    }
    const whole = {
      approach: old?.approach ?? design.approach,
      files: [...files.values()],
      packages: [...new Set([...(old?.packages ?? []), ...design.packages])],
    };
    const written = keepsDocuments(ctx, project) ? await saveDocument(folder, project, "design", whole) : [];
    return { content: toMarkdown.design(design), data: { ...design, project, written } };
  }
}

type Draft = Omit<Design, "project" | "written">;

/** With no model call: the one file that the request names, or none, since the engineer finds those of an existing project. */
function shortDesign({ origin, request }: Project): Draft | undefined {
  const path = origin ? undefined : fileFor(request);
  const files = path ? [{ path, purpose: asRequested, interface: [] }] : [];
  return origin || path ? { approach: "", files, packages: [], related: [] } : undefined;
}

async function forNewProject(ctx: ActionContext, { request }: Project, brief: string): Promise<Draft> {
  const named = filesNamedIn(request);
  // A request with files and signatures is already a design. A small model would only add unwanted parts.
  const only = named.length > 0 && hasSignature(request) ? named : undefined;
  const task = sections(
    only
      ? `Design the program. Its files are ${only.join(", ")}.`
      : "Design the program with as few source files as will do. One is often enough.",
    "Use exactly the names that the request gives. Leave out tests and the README. Prefer the standard library.",
  );
  const design =
    (await unlessUnusable(ctx.ask(sections(brief, task), { schema: answerSchema({ only }) }))) ??
    (await minimalDesign(ctx, brief));
  const missing = named.filter(
    (path) => !design.files.some((file) => file.path.toLowerCase().endsWith(path.toLowerCase())),
  );
  const files = [...design.files, ...missing.map((path) => ({ path, purpose: asRequested, interface: [] }))];
  return { ...design, files, related: [] };
}

/** For a model that cannot produce a full design. */
async function minimalDesign(ctx: ActionContext, brief: string): Promise<Omit<Draft, "related">> {
  const name = projectFile.refine(
    (path) => /\.\w+$/.test(path) && !shadowsPython(path),
    "expected a name such as main.py",
  );
  const { file } = await ctx.ask(sections(brief, "The program will be one source file. Name it, with its suffix."), {
    schema: z.object({ file: name }),
  });
  return {
    approach: "It is one file, since no usable design came in three tries.",
    files: [{ path: file, purpose: "It is the whole program.", interface: [] }],
    packages: [],
  };
}

/** Finds the files of an existing project that matter, and says which must change. */
export async function designChange(
  ctx: ActionContext,
  folder: ProjectFolder,
  { request }: Project,
  brief: string,
): Promise<Draft> {
  const { candidates, texts } = await relevantFiles(ctx, folder, request);
  const { room } = await modelCapability(ctx);
  const others = candidates.filter((path) => !texts.has(path));
  const prompt = sections(
    ...[...texts].map(([path, text]) =>
      fenced(path, relevantExcerpt(text, request, Math.max(room / texts.size, 2000))),
    ),
    others.length > 0 && `Some of the project's other files: ${others.join(", ")}`,
    brief,
    "List only the files that must be changed or added for this, each with what is to be done in it. Leave out new tests.",
  );
  const design = await ctx.ask(prompt, {
    schema: answerSchema({ existing: await folder.tracked(), canChange: (path) => folder.isPlainText(path) }),
  });
  return {
    ...design,
    related: [...texts.keys()].filter((path) => !isTest(path) && !design.files.some((file) => file.path === path)),
  };
}
