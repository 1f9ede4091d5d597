import { join } from "node:path";
import { filter } from "rxjs";
import type { Report } from "../actions/index.js";
import type { SoftwareCompanyOptions } from "../roles/index.js";
import { Config, toLayer } from "../src/config/config.js";
import type { TeamResult } from "../src/index.js";
import { nearest } from "../src/util/validate.js";
import { say, usageError } from "./print.js";
import { runCommand } from "./run.js";
import type { RunFlags } from "./run-flags.js";
import { type RunTarget, teamTarget } from "./run-target.js";

export interface CompanyFlags
  extends RunFlags,
    Pick<
      SoftwareCompanyOptions,
      "projectName" | "projectPath" | "implement" | "codeReview" | "runTests" | "maxFixes" | "reqaFile"
    > {
  readonly inc?: boolean;
  readonly human?: string[];
  readonly maxAutoSummarizeCode?: string;
}

/** In dollars, as in MetaGPT. */
const defaultInvestment = 3;

/** `troupe "idea"`. An idea that looks like a typo of one of `commands` is refused. */
export function runCompany(
  idea: string | undefined,
  flags: CompanyFlags,
  commands: readonly string[],
): Promise<number> {
  return runCommand(
    () => companyTarget(idea, flags, commands),
    (flags.human ?? []).flatMap((role) => ["--human", role]),
    flags,
  );
}

async function companyTarget(
  idea: string | undefined,
  flags: CompanyFlags,
  commands: readonly string[],
): Promise<RunTarget<TeamResult>> {
  const { inc, implement, codeReview, runTests, maxFixes, recoverPath } = flags;
  // MetaGPT's scripts pass "" for none.
  const [projectName, givenPath, reqaFile] = [flags.projectName, flags.projectPath, flags.reqaFile].map(
    (text) => text || undefined,
  );
  if (idea === undefined && recoverPath === undefined)
    throw usageError('Say what to build: troupe "Create a 2048 game". For the other commands, see troupe --help.');
  if (idea !== undefined && /^\S+$/.test(idea)) {
    const meant = /\.(ya?ml|[cm]?[jt]s)$/i.test(idea) ? `run ${idea}` : nearest(idea, commands);
    if (meant) throw usageError(`Did you mean "troupe ${meant}"? If "${idea}" is your idea, say it in more words.`);
  }
  if (inc === false && givenPath)
    throw usageError(
      "--project-path changes an existing project, which --no-inc forbids. To name a new one, use --project-name.",
    );
  if (inc && !givenPath && !projectName && !recoverPath)
    throw usageError("--inc changes an existing project. Say which, with --project-path.");
  const workspace = (): string => flags.workspace ?? toLayer(Config.default(), "").workspace ?? "workspace";
  const projectPath = givenPath ?? (inc && projectName ? join(workspace(), projectName) : undefined);
  if (Number(flags.maxAutoSummarizeCode ?? 0) !== 0)
    say(
      "warning: --max-auto-summarize-code has no effect, since tests decide what is rewritten. See --max-fixes.",
      "yellow",
    );

  const settings = { projectName, projectPath, implement, codeReview, runTests, maxFixes, reqaFile };
  const { softwareCompany } = await import("../roles/index.js");
  const people = flags.human as SoftwareCompanyOptions["people"];
  const team = softwareCompany({ ...settings, people });
  // A saved run has its own budget, which may differ.
  if (recoverPath === undefined) team.invest(defaultInvestment);
  if (recoverPath !== undefined && Object.values(settings).some((value) => value !== undefined))
    say("warning: a saved run keeps its own project and settings, so those given now are not used.", "yellow");
  const target = teamTarget({ team }, idea, flags);
  return {
    ...target,
    // The report is printed as the result, and not in the progress.
    messages$: team.messages$.pipe(filter(({ cause_by }) => cause_by !== "Deliver")),
    summarize(teamResult) {
      const last = team.history.at(-1);
      const report = last?.cause_by === "Deliver" ? (last.data as Report) : undefined;
      const result = { ...teamResult, report };
      return { ...target.summarize(teamResult), result, text: report ? (last?.content ?? "") : "" };
    },
  };
}
