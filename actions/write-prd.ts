import { z } from "zod";
import { Action, type ActionContext, type ActionOptions, type MessageInput } from "../src/index.js";
import { type Prd, type Project, prdData } from "./documents.js";
import { knownProject, readSettings, requestText } from "./job.js";
import { fileFor, isExternalProject, isOneFile, keepsDocuments, maySkipPlanning } from "./planning.js";
import { ProjectFolder } from "./project/folder.js";
import { checkSetUp, ensureProject, openProject } from "./project/open.js";
import { saveDocument, savedDocument, toMarkdown } from "./project/save.js";
import { mainLanguage } from "./project/source.js";
import { cut, sections } from "./text.js";

/** The options of each action of the software company. */
export type CompanyActionOptions = Pick<ActionOptions, "config" | "send_to">;

const requirements = z
  .array(z.string().min(1))
  .min(1)
  .max(40)
  .describe('full sentences, each starting with "It"')
  .overwrite((all) => [...new Set(all)]);
const newSchema = z.object({
  project_name: z.string().describe("two or three words"),
  language: z
    .string()
    .min(1)
    .describe(
      "the programming language that the request names or needs, such as JavaScript in a browser; if any would do, Python",
    ),
  summary: z.string().describe("one sentence"),
  requirements,
});
const changeSchema = z.object({
  kind: z.enum(["bug", "feature"]).describe("bug if it reports that something is broken"),
  requirements,
});
const revisionSchema = changeSchema.extend({
  outdated: z.array(z.int()).describe("the numbers of old requirements that no longer hold; usually none"),
});

/** Says what is to be built. For an existing project, it tells a bug from a feature and brings the PRD up to date. */
export class WritePRD extends Action<Prd> {
  constructor(options: CompanyActionOptions = {}) {
    super({ ...options, name: "WritePRD", output: prdData });
  }

  /** Writes the requirements, and returns a `Prd` message. */
  override async run(ctx: ActionContext): Promise<MessageInput> {
    const data = await (readSettings(ctx).projectPath ? forChange(ctx) : forNewProject(ctx));
    return { content: data.kind === "brief" ? "This job needs no PRD." : toMarkdown.prd(data), data };
  }
}

function briefFor(project: Project): Prd {
  return { project, kind: "brief", language: "", summary: project.request, requirements: [], written: [] };
}

async function forNewProject(ctx: ActionContext): Promise<Prd> {
  await checkSetUp(ctx);
  const request = requestText(ctx);
  if (isOneFile(request) && maySkipPlanning(ctx, request))
    return briefFor(await (knownProject(ctx) ?? openProject(ctx, fileFor(request)?.replace(/\.\w+$/, ""))));
  const prompt = sections(
    `The request:\n${request}`,
    "Write the requirements of the smallest program that does all of this. Add nothing that was not asked for, such as checks of the input.",
  );
  const { project_name, ...prd } = await ctx.ask(prompt, { schema: newSchema });
  const project = await (knownProject(ctx) ?? openProject(ctx, project_name));
  return {
    ...prd,
    project,
    kind: "new",
    written: await saveDocument(new ProjectFolder(ctx, project), project, "prd", prd),
  };
}

async function forChange(ctx: ActionContext): Promise<Prd> {
  const project = await ensureProject(ctx);
  if (isExternalProject(project) && maySkipPlanning(ctx, project.request)) return briefFor(project);
  const folder = new ProjectFolder(ctx, project);
  const old = await savedDocument(folder, project.docs, "prd");
  const known = old
    ? `${old.summary}\n${old.requirements.map((text, at) => `${at + 1}. ${text}`).join("\n")}`
    : cut((await folder.read("README.md")) ?? "", 0, 1500);
  const prompt = sections(
    known && `The project ${project.name} as it is:\n${known}`,
    `The request:\n${project.request}`,
    "Say what must hold once the request is carried out. List only what is new.",
  );
  const {
    kind,
    requirements,
    outdated = [],
  }: z.infer<typeof changeSchema> & { outdated?: number[] } = await ctx.ask(prompt, {
    schema: old ? revisionSchema : changeSchema,
  });
  const language = old?.language ?? mainLanguage(await folder.tracked()) ?? "unknown";
  const summary = old?.summary ?? `What has been asked of ${project.name}.`;
  const kept = old?.requirements.filter((_, at) => !outdated.includes(at + 1)) ?? [];
  const whole = { language, summary, requirements: [...new Set([...kept, ...requirements])] };
  const written = keepsDocuments(ctx, project, kind) ? await saveDocument(folder, project, "prd", whole) : [];
  return { project, kind, language, summary, requirements, written };
}
