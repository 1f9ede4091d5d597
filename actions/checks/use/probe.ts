import { z } from "zod";
import type { ProjectFolder } from "../../project/folder.js";
import { summarizeOutput } from "../evidence.js";
import { loopbackDenied, loopbackRemedy } from "../runners/causes.js";
import { probeFiles } from "./probe-files.js";
import type { Gestures, TrialRequest } from "./trial.js";

/** The probe's input. The probe runs in the sandbox, since a server and its client must share a loopback interface. */
export type Job = Gestures &
  (
    | { readonly start: string; readonly requests: readonly TrialRequest[]; readonly setsPort: boolean }
    | { readonly root: string; readonly pages: readonly string[] }
  );

const visitSchema = z.object({
  /** The browser's error output, if it did not start. Empty if no browser is installed. */
  noBrowser: z.string().optional(),
  errors: z.array(z.string()),
  /** The page's own requests that were answered with an error. */
  missing: z.array(z.string()),
  /** What it could not load from other hosts. */
  outside: z.array(z.object({ url: z.string(), isCode: z.boolean() })),
  /** The project's paths that it loaded. */
  loaded: z.array(z.string()),
  keys: z.int(),
  clicks: z.int(),
});

const servedSchema = z.object({
  /** The ports that were in use before it started. */
  taken: z.array(z.int()),
  port: z.int().optional(),
  /** Set if it exited by itself. */
  exitCode: z.int().optional(),
  stdout: z.string(),
  stderr: z.string(),
  answers: z.array(z.object({ request: z.string(), status: z.int().optional(), text: z.string() })),
});

const reportSchema = z.object({ served: servedSchema.optional(), visit: visitSchema.optional() });
export type Visit = z.infer<typeof visitSchema>;
export type Served = z.infer<typeof servedSchema>;
export type Report = z.infer<typeof reportSchema>;

const home = ".troupe-probe";
const timeout = 300;

/** Runs the probe. Returns its report, or the reason why there is none. */
export async function probe(copy: ProjectFolder, job: Job): Promise<Report | string> {
  await copy.ctx.step("copy the probe", async () => {
    for (const [name, text] of Object.entries(probeFiles()))
      await copy.files.write(`${home}/${name}`, Buffer.from(text));
  });
  const start = (loopback?: true) =>
    copy.exec(["node", `${home}/main.mjs`], { input: JSON.stringify(job), timeout, loopback });
  let run = await start();
  if (loopbackDenied.test(run.stderr)) run = await start(true);
  if (loopbackDenied.test(run.stderr)) return `It ${loopbackRemedy}.`;
  if (run.stoppedBy) return `It was stopped at the sandbox's limit on ${run.stoppedBy}.`;
  try {
    return reportSchema.parse(JSON.parse(run.stdout));
  } catch {
    return `The program that tries it ended with ${run.exitCode}: ${summarizeOutput(run, 300).replace(/\s+/g, " ")}`;
  }
}
