import { execSync } from "node:child_process";
import {
  cpSync,
  existsSync,
  lstatSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { z } from "zod";

const checkout = join(import.meta.dirname, "../..");
const peers = join(import.meta.dirname, "peers");

const manifestSchema = z.looseObject({
  version: z.string().optional(),
  files: z.array(z.string()).default([]),
  dependencies: z.record(z.string(), z.string()),
});
const manifestIn = (folder: string): z.output<typeof manifestSchema> =>
  manifestSchema.parse(JSON.parse(readFileSync(join(folder, "package.json"), "utf8")));

export const versions: Record<string, string | undefined> = {
  troupe: manifestIn(checkout).version,
  ...manifestIn(peers).dependencies,
};

function npm(command: string, cwd: string): string {
  return execSync(`npm ${command} --loglevel=error`, { cwd, encoding: "utf8", stdio: ["ignore", "pipe", "inherit"] });
}

/** Installs the peers if their lock file has changed, and gives the Node that came with them. */
export function installPeers(): string {
  const lock = readFileSync(join(peers, "package-lock.json"), "utf8");
  const stamp = join(peers, "node_modules/.installed-from");
  const node = join(peers, "node_modules/node/bin", process.platform === "win32" ? "node.exe" : "node");
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === lock) return node;
  console.error("Installing the peers. This happens once.");
  npm("ci --ignore-scripts --no-audit", peers);
  // The one install script that is needed. It fetches the binary for this platform from the registry.
  npm("rebuild node", peers);
  if (!existsSync(node))
    throw new Error(`npm did not install ${node}. Allow the install script of the package "node".`);
  writeFileSync(stamp, lock);
  return node;
}

/** Packs a copy with no scripts, as `npm pack` would otherwise build dist/ again. */
function packTroupe(into: string): string {
  const copy = join(into, "package");
  const manifest = manifestIn(checkout);
  // The patterns choose within dist, and `npm pack` applies them.
  const names = manifest.files.filter((name: string) => !name.includes("/"));
  for (const name of [...names, "README.md", "LICENSE"])
    cpSync(join(checkout, name), join(copy, name), { recursive: true });
  writeFileSync(join(copy, "package.json"), JSON.stringify({ ...manifest, scripts: {} }));
  return `../package/${npm("pack", copy).trim()}`;
}

/** The bytes in node_modules, once these packages and zod are installed into an empty project. */
export function installedSize(names: readonly string[]): number {
  const root = mkdtempSync(join(tmpdir(), "troupe-bench-"));
  try {
    const project = join(root, "project");
    mkdirSync(project);
    writeFileSync(join(project, "package.json"), "{}");
    const specs = [...names, "zod"].map((name) => (name === "troupe" ? packTroupe(root) : `${name}@${versions[name]}`));
    npm(`install --omit=optional --ignore-scripts --no-audit --prefer-offline ${specs.join(" ")}`, project);
    const modules = join(project, "node_modules");
    const missing = names.find((name) => !existsSync(join(modules, name, "package.json")));
    if (missing) throw new Error(`npm did not install ${missing}.`);
    return readdirSync(modules, { recursive: true, encoding: "utf8" })
      .map((name) => lstatSync(join(modules, name)))
      .reduce((sum, stats) => sum + (stats.isFile() ? stats.size : 0), 0);
  } finally {
    rmSync(root, { recursive: true, force: true });
  }
}
