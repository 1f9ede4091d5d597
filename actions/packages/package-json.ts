import { z } from "zod";
import { TroupeError } from "../../src/index.js";
import type { RequestedPackage } from "./manager.js";

const dependencies = z.record(z.string(), z.string()).optional();
const schema = z.looseObject({ dependencies, devDependencies: dependencies, optionalDependencies: dependencies });
export type PackageJson = z.infer<typeof schema>;

export const fields = ["dependencies", "devDependencies", "optionalDependencies"] as const;

export function parsePackageJson(text: string): PackageJson {
  try {
    const manifest: PackageJson = JSON.parse(text);
    const { error } = schema.safeParse(manifest);
    if (error) throw new Error(z.prettifyError(error).replace(/\s+/g, " "));
    // Not zod's copy, which has its keys in another order.
    return manifest;
  } catch (cause) {
    const message = `The project's package.json cannot be read (${(cause as Error).message}). Correct it.`;
    throw new TroupeError("INVALID_ARGUMENT", message, { cause });
  }
}

/** JSON with the indentation and the ending of the text that it replaces. */
export function jsonLike(before: string | undefined, value: unknown): string {
  const indent = /^[ \t]+(?=")/m.exec(before ?? "")?.[0] ?? 2;
  return JSON.stringify(value, null, indent) + (/\s*$/.exec(before ?? "\n")?.[0] ?? "");
}

/** A package with no version is listed as "latest" until it is installed. Returns whether anything changed. */
export function addTo(manifest: PackageJson, wanted: readonly RequestedPackage[], dev: boolean): boolean {
  const before = JSON.stringify(manifest);
  for (const { name, version } of wanted) {
    const listedIn = fields.find((field) => Object.hasOwn(manifest[field] ?? {}, name));
    if (listedIn && !version) continue;
    const field = listedIn ?? (dev ? "devDependencies" : "dependencies");
    const old = Object.keys(manifest[field] ?? {});
    const entries = Object.entries({ ...manifest[field], [name]: version && version !== "*" ? version : "latest" });
    const wasSorted = old.every((each, at) => at === 0 || each.localeCompare(old[at - 1] ?? "", "en") > 0);
    manifest[field] = Object.fromEntries(wasSorted ? entries.sort(([a], [b]) => a.localeCompare(b, "en")) : entries);
  }
  return JSON.stringify(manifest) !== before;
}

/** What most of its versions start with: "^", "~" or nothing. */
export function commonVersionPrefix(manifest: PackageJson | undefined): string {
  const versions = fields.flatMap((field) => Object.values(manifest?.[field] ?? {}));
  return ["^", "~"].find((mark) => versions.filter((each) => each.startsWith(mark)).length * 2 > versions.length) ?? "";
}
