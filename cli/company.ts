import { join } from "node:path";
import type { Report } from "../actions/index.js";
import type { SoftwareCompanyOptions } from "../roles/index.js";
import { Config, layerOf } from "../src/config/config.js";
import { TroupeError } from "../src/util/errors.js";
import { nearest } from "../src/util/validate.js";
import { type Player, type RunFlags, teamPlayer } from "./players.js";
import { say } from "./print.js";
import { runPlayer } from "./run.js";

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

/** MetaGPT's. */
const usualInvestment = 3;

function refuse(message: string): TroupeError {
  return new TroupeError("INVALID_ARGUMENT", message);
}

/** `troupe "idea"`. `commands` are the words that an idea must not be a slip for. */
export function runCompany(
  idea: string | undefined,
  flags: CompanyFlags,
  commands: readonly string[],
): Promise<number> {
  return runPlayer(
    () => companyPlayer(idea, flags, commands),
    (flags.human ?? []).flatMap((role) => ["--human", role]),
    flags,
  );
}

async function companyPlayer(
  idea: string | undefined,
  flags: CompanyFlags,
  commands: readonly string[],
): Promise<Player> {
  const { inc, implement, codeReview, runTests, maxFixes, recoverPath } = flags;
  // MetaGPT's scripts pass "" for none.
  const [projectName, givenPath, reqaFile] = [flags.projectName, flags.projectPath, flags.reqaFile].map(
    (text) => text || undefined,
  );
  if (idea === undefined && recoverPath === undefined)
    throw refuse('Say what to build: troupe "Create a 2048 game". For the other commands, see troupe --help.');
  if (idea !== undefined && /^\S+$/.test(idea)) {
    const meant = /\.(ya?ml|[cm]?[jt]s)$/i.test(idea) ? `run ${idea}` : nearest(idea, commands);
    if (meant) throw refuse(`Did you mean "troupe ${meant}"? If "${idea}" is your idea, say it in more words.`);
  }
  if (inc === false && givenPath)
    throw refuse(
      "--project-path changes an existing project, which --no-inc forbids. To name a new one, use --project-name.",
    );
  if (inc && !givenPath && !projectName && !recoverPath)
    throw refuse("--inc changes an existing project. Say which, with --project-path.");
  const workspace = (): string => flags.workspace ?? layerOf(Config.default(), "").workspace ?? "workspace";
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
  // A saved run has its own budget, which may be another.
  if (recoverPath === undefined) team.invest(usualInvestment);
  if (recoverPath !== undefined && Object.values(settings).some((value) => value !== undefined))
    say("warning: a saved run keeps its own project and settings, so those given now are not used.", "yellow");
  const player = teamPlayer({ team, isResult: ({ cause_by }) => cause_by === "Deliver" }, idea, flags);
  return async (...given) => {
    const played = await player(...given);
    const last = team.history.at(-1);
    const report = last?.cause_by === "Deliver" ? (last.data as Report) : undefined;
    const result = { ...played.result, report };
    return { ...played, result, text: report ? (last?.content ?? "") : "" };
  };
}
