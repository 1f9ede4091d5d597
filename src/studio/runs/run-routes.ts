import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { isTrustedWorkspace } from "../../history/fork/workspace.js";
import { ResumeCommand } from "../../history/resume-command.js";
import type { ResumeView, StartView } from "../../inspector/control-view.js";
import type { Routes } from "../../inspector/routes.js";
import { isPrivateWorkspace } from "../../store/workspace-folders.js";
import { parseExchangeName } from "../../threads/saved-thread.js";
import { TroupeError } from "../../util/errors.js";
import { isYamlName } from "../project.js";
import type { Studio } from "../studio.js";
import type { JobFlags } from "./job.js";
import type { Launcher } from "./launcher.js";
import { type FoundRun, historyOf, type SavedRuns } from "./saved-runs.js";
import { assertLoaded, type Targets } from "./targets.js";
import { findThread, threadId } from "./thread-routes.js";

const count = z.int().positive().optional();
const uploadSchema = z.strictObject({
  name: z.string().regex(/^(?!\.\.?$)[^/\\\0]{1,255}$/, "expected the name of a file, with no folder"),
  data: z.string(),
});
/** Strict, so that a request cannot bring any other flag, such as a consent. */
const startSchema = z.strictObject({
  id: z.string().min(8).max(100),
  file: z.string(),
  /** The idea, the task, a graph's input as JSON, or a message for `thread`. */
  text: z.string().optional(),
  /** The key of a run to resume. */
  run: z.string().optional(),
  thread: z
    .string()
    .regex(/^\S{1,100}$/)
    .optional(),
  vars: z.record(z.string().regex(/^\w+$/), z.string()).default({}),
  attachments: z.array(uploadSchema).max(50).default([]),
  // No run starts from the page without a cap.
  caps: z.strictObject({ dollars: z.number().nonnegative(), tokens: count, calls: count }),
  ownWorkspace: z.boolean().optional(),
  rounds: count,
  maxSteps: count,
});
const runSchema = z.object({ run: z.string() });
/** The page allows 50 MB of attachments, and base64 makes them a third larger. */
const maxStartMegabytes = 80;

/** The routes that load files, and start, stop and resume their runs. */
export function runRoutes({ project, runner }: Studio, runs: SavedRuns, targets: Targets, launcher: Launcher): Routes {
  /** Of the saved command, only what the form shows is used. So a saved file can give no consent and load no module. */
  async function readResume(found: FoundRun): Promise<ResumeView & { workspace?: string }> {
    const history = await historyOf(found);
    const command = new ResumeCommand(history.saved, history.entries);
    const { reason = "running", usage } = found.summary;
    const [words, limits] = [command.words, command.limits(reason, usage)];
    const valuesOf = (flag: string, among = words): string[] => among.filter((_, at) => among[at - 1] === flag);
    const limit = (flag: string): number | undefined => Number(valuesOf(flag, limits)[0]) || undefined;
    const file = project.pathOf(words[1] ?? "");
    const pairs = valuesOf("--var").map((pair) => /^(\w+)=(.*)$/s.exec(pair)?.slice(1) ?? []);
    const [workspace] = valuesOf("--workspace");
    // One of its own is made only when the run first uses it.
    const mayUse = (folder: string): boolean =>
      isPrivateWorkspace(folder, history.saved.run.id) || isTrustedWorkspace(history, folder);
    return {
      file: project.files().find(({ path }) => path === file)?.path,
      vars: Object.fromEntries(pairs.filter(([name, value]) => name && value !== "...")),
      caps: { dollars: limit("--investment"), tokens: limit("--max-tokens"), calls: limit("--max-calls") },
      rounds: limit("--n-round"),
      maxSteps: limit("--max-steps"),
      workspace: workspace && mayUse(resolve(workspace)) ? workspace : undefined,
    };
  }

  async function resumeFlags(key: string): Promise<JobFlags> {
    const found = await runs.find(key);
    const { location } = found.summary;
    if (parseExchangeName(location))
      throw new TroupeError("INVALID_ARGUMENT", "This is an exchange of a thread. Resume it in its chat.");
    return { store: found.url, recoverPath: location, workspace: (await readResume(found)).workspace };
  }

  return {
    "GET /api/studio/targets": ({ query }) => [
      200,
      targets.list(query(z.object({ file: z.string().optional() })).file),
    ],
    "POST /api/studio/reload": async ({ body }) => {
      targets.forget((await body(z.object({ file: z.string() }))).file);
      return [204];
    },
    "POST /api/studio/start": async ({ body }) => {
      const { id, file, text, run, thread, vars, attachments, caps, ...rest } = await body(
        startSchema,
        maxStartMegabytes,
      );
      assertLoaded(project, file);
      // An exchange imports its file, and the page can write a workflow's.
      if (thread !== undefined && isYamlName(file))
        throw new TroupeError("INVALID_ARGUMENT", `${file} is a workflow, which takes runs and no chats.`);
      const own = runner.flags.var ?? [];
      const pairs = [...own, ...Object.entries(vars).map((pair) => pair.join("="))];
      // The form of a resume sends the studio's own values back.
      const pageVars = Object.keys(vars).filter((name) => !own.includes(`${name}=${vars[name]}`));
      const flags: JobFlags = {
        ...runner.flags,
        ...(isYamlName(file) ? { var: pairs, pageVars } : { var: undefined, functions: undefined }),
        ...{ investment: caps.dollars, maxTokens: caps.tokens, maxCalls: caps.calls },
        ...{ nRound: rest.rounds, maxSteps: rest.maxSteps, ownWorkspace: rest.ownWorkspace },
        ...(run !== undefined && (await resumeFlags(run))),
        ...(thread !== undefined && { store: runs.threads.url }),
      };
      const kind =
        thread === undefined
          ? ({ kind: "run" } as const)
          : ({ kind: "exchange", thread: threadId(file, thread) } as const);
      await launcher.start(id, { ...kind, file, text, flags }, attachments);
      return [204];
    },
    "GET /api/studio/start": async ({ query }) => {
      const { id } = query(z.object({ id: z.string() }));
      // It waits a little for news, so that the page learns of the run at once.
      for (let tries = 0; tries < 40 && !hasNews(launcher.progressOf(id)); tries++) await sleep(50);
      const { run, error, hasEnded } = launcher.progressOf(id);
      const isSaved = run !== undefined && (await runs.list()).some(({ key }) => key === run);
      const view: StartView = isSaved ? { run } : hasEnded ? { error: error ?? "It had nothing to do." } : {};
      return [200, view];
    },
    "POST /api/studio/stop": async ({ body }) => {
      launcher.stop((await body(runSchema)).run);
      return [204];
    },
    "GET /api/studio/control": async ({ query }) => {
      const { run, location } = query(runSchema.extend({ location: z.string() }));
      return [200, { ...launcher.controlOf(run), thread: await findThread(runs, location) }];
    },
    "GET /api/studio/resume": async ({ query }) => {
      const { workspace: _, ...view } = await readResume(await runs.find(query(runSchema).run));
      return [200, view];
    },
  };
}

function hasNews({ run, hasEnded }: ReturnType<Launcher["progressOf"]>): boolean {
  return run !== undefined || hasEnded;
}
