import { readSettings } from "../job.js";
import { installPackages } from "../packages/install.js";
import { writeManifest } from "../project/manifest.js";
import type { Work } from "./work.js";

/** Writes the manifest, and installs its packages and those of the design that exist. Returns the changed files. */
export async function setUpPackages(
  { ctx, project, folder }: Pick<Work, "ctx" | "project" | "folder">,
  language: string | undefined,
  packages: readonly string[],
): Promise<string[]> {
  if (!readSettings(ctx).runTests) return writeManifest(folder, project, language, packages);
  const written = await writeManifest(folder, project, language);
  const together = await installPackages(folder, { add: packages, language });
  written.push(...together.written);
  // One name that a model invented must not block the others.
  for (const name of together.evidence?.status === "failed" && packages.length > 1 ? packages : [])
    written.push(...(await installPackages(folder, { add: [name], language })).written);
  return written;
}
