import { z } from "zod";
import type { Execution } from "../../src/index.js";
import { summarizeOutput } from "../checks/evidence.js";
import type { ProjectFolder } from "../project/folder.js";
import { installBundledTools, removeBundledTools } from "./bundled-tools.js";
import type { Edits } from "./edits.js";
import { type Failure, type Manager, parseScriptResult, type RequestedPackage, secondsToInstall } from "./manager.js";
import * as scripts from "./npm-scripts.js";
import { addTo, commonVersionPrefix, fields, jsonLike, type PackageJson, parsePackageJson } from "./package-json.js";

const surveySchema = z.object({
  listed: z.array(
    z.object({
      name: z.string(),
      range: z.string(),
      field: z.enum(fields),
      /** False for a package of one of its workspaces. */
      isOwn: z.boolean(),
      version: z.string().optional(),
      isThere: z.boolean(),
      isLocked: z.boolean(),
    }),
  ),
  lockFile: z.string().optional(),
  /** Whether the lock file says where each package came from. */
  hasAddresses: z.boolean(),
  unbuilt: z.array(z.string()),
});
type Found = z.infer<typeof surveySchema>;

const manifestFile = "package.json";
const isLoose = /^(\*|x|latest|)$/;
const isRange = /^[\^~<>=v\d][\w .^~<>=|*+-]*$/;

function node(folder: ProjectFolder, script: string, timeout?: number): Promise<Execution> {
  return folder.exec(["node", "--input-type=commonjs", "-"], { input: script, timeout, maxOutput: 1_000_000 });
}

/** The parsed manifest, or why it cannot be read. */
function tryParse(text: string): PackageJson | string {
  try {
    return parsePackageJson(text);
  } catch (error) {
    return (error as Error).message;
  }
}

export const npm: Manager = {
  example: "express or express@4",

  parse(text) {
    const [, name, version = ""] = /^((?:@\w[\w.-]*\/)?[a-z\d][\w.-]*)(?:@([\w .^~<>=|*+-]+))?$/i.exec(text) ?? [];
    // npm would treat these as files.
    return name && !/\.(tgz|tar(\.gz)?)$/.test(text) && !version.startsWith(".") ? { name, version } : undefined;
  },

  async add(_, edits, wanted, dev) {
    const before = await edits.read(manifestFile);
    const manifest = before === undefined ? { private: true } : tryParse(before);
    // The survey reports one that cannot be read.
    if (typeof manifest !== "string" && addTo(manifest, wanted, dev))
      await edits.write(manifestFile, jsonLike(before, manifest));
  },

  async survey(folder, edits, paths) {
    const text = paths.includes(manifestFile) ? await edits.read(manifestFile) : undefined;
    const manifest = tryParse(text ?? "{}");
    const hasTypeScript = paths.some((path) => /(?<!\.d)\.m?ts$/.test(path));
    if (typeof manifest !== "string") await installBundledTools(folder, manifest, hasTypeScript);
    if (text === undefined) return undefined;
    const baseText = (await folder.readBase(manifestFile))?.replaceAll("\r\n", "\n");
    const nothing = { missing: [], install: async () => undefined, pin: async () => [] };
    if (typeof manifest === "string") return { ...nothing, flaw: { summary: manifest, isNew: text !== baseText } };
    if (!manifest.workspaces && fields.every((field) => Object.keys(manifest[field] ?? {}).length === 0))
      return nothing;

    const parsed = baseText === undefined ? undefined : tryParse(baseText);
    const base = typeof parsed === "string" ? {} : parsed;
    const found = parseScriptResult(
      await node(folder, scripts.survey),
      surveySchema,
      "The npm packages could not be listed.",
    );
    const listed = found.listed.map((each) => ({
      ...each,
      isNew: each.isOwn && base?.[each.field]?.[each.name] !== each.range,
    }));
    const missing = listed.filter(({ isThere, isNew, isLocked }) => !isThere || (isNew && !isLocked));
    const hasNews = listed.some(({ isNew }) => isNew);
    return {
      missing: missing.length > 0 ? missing : found.unbuilt.map((name) => ({ name, isNew: false })),
      async install() {
        const failure = missing.length > 0 && (await download(folder, edits, found, { isOurs: !base, hasNews }));
        return failure || build(folder);
      },
      pin: (added) =>
        pin(
          edits,
          listed.filter(({ isNew, isThere }) => isNew && isThere),
          { added, prefix: commonVersionPrefix(base), lockFile: found.lockFile },
        ),
    };
  },
};

async function download(
  folder: ProjectFolder,
  edits: Edits,
  { listed, lockFile, hasAddresses }: Found,
  { isOurs, hasNews }: { isOurs: boolean; hasNews: boolean },
): Promise<Failure | undefined> {
  const lock = lockFile ?? (isOurs ? "package-lock.json" : undefined);
  const command = [
    "npm",
    "install",
    "--ignore-scripts",
    ...(!lock ? ["--no-package-lock"] : hasNews ? [] : ["--no-save"]),
  ];
  const env = {
    npm_config_audit: "false",
    npm_config_fund: "false",
    npm_config_update_notifier: "false",
    // The sandbox's own /tmp is too small for a large project.
    npm_config_cache: "node_modules/.cache/npm",
    // A new lock file is to work with any registry, and not name the user's.
    ...((!lockFile || !hasAddresses) && { npm_config_omit_lockfile_registry_resolved: "true" }),
  };
  await removeBundledTools(folder);
  await node(folder, scripts.beforeDownload);
  // The comment shows the user, who is asked to allow the network, what will be installed.
  const names = listed.flatMap(({ name, isThere }) => (isThere ? [] : name.replace(/[^\w@/.-]/g, "")));
  const line = `${command.join(" ")}${names.length > 0 ? ` # ${names.slice(0, 30).join(" ")}` : ""}`;
  const run = await folder.exec(line, { installer: "npm", env, timeout: secondsToInstall });
  if (run.exitCode !== 0) return { ...classifyFailure(run), command: command.join(" "), output: summarizeOutput(run) };
  if (lock && hasNews && (await folder.files.exists(lock))) edits.keep(lock);
  return undefined;
}

function classifyFailure({ stderr, stoppedBy }: Execution): Failure {
  const lines = [...stderr.matchAll(/^npm (?:error|ERR!) (.*)/gm)].map(([, line = ""]) => line.trim());
  const code = lines.find((line) => line.startsWith("code "))?.slice(5) ?? "";
  const said =
    lines.find((line) => !/^(code|errno|syscall|path) |^$/.test(line)) ?? `stopped at the limit on ${stoppedBy}`;
  if (/^(E404|ETARGET|ENOVERSIONS|ERESOLVE|EINVALID\w+|EOVERRIDE)$/.test(code))
    return { cause: "manifest", summary: `npm cannot install what package.json lists: ${said.replace(/%2f/gi, "/")}` };
  const remedy = /^(E40[137]|ENEEDAUTH)$/.test(code)
    ? "The registry refused the login. Check its token in your own .npmrc"
    : /^E\d{3}$|CERT|SIGNATURE|^E(CONN|NOTFOUND|AI_|TIMEDOUT|NET|HOST|PROTO)|TIMEOUT/.test(code)
      ? "The registry could not be reached. Check the network, and registry, proxy and cafile in your own .npmrc"
      : "npm could not install the packages. Install them in the project yourself";
  return { cause: "machine", summary: `${remedy}. npm said: ${said}` };
}

async function build(folder: ProjectFolder): Promise<Failure | undefined> {
  const run = await node(folder, scripts.build, secondsToInstall);
  if (run.exitCode === 0) return undefined;
  const name = run.stdout.trim().replaceAll("\n", ", ") || "A package";
  const remedy =
    "A native package needs make, a C++ compiler and Python, and one that downloads needs --allow-network.";
  const output = summarizeOutput({ ...run, stdout: "" });
  return { cause: "machine", summary: `${name} could not be built. ${remedy}`, command: "npm rebuild", output };
}

async function pin(
  edits: Edits,
  entries: Found["listed"],
  { added, prefix, lockFile }: { added: readonly RequestedPackage[]; prefix: string; lockFile?: string },
): Promise<string[]> {
  const due = entries.filter(({ name, range, version }) => {
    const isAdded = added.some((each) => each.name === name);
    const isOpen = isLoose.test(range) || (isAdded && !range.includes(":")) || (!prefix && isRange.test(range));
    return isOpen && range !== version && range !== prefix + version;
  });
  if (due.length === 0) return [];
  const change = async (file: string, rootOf: (json: PackageJson) => PackageJson | undefined): Promise<void> => {
    const before = (await edits.read(file)) as string;
    const json = JSON.parse(before);
    const root = rootOf(json);
    for (const { name, field, version } of due) if (root) root[field] = { ...root[field], [name]: prefix + version };
    await edits.write(file, jsonLike(before, json));
  };
  await change(manifestFile, (json) => json);
  // "npm ci" refuses a lock file that lists other versions.
  if (lockFile) await change(lockFile, (json) => Object(json.packages)[""]);
  return due.map(({ name, version }) => `${name}@${version}`);
}
