import { scratchScript } from "./command-script.js";
import type { Example } from "./example.js";

/** The assertion helpers, by name. The example runner and the delivered test file share them. */
export const javascriptHelpers = {
  assertSame: `
/** Like deepStrictEqual, but fractions may be a little off, and an instance may be written as a plain object. */
function isSameValue(actual, expected, tolerance) {
  if (typeof actual === "number" && typeof expected === "number") {
    const allowed = !Number.isInteger(expected) && Math.abs(expected) > tolerance ? tolerance : Math.min(tolerance, 1e-12);
    return Object.is(actual, expected) || Math.abs(actual - expected) <= allowed;
  }
  const kind = (value) => Object.prototype.toString.call(value);
  if (kind(actual) !== kind(expected) || !/Array|Object/.test(kind(actual))) return util.isDeepStrictEqual(actual, expected);
  const keys = Object.keys(expected);
  return keys.length === Object.keys(actual).length && keys.every((key) => key in actual && isSameValue(actual[key], expected[key], tolerance));
}

async function assertSame(result, expected, tolerance = 1e-6) {
  const actual = await (Array.isArray(expected) && util.types.isGeneratorObject(result) && result[Symbol.iterator] ? [...result] : result);
  assert.ok(isSameValue(actual, expected, tolerance), "gives " + util.inspect(actual, { depth: 6 }));
  return actual;
}`,
  assertShows: String.raw`
/** Compares what a prompt would show. Quotes may be of either kind, and ... stands for anything. */
async function assertShows(call, expected) {
  const plain = (text) => text.replaceAll('"', "'").replace(/[ \t]+$|(?<=[,:[{]) | (?=[\]}])|\b[A-Z]\w* (?=\{)/gm, "").trim();
  const log = console.log;
  let shown = "";
  console.log = (...values) => void (shown += util.format(...values) + "\n");
  try {
    const value = await call();
    if (value !== undefined) shown += util.format(value);
  } finally {
    console.log = log;
  }
  const parts = plain(expected).split("...").map((part) => part.replace(/[^\w\s]/g, "\\$&"));
  assert.ok(new RegExp("^'?" + parts.join(".*").replace(/^\\'|\\'$/g, "") + "'?$", "s").test(plain(shown)), "shows " + JSON.stringify(shown.trim()));
  return shown.trim();
}`,
  assertThrows: `
async function assertThrows(call, name) {
  let value;
  try {
    value = await call();
  } catch (error) {
    if (["", "Error", error?.name, error?.constructor?.name].includes(name)) return String(error);
    throw error;
  }
  assert.fail("gives " + util.inspect(value));
}`,
  runCommands: `
/** The output of the last command, which runs in a copy of the project. */
function runCommands(commands, check = false) {
  const script = String.raw\`${scratchScript}\`;
  const { status, stdout } = require("node:child_process").spawnSync("sh", ["-c", script, "sh", ...commands], { cwd: projectRoot, input: "", encoding: "utf8" });
  assert.ok(!check || status === 0, "exits with " + status + ": " + stdout);
  return stdout;
}`,
  loadModule: `
/** A module by the name that a file at the top of the project would use. */
async function loadModule(name) {
  const manifest = projectRoot + "/package.json";
  const own = require("node:fs").existsSync(manifest) ? require(manifest) : {};
  const path = require("node:module").createRequire(manifest).resolve(name === own.name && !own.exports ? "./" : name);
  const module = await import(path.startsWith("/") ? require("node:url").pathToFileURL(path).href : path);
  return Object(module.default) === module.default && Object.keys(module).every((key) => /default|module.exports/.test(key) || key in module.default)
    ? new Proxy(module.default, { get: (target, key) => (key === "default" ? target : target[key]) })
    : module;
}`,
  loadScript: String.raw`
/** A function of a script that exports nothing. */
function loadScript(path, name) {
  return new Function("require", require("node:fs").readFileSync(projectRoot + "/" + path, "utf8") + "\nreturn " + name)(require);
}`,
};

/** A statement of an example, in a form that can stand within a function. */
export function withinFunction(statement: string): string {
  const [, names, from] = /^import (.+?) from (["'].+["'])$/s.exec(statement) ?? [];
  if (!names) return statement.replace(/= (?:require|await import)\((["'][^"']+["'])\)/, "= (await loadModule($1))");
  const pattern = names.startsWith("*")
    ? names.replace(/^\* as /, "")
    : names.replace(/^([\w$]+)(?:, \{(.*)\})?$/s, "{ default: $1,$2 }").replaceAll(" as ", ": ");
  return `const ${pattern} = await loadModule(${from})`;
}

/** The statement that checks an example, after its set-up. */
export function javascriptCheck({
  language,
  setup = [],
  code: own,
  expects,
  expected = "",
  tolerance,
}: Example): string {
  const code =
    language === "shell"
      ? `runCommands(${JSON.stringify([...setup, own])}${expects === "no error" ? ", true" : ""})`
      : own;
  const call = `${/\bawait\b/.test(code) ? "async " : ""}() => ${code}`;
  if (expects === "value")
    return `await assertSame(${code}, ${expected}${tolerance === undefined ? "" : `, ${tolerance}`})`;
  if (expects === "output") return `await assertShows(${call}, ${JSON.stringify(expected)})`;
  if (expects === "error") return `await assertThrows(${call}, ${JSON.stringify(expected)})`;
  return expects === "truthy" ? `assert.ok(await (${code}), "is false")` : `await ${code}`;
}

/** Reads the job in the file of its first argument, and defines `run` for an example and `send` for descriptor 3. */
export const javascriptRunner = String.raw`
const fs = require("node:fs"), path = require("node:path"), util = require("node:util"), assert = require("node:assert");
const [jobFile, first] = process.argv.splice(2);
const job = JSON.parse(fs.readFileSync(jobFile, "utf8"));
const projectRoot = process.cwd(), exit = process.exit.bind(process);
let send = (fields) => fs.writeSync(3, JSON.stringify(fields) + "\n");
const AsyncFunction = (async () => {}).constructor;
const helpers = eval(job.helpers + ";({ assert, assertSame, assertShows, assertThrows, runCommands, loadModule, loadScript })");
class Unverified extends Error {}
class Missing extends Error {}
const isCode = (file) => /\.[cm]?[jt]s$/.test(file) && !/\.(test|spec|d|config|min)\.\w+$|(^|\/)(tests?|__tests__)\//.test(file);
const textOf = (file) => (fs.existsSync(file) ? fs.readFileSync(file, "utf8") : "");
let listed;
function projectFiles() {
  if (listed) return listed;
  listed = [];
  const folders = ["."];
  for (const folder of folders)
    for (const entry of fs.readdirSync(folder, { withFileTypes: true })) {
      const file = path.join(folder, entry.name);
      if (entry.isDirectory() && !/^(\.|(node_modules|dist|build|coverage)$)/.test(entry.name)) folders.push(file);
      else if (entry.isFile() && isCode(file)) listed.push(file);
    }
  return listed;
}

let hasLoader = Boolean(process.features.typescript) || process.execArgv.includes("--import");
async function load(file) {
  if (/ts$/.test(file) && !hasLoader) throw new Unverified("running TypeScript needs jiti or tsx among the project's packages");
  return import(require("node:url").pathToFileURL(file).href);
}

async function resolve(name, isCalled, hasMember) {
  const word = name.replaceAll("$", "\\$") + "(?![\\w$])";
  const defines = new RegExp("^(export +)?(default +)?(async +)?(function[ *]+|class +|const +|let +|var +)" + word + "|exports\\." + word + " *=|^(module\\.exports *=|export) *\\{[^}]*(?<![\\w$])" + word + "|^module\\.exports *= *(async +)?(function|class) +" + word, "m");
  const sources = job.sources.filter(isCode);
  let hidden;
  for (const file of new Set([...sources, ...(name in globalThis ? [] : projectFiles())])) {
    const text = textOf(file);
    const isNamed = path.parse(file).name === name;
    if (!defines.test(text) && !isNamed) continue;
    if (!/^\s*(import|export)\b|\bexports\b/m.test(text) && /\.c?js$/.test(file)) {
      if (defines.test(text)) return [{ name, file, how: "script" }, helpers.loadScript(file, name)];
      continue;
    }
    const module = await load(file);
    if (name in module) return [{ name, file, how: "named" }, module[name]];
    if (Object.hasOwn(Object(module.default), name)) return [{ name, file, how: "member" }, module.default[name]];
    if (module.default?.name === name || (isNamed && module.default && (hasMember || typeof module.default === "function"))) return [{ name, file, how: "default" }, module.default];
    if (isNamed && hasMember) return [{ name, file, how: "all" }, module];
    if (defines.test(text)) hidden ??= file;
  }
  if (hidden && isCalled) throw new (sources.includes(hidden) ? Missing : Unverified)("calls " + name + ", which " + hidden + " does not export");
}

/** Whether a command failed for want of something that only the request's author has. */
function lackOf({ command, expected }, actual) {
  const program = /(?:sh|eval): (?:\d+: |line \d+: )?(?:eval: )?(\S+): (?:command )?not found/.exec(actual)?.[1];
  if (program) return "there is no command " + program;
  const file = command.split(/[\s=<]+/).slice(1).find((word) => /^[\w./~-]+\.[a-z]{2,5}$/.test(word) && !/\.([cm]?[jt]s|py|sh)$/.test(word) && !fs.existsSync(word) && actual.includes(word) && /no such|not found|ENOENT|exist|cannot|can't|could not/i.test(actual));
  return file && !/no such|not found|exist|error/i.test(expected) ? "the request does not give the file " + file : undefined;
}

async function run(example, imports) {
  const body = [...example.lines.slice(0, -1), "return " + example.lines.at(-1)].join(";\n");
  try {
    new AsyncFunction(body);
  } catch (error) {
    throw new Unverified("it is not valid JavaScript (" + error.message + ")");
  }
  const scope = { ...helpers };
  const isCalled = (name) => body.includes(name + "(");
  for (const name of example.names) {
    const [found, value] = (await resolve(name, isCalled(name), body.includes(name + "."))) ?? [];
    if (found) imports.push(found), (scope[name] = value);
  }
  send({ loaded: true, imports });
  try {
    // An unknown name must not count as the error that an example expects.
    for (const name of example.names) if (!(name in scope) && !(name in globalThis) && example.needed.includes(name)) throw new ReferenceError(name + " is not defined");
    const value = await new AsyncFunction(...Object.keys(scope), "{" + body + "}")(...Object.values(scope));
    return example.expects === "truthy" ? "is true" : ({ error: "raises ", output: "shows " }[example.expects] ?? "gives ") + util.inspect(value, { depth: 6 });
  } catch (error) {
    const name = error instanceof ReferenceError && /^(\S+) is not defined/.exec(error.message)?.[1];
    if (example.names.includes(name)) throw isCalled(name) ? new Missing("calls " + name + ", which the project does not define") : new Unverified("nothing gives " + name + " a value");
    if (error?.code === "MODULE_NOT_FOUND" && error.requireStack?.[0] === projectRoot + "/package.json") throw new Unverified(error.message.split("\n")[0]);
    const lack = example.command && lackOf(example, String(error?.message));
    throw lack ? new Unverified(lack) : error;
  }
}

// A promise that never settles must reach the time limit, and not end the process.
setInterval(() => {}, 1000);
`;

/** Runs the job's examples, from the one that the second argument names. */
export const javascriptWorker = String.raw`${javascriptRunner}
(async () => {
  for (const example of job.examples.slice(Number(first))) {
    const imports = [];
    let status = "passed", actual;
    try {
      actual = await run(example, imports);
    } catch (error) {
      status = error instanceof Unverified ? "unverified" : "failed";
      const isOurs = error instanceof Unverified || error instanceof Missing || (error?.code === "ERR_ASSERTION" && /^(gives|shows|exits|is false)/.test(error.message));
      const place = String(error?.stack).split(projectRoot + "/")[1]?.match(/^([^:\n]+):(\d+)/);
      actual = isOurs ? error.message : "raises " + String(error).slice(0, 300) + (place ? " (" + place[1] + ", line " + place[2] + ")" : "");
    }
    send({ status, actual: actual.slice(0, 400), imports });
  }
  exit(0);
})();
`;
