import { settingsOf } from "../job.js";
import { installPackages } from "../packages/install.js";
import { writeManifest } from "../project/manifest.js";
import type { Work } from "./work.js";

/** Writes the manifest, and installs what it lists and those of a design's packages that exist. Gives the files that changed. */
export async function setUpPackages(
  { ctx, project, folder }: Pick<Work, "ctx" | "project" | "folder">,
  language: string | undefined,
  packages: readonly string[],
): Promise<string[]> {
  if (!settingsOf(ctx).runTests) return writeManifest(folder, project, language, packages);
  const written = await writeManifest(folder, project, language);
  const together = await installPackages(folder, { add: packages, language });
  written.push(...together.written);
  // One name that a model made up must not keep the others out.
  for (const name of together.evidence?.status === "failed" && packages.length > 1 ? packages : [])
    written.push(...(await installPackages(folder, { add: [name], language })).written);
  return written;
}
