// These run in the sandbox, in the project's folder.

const shared = `
const fs = require("node:fs"), path = require("node:path");
const json = (file) => { try { return JSON.parse(fs.readFileSync(file, "utf8").replace(/^\\ufeff/, "")); } catch {} };
// It is there from before a download until all is built, and lists what was built already.
const mark = "node_modules/.troupe-unbuilt";
const installed = () => Object.entries(json("node_modules/.package-lock.json")?.packages ?? {})
  .filter(([place, { link }]) => place.includes("node_modules/") && !link)
  .map(([place, entry]) => ({ place, id: place + "@" + entry.version, ...entry }));
const built = json(mark) ?? installed().map(({ id }) => id);
const due = installed().filter(({ id }) => !built.includes(id)).flatMap((entry) => {
  const { name, version, scripts = {} } = json(path.join(entry.place, "package.json")) ?? {};
  const hasBuild = scripts.preinstall || scripts.install || scripts.postinstall || fs.existsSync(path.join(entry.place, "binding.gyp"));
  return hasBuild ? { ...entry, spec: (entry.place.split("node_modules/").at(-1) || name) + "@" + version } : [];
});
`;

/** Prints what the manifests list, with the version that is installed, and what is still to be built. */
export const survey = `${shared}
function npmsSemver() {
  for (const folder of process.env.PATH.split(path.delimiter))
    for (const home of [() => path.dirname(fs.realpathSync(path.join(folder, "npm"))), () => path.join(folder, "node_modules/npm")])
      try { return require(require.resolve("semver", { paths: [home()] })); } catch {}
}
const semver = npmsSemver();
function versionOf(name, from) {
  const version = json(path.join(from, "node_modules", name, "package.json"))?.version;
  return version ?? (path.dirname(from) === from ? undefined : versionOf(name, path.dirname(from)));
}
const { workspaces } = json("package.json");
const members = [workspaces?.packages ?? workspaces ?? []].flat().map(String).flatMap((pattern) => {
  const parent = /^(.*)\\/\\*+$/.exec(pattern)?.[1];
  return !parent ? pattern : fs.existsSync(parent) ? fs.readdirSync(parent).map((name) => parent + "/" + name) : [];
});
const listed = [".", ...members].flatMap((folder) => ["dependencies", "devDependencies"].flatMap((field) =>
  Object.entries(json(path.join(folder, "package.json"))?.[field] ?? {}).map(([name, range]) => {
    const version = versionOf(name, path.resolve(folder));
    const fits = !semver?.validRange(range) || semver.satisfies(version, range, { includePrerelease: true });
    return { name, range, field, isOwn: folder === ".", version, isThere: version !== undefined && fits };
  })));
const lockFile = ["npm-shrinkwrap.json", "package-lock.json"].find((file) => fs.existsSync(file));
const lock = json(lockFile)?.packages;
console.log(JSON.stringify({
  listed: listed.map((each) => ({ ...each, isLocked: !lock || lock["node_modules/" + each.name]?.version === each.version })),
  lockFile,
  hasAddresses: !lock || Object.values(lock).some(({ resolved }) => /^http/.test(resolved)),
  unbuilt: due.map(({ spec }) => spec),
}));
`;

export const beforeDownload = `${shared}
fs.mkdirSync("node_modules", { recursive: true });
fs.writeFileSync(mark, JSON.stringify(built));
`;

/** Runs the install scripts of the packages that are new. It prints those that could not be built. */
export const build = `${shared}
// With these, node-gyp has nothing to download.
const home = path.resolve(fs.realpathSync(process.execPath), "../..");
const headers = fs.existsSync(path.join(home, "include/node/node.h")) && { npm_config_nodedir: home };
for (const { id, spec, optional } of due) {
  const { status } = require("node:child_process").spawnSync("npm", ["rebuild", spec], {
    stdio: ["ignore", 2, 2],
    env: { ...process.env, ...headers, npm_config_update_notifier: "false" },
    shell: process.platform === "win32",
  });
  if (status !== 0 && !optional) {
    console.log(spec);
    process.exitCode = 1;
    continue;
  }
  built.push(id);
  fs.writeFileSync(mark, JSON.stringify(built));
}
if (!process.exitCode) fs.rmSync(mark, { force: true });
`;
