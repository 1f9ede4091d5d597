import { z } from "zod";
import { Action, type ActionContext, type MessageInput } from "../src/index.js";
import { bugData, type Code, codeData, type Fix, fixData, prdData, tasksData } from "./documents.js";
import { fixMessage, latestOf, needed, settingsOf, unlessUnusable } from "./job.js";
import { ProjectFolder } from "./project/folder.js";
import { writeManifest } from "./project/manifest.js";
import { entryOf, excerptOf, fenced, languageOf, languageOfFile, writeSource } from "./project/source.js";
import { toolchainOf } from "./testing/toolchains.js";
import { bullets, sections } from "./text.js";
import type { CompanyActionOptions } from "./write-prd.js";
import { designOf, inOrder } from "./write-tasks.js";

/** What an engineer is told for one file: the request, and the interfaces of the files that it uses. */
async function contextFor(
  ctx: ActionContext,
  { project }: Pick<Code, "project">,
  uses: readonly string[],
): Promise<string> {
  const interfaces = await new ProjectFolder(ctx, project).interfacesOf(uses);
  const requirements = latestOf(ctx, "WritePRD", prdData)?.requirements;
  return sections(
    `The request:\n${project.request}`,
    requirements && `The requirements:\n${bullets(requirements)}`,
    interfaces.length > 0 &&
      `These files are there already. Import from them, and do not write them again.\n\n${interfaces.join("\n\n")}`,
  );
}

/** Waits for all of it, so that no call is left running when one fails. */
async function all<T>(work: readonly Promise<T>[]): Promise<T[]> {
  await Promise.allSettled(work);
  return Promise.all(work);
}

/** Writes the files of the task list: each once those that it needs are there, and independent ones at the same time. */
export class WriteCode extends Action<Code> {
  constructor(options: CompanyActionOptions = {}) {
    super({ ...options, name: "WriteCode", output: codeData });
  }

  override async run(ctx: ActionContext): Promise<MessageInput> {
    const planned = latestOf(ctx, "WriteTasks", tasksData);
    const design = planned?.design ?? (await designOf(ctx));
    const { project, packages } = design;
    if (!settingsOf(ctx).implement)
      return { content: "No code was asked for.", data: { project, written: design.written, sources: [], packages } };

    const folder = new ProjectFolder(ctx, project);
    const theirs = new Set(await folder.tracked());
    const tasks = inOrder(design, planned?.tasks ?? []);
    const done = new Map<string, Promise<unknown>>();
    for (const { file, needs } of tasks) {
      const write = async (): Promise<void> => {
        await Promise.all(needs.map((path) => done.get(path)));
        const { purpose, interface: signatures } = design.files.find(
          ({ path }) => path === file,
        ) as (typeof design.files)[number];
        if (file.endsWith("__init__.py") && signatures.length === 0 && !theirs.has(file))
          return void (await folder.files.write(file, ""));
        const rules = project.origin ? "Keep to the style of the project." : toolchainOf(languageOfFile(file))?.rules;
        const task = sections(
          `${theirs.has(file) ? "Change" : "Write"} ${file}. ${purpose}`,
          !project.origin &&
            file === entryOf(design.files.map(({ path }) => path)) &&
            "If the request is for a program and not a library, running this file starts it.",
          signatures.length > 0 && `The design gives it:\n${bullets(signatures)}`,
          `Where anything differs from the request, follow the request. Leave nothing unfinished. ${rules ?? ""}`.trim(),
        );
        const context = await contextFor(ctx, design, [...needs, ...design.related]);
        await writeSource(ctx, folder, context, {
          path: file,
          request: project.request,
          task,
          isUsers: theirs.has(file),
        });
      };
      done.set(file, write());
    }
    await all([...done.values()]);

    const paths = tasks.map(({ file }) => file);
    const manifest = await writeManifest(folder, project, languageOf(paths), packages);
    const sources = tasks.map(({ file, needs }) => ({ file, needs: [...needs, ...design.related] }));
    return {
      content: `Wrote ${paths.join(", ")}.`,
      data: { project, sources, packages, written: [...design.written, ...paths, ...manifest] },
    };
  }
}

// Asked for an opinion, a model finds fault with right code. Asked for a failing input, it does so less.
const reviewSchema = z.object({
  correct: z.boolean(),
  bug: z
    .string()
    .describe("empty if it is correct; else an input, what the code gives for it, and what it should give"),
});

/** Reads each file that was written against the request, and has it changed once if it is wrong. */
export class ReviewCode extends Action<Code> {
  constructor(options: CompanyActionOptions = {}) {
    super({ ...options, name: "ReviewCode", output: codeData });
  }

  override async run(ctx: ActionContext): Promise<MessageInput> {
    const code = needed(latestOf(ctx, "WriteCode", codeData), this, "WriteCode");
    const { project, sources } = code;
    const folder = new ProjectFolder(ctx, project);
    const theirs = new Set(await folder.tracked());
    // All are read before any is changed, so that no review depends on how fast another was.
    const read = await all(
      sources.map(async ({ file, needs }) => ({
        file,
        context: await contextFor(ctx, code, needs),
        text: await folder.read(file),
      })),
    );
    const verdicts = await all(
      read
        .filter(({ text }) => text)
        .map(async ({ file, context, text = "" }) => {
          const prompt = sections(
            context,
            `This is ${fenced(file, excerptOf(text, project.request))}`,
            `Does ${file} do its part correctly? It is correct unless you can name an input on which it fails. Style, and what other files must do, do not matter.`,
          );
          const review = await unlessUnusable(ctx.ask(prompt, { schema: reviewSchema }));
          if (!review) return `${file}: not reviewed, since no usable answer came.`;
          if (review.correct || review.bug.trim() === "") return `${file}: approved.`;
          const task = `A review found: ${review.bug}\nCorrect that.`;
          const mended = await unlessUnusable(
            writeSource(ctx, folder, context, {
              path: file,
              request: project.request,
              task,
              isUsers: theirs.has(file),
            }),
          );
          return `${file}: ${mended === undefined ? "not changed, although the review found" : "changed, since the review found"}: ${review.bug}`;
        }),
    );
    return { content: verdicts.join("\n"), data: code };
  }
}

/** Changes the file that a failure was traced to. */
export class FixBug extends Action<Fix> {
  constructor(options: CompanyActionOptions = {}) {
    super({ ...options, name: "FixBug", output: fixData });
  }

  override async run(ctx: ActionContext): Promise<MessageInput> {
    const { project, file, reason, output } = needed(latestOf(ctx, "ReportBug", bugData), this, "ReportBug");
    const folder = new ProjectFolder(ctx, project);
    const others = latestOf(ctx, "WriteCode", codeData)?.sources.find((source) => source.file === file)?.needs ?? [];
    const task = sections(`It fails:\n${output}`, reason, `Fix ${file}.`);
    const isUsers = (await folder.tracked()).includes(file);
    const before = await folder.read(file);
    const context = await contextFor(ctx, { project }, others);
    const fixed = await unlessUnusable(
      writeSource(ctx, folder, context, { path: file, request: project.request, task, isUsers }),
    );
    return fixMessage(project, file, before, fixed);
  }
}
