// Each reporter appends events, as lines of JSON, to the file that TROUPE_TEST_EVENTS names. relay.ts lists them.

const emit = String.raw`
const fs = require("node:fs");
const events = process.env.TROUPE_TEST_EVENTS;
const top = process.env.TROUPE_TEST_TOP;
const emit = (event) => fs.appendFileSync(events, JSON.stringify(event) + "\n");
const fileOf = (path = "") =>
  require("node:path").relative(top, path.startsWith("file:") ? require("node:url").fileURLToPath(path) : path);
const nameOf = (path, ...titles) => [fileOf(path), ...titles].join(" > ");
const described = (error) => {
  const { message = String(error), stack = "" } = Object(error);
  return String(stack).includes(message) ? String(stack) : message + "\n" + stack;
};
`;

/** For node --test. */
export const nodeReporter = String.raw`${emit}
module.exports = async function* (source) {
  const titles = [];
  const printed = new Map();
  for await (const { type, data } of source) {
    const file = fileOf(data.file);
    const isFile = data.nesting === 0 && data.file !== undefined && fileOf(data.name) === file;
    if (type === "test:stderr" || type === "test:stdout") {
      printed.set(file, ((printed.get(file) ?? "") + data.message).slice(-3000));
      yield data.message;
    }
    if (type === "test:start") titles.splice(data.nesting, Infinity, data.name);
    if (type !== "test:pass" && type !== "test:fail") continue;
    const { error, type: kind } = data.details;
    if (isFile) {
      // A script of bare assertions is one test. Any other file without tests is none.
      const code = error ? "" : fs.readFileSync(require("node:path").resolve(top, file), "utf8");
      if (error) emit({ name: file, status: "failed", message: printed.get(file) ?? described(error), broken: true });
      else if (/\bassert[.(]/.test(code) && !code.includes("node:test")) emit({ name: file, status: "passed" });
      continue;
    }
    const name = nameOf(data.file, ...titles.slice(0, data.nesting), data.name);
    if ([data.skip, data.todo, data.expectFailure].some((mark) => mark !== undefined && mark !== false))
      emit({ name, status: "skipped" });
    else if (error && (kind !== "suite" || error.failureType !== "subtestsFailed"))
      emit({ name, status: "failed", message: described(error.cause ?? error) });
    else if (kind !== "suite") emit({ name, status: "passed" });
  }
  emit({ end: true });
};
`;

/** Loaded before each file of node --test, which reports neither a test that blocks nor an early exit with 0. */
export const nodePreload = String.raw`${emit}
if (process.env.NODE_TEST_CONTEXT && !process.env.TROUPE_TEST_FILE && require("node:worker_threads").isMainThread) {
  const path = (process.env.TROUPE_TEST_FILE = process.argv[1]);
  let isDone = process.execArgv.includes("--test-force-exit");
  emit({ start: fileOf(path) });
  process.once("beforeExit", () => (isDone = true));
  process.on("exit", (code) => {
    emit({ stop: fileOf(path) });
    if (isDone || code !== 0) return;
    fs.writeSync(2, "Error: process.exit() was called before the tests had ended.\n");
    process.exitCode = 1;
  });
  if (fs.readFileSync(path, "utf8").includes("node:test")) {
    const { beforeEach, afterEach } = require("node:test");
    const name = (test) => nameOf(path, test.fullName ?? test.name);
    beforeEach((test) => emit({ start: name(test) }));
    afterEach((test) => emit({ stop: name(test) }));
  }
}
`;

export const jestReporter = String.raw`${emit}
module.exports = class {
  onTestFileStart({ path }) { emit({ start: fileOf(path) }); }
  onTestCaseStart({ path }, { ancestorTitles, title }) { emit({ start: nameOf(path, ...ancestorTitles, title) }); }
  onTestCaseResult({ path }, { ancestorTitles, title }) { emit({ stop: nameOf(path, ...ancestorTitles, title) }); }
  onTestFileResult({ path }, { testResults, testExecError, failureMessage }) {
    for (const { ancestorTitles, title, status, failing, failureMessages } of testResults) {
      const name = nameOf(path, ...ancestorTitles, title);
      if (status === "failed") emit({ name, status, message: failureMessages.join("\n") });
      else emit({ name, status: status === "passed" && !failing ? status : "skipped" });
    }
    if (testExecError) emit({ name: fileOf(path), status: "failed", message: failureMessage || described(testExecError), broken: true });
    emit({ stop: fileOf(path) });
  }
  onRunComplete() { emit({ end: true }); }
  getLastError() {}
};
`;

export const vitestReporter = String.raw`
import { createRequire } from "node:module";
const require = createRequire(import.meta.url);
${emit}
const reported = new Set();
function report(task, path, titles) {
  const name = nameOf(path, ...titles);
  const { state, errors = [] } = task.result ?? {};
  const message = errors.map(described).join("\n");
  for (const child of task.tasks ?? []) report(child, path, [...titles, child.name]);
  if (state === "fail" && (!task.tasks || errors.length > 0)) emit({ name, status: "failed", message, broken: titles.length === 0 });
  else if (!task.tasks) emit({ name, status: state === "pass" && !task.fails ? "passed" : "skipped" });
}
function reportFile(file) {
  if (!reported.has(file.id)) report(file, file.filepath, []);
  reported.add(file.id);
  emit({ stop: fileOf(file.filepath) });
}
export default class {
  onTestModuleQueued({ moduleId }) { emit({ start: fileOf(moduleId) }); }
  onTestCaseReady({ module, fullName }) { emit({ start: nameOf(module.moduleId, fullName) }); }
  onTestModuleEnd({ task }) { reportFile(task); }
  onTestRunEnd(modules, errors) { this.onFinished(modules.map(({ task }) => task), errors); }
  // Before version 3 there is only this one, and version 3 calls both.
  onFinished(files = [], errors = []) {
    if (this.hasEnded) return;
    this.hasEnded = true;
    files.forEach(reportFile);
    if (errors.length > 0) emit({ name: "(errors outside any test)", status: "failed", message: errors.map(described).join("\n") });
    emit({ end: true });
  }
}
`;

export const mochaReporter = `${emit}
module.exports = function (runner) {
  const name = (test) => nameOf(test.file ?? test.parent?.file, ...test.titlePath());
  runner.on("test", (test) => emit({ start: name(test) }));
  runner.on("pass", (test) => emit({ name: name(test), status: "passed" }));
  runner.on("pending", (test) => emit({ name: name(test), status: "skipped" }));
  runner.on("fail", (test, error) => emit({ name: name(test), status: "failed", message: described(error) }));
  runner.on("end", () => emit({ end: true }));
};
`;
