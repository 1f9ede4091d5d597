/** The flags that Node needs for `freshModules`. */
export const freshModulesFlags = ["--experimental-vm-modules", "--experimental-import-meta-resolve"];

/**
 * Follows `javascriptRunner`, and defines `forgetProject`, after which the project's files are loaded again.
 * Plain ES modules are evaluated with `vm`, which is ten times as fast as an import. Other files get a new URL,
 * which ends with their extension, since jiti reads it there.
 */
export const freshModules = String.raw`
const vm = require("node:vm"), { pathToFileURL, fileURLToPath } = require("node:url");
const top = pathToFileURL(projectRoot + "/").href, version = new Int32Array(new SharedArrayBuffer(4));
const isOwn = (url, top) => url.startsWith(top) && !url.slice(top.length).includes("node_modules/");
const hooks = 'let version, top; export function initialize(data) { ({ version, top } = data); } export async function resolve(name, context, next) { const found = await next(name, context); return (' + isOwn + ')(found.url, top) ? { ...found, url: found.url.split("?")[0].replace(/[.][a-z]+$/, "$&?v=" + version[0] + "$&") } : found; }';
require("node:module").register("data:text/javascript," + encodeURIComponent(hooks), { data: { version, top } });
const resolver = import("data:text/javascript,export default import.meta.resolve"), resolved = new Map(), modules = new Map();

async function moduleFor(name, parent) {
  const key = name + " " + parent, { default: resolve } = await resolver;
  if (!resolved.has(key)) resolved.set(key, resolve(name, parent).split("?")[0]);
  const url = resolved.get(key);
  if (!modules.has(url)) modules.set(url, createModule(url));
  return modules.get(url);
}

async function createModule(url) {
  const filename = isOwn(url, top) && /\.m?js$/.test(url) && fileURLToPath(url), text = filename ? textOf(filename) : "";
  if (/^(import|export)\b/m.test(text))
    return new vm.SourceTextModule(text, {
      identifier: url,
      initializeImportMeta: (meta) => Object.assign(meta, { url, filename, dirname: path.dirname(filename), main: filename === process.argv[1] }),
      importModuleDynamically: (name) => importFresh(name, url),
    });
  const exported = await (url.endsWith(".json") ? import(url, { with: { type: "json" } }) : import(url));
  return new vm.SyntheticModule(Object.keys(exported), function () {
    for (const name of Object.keys(exported)) this.setExport(name, exported[name]);
  });
}

async function importFresh(name, parent = top) {
  const module = await moduleFor(name, parent);
  if (module.status === "unlinked") await module.link((name, { identifier }) => moduleFor(name, identifier));
  await module.evaluate();
  return module.namespace;
}

load = (file) => importFresh(pathToFileURL(file).href);
helpers.loadModule = eval("(" + String(helpers.loadModule).replace("import(", "importFresh(") + ")");
function forgetProject() {
  version[0]++;
  modules.clear();
  for (const file of Object.keys(require.cache)) if (file.startsWith(projectRoot) && !file.includes("node_modules")) delete require.cache[file];
}`;
