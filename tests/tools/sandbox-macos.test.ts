import { execFileSync } from "node:child_process";
import { chmodSync, existsSync, mkdirSync, symlinkSync } from "node:fs";
import { resolve } from "node:path";
import { wrapCommandWithSandboxMacOS } from "@anthropic-ai/sandbox-runtime/dist/sandbox/macos-sandbox-utils.js";
import { describe, expect, test, vi } from "vitest";
import { mktemp } from "../../src/tools/sandbox/backends/runtime/macos.js";
import { buildProfile } from "../../src/tools/sandbox/backends/runtime/macos-profile.js";
import { inAction, pretendPlatform } from "../support/sandbox.js";
import { write } from "../support/teams.js";

// These tests read the profile that macOS would be given. They cannot show that macOS accepts or enforces it.

/** The profile's rules, each as nested lists. Strings keep their quotes. It throws if the brackets do not match. */
function parse(profile) {
  const stack = [[]];
  for (const [token] of profile.matchAll(/#?"(?:\\.|[^"\\])*"|;.*|[()]|[^\s()]+/g)) {
    if (token === "(") stack.push([]);
    else if (token === ")") stack.at(-2).push(stack.pop());
    else if (token[0] !== ";") stack.at(-1).push(token);
  }
  expect(stack.length).toBe(1);
  return stack[0];
}

function matches([filter, ...args], { path, type }) {
  const text = () => JSON.parse(args[0]);
  if (filter === "subpath") return text() === "/" || `${path}/`.startsWith(`${text()}/`);
  if (filter === "regex") return new RegExp(text()).test(path);
  if (filter === "literal" || filter === "global-name") return text() === path;
  if (filter === "vnode-type") return args[0] === type;
  if (filter === "require-all") return args.every((each) => matches(each, { path, type }));
  throw new Error(`Unknown filter ${filter}`);
}

function profileFor(policy = {}, workspace = resolve("workspace")) {
  mkdirSync(`${workspace}/.git`, { recursive: true });
  const defaults = { writable: [workspace], readOnly: [`${workspace}/.git`], readable: [] };
  const text = buildProfile(wrapCommandWithSandboxMacOS, { ...defaults, ...policy });
  const rules = parse(text);
  /** As the library describes Seatbelt: the last match wins, and a rule for the very operation beats a wildcard. */
  function allows(operation, path, type = "REGULAR-FILE") {
    const last = (name) =>
      rules.findLast(
        (rule) =>
          rule.includes(name) &&
          rule
            .filter((part) => Array.isArray(part) && part[0] !== "with")
            .reduce((found, filter) => found || matches(filter, { path, type }), undefined) !== false,
      );
    return (last(operation) ?? last(operation.replace(/-[a-z]+$/, "*")))?.[0] === "allow";
  }
  const network = text.match(/^\(allow network.*/gm).filter((line) => !line.includes(workspace));
  return { text, allows, network };
}

const writes = ["file-write-data", "file-write-create", "file-write-unlink"];

describe("the profile for macOS", () => {
  test("lets code read the system and its interpreters, and none of the user's files", () => {
    const python = write("pyenv/versions/3.12/lib/os.py", "");
    symlinkSync(resolve("pyenv"), "link");
    const { allows } = profileFor({ readable: [resolve("link/versions/3.12/lib"), resolve("missing")] });
    const needed = [
      python,
      "/usr/lib/dyld",
      "/System/Library/OpenSSL/openssl.cnf",
      "/opt/homebrew/Cellar/node/22.1.0/bin/node",
      "/opt/homebrew/etc/openssl@3/openssl.cnf",
      "/usr/local/lib/node_modules/npm/index.js",
      "/Library/Frameworks/Python.framework/Versions/3.13/Python",
      "/Library/Developer/CommandLineTools/usr/bin/python3",
      "/dev/urandom",
    ];
    const own = [
      resolve("config2.yaml"),
      "/Users/ann/.ssh/id_ed25519",
      "/System/Volumes/Data/Users/ann/.ssh/id_ed25519",
      "/Library/Keychains/System.keychain",
      "/opt/homebrew/var/postgresql@17/pg_hba.conf",
      "/usr/local/etc/npmrc",
      "/private/var/folders/ab/cd/T/file",
      "/private/tmp/claude/file",
    ];
    expect([...needed, ...own].filter((path) => allows("file-read-data", path))).toEqual(needed);
    expect([...needed, ...own].filter((path) => writes.some((write) => allows(write, path)))).toEqual([]);
    expect([allows("file-read-metadata", "/var", "SYMLINK"), allows("file-read-data", "/Users", "DIRECTORY")]).toEqual([
      true,
      false,
    ]);
  });

  test.each(["workspace", "a [1] *?", `it's "mine" \\ é`, '") (allow default) ("'])(
    "lets code write %s, but not its .git, its neighbours or the folder itself",
    (name) => {
      mkdirSync("it's here");
      process.chdir("it's here");
      const workspace = resolve(name);
      const { allows } = profileFor({}, workspace);
      const inside = ["a.py", "node_modules/iconv-lite/.idea/a.xml", "app/.git/config"].map(
        (to) => `${workspace}/${to}`,
      );
      const others = [`${workspace}/.git`, `${workspace}/.git/config`, `${workspace}2/a.py`, resolve("a 1 xy/a.py")];
      for (const write of writes) expect([...inside, ...others].filter((path) => allows(write, path))).toEqual(inside);
      expect([allows("file-read-data", others[1]), allows("file-write-unlink", workspace)]).toEqual([true, false]);
    },
  );

  test("gives each program its own network rules, and never the user's socket files or keychain", () => {
    const [open, loopback, closed] = [{ allowNetwork: true }, { allowLoopback: true }, {}].map((policy) =>
      profileFor(policy),
    );
    expect(closed.network).toEqual([]);
    expect(loopback.network.filter((line) => line.includes("outbound"))).toEqual([
      '(allow network-outbound (remote ip "localhost:*"))',
    ]);
    expect(open.network.filter((line) => line.includes("outbound"))).toEqual([
      '(allow network-outbound (remote ip "localhost:*"))',
      '(allow network-outbound (remote unix-socket (subpath "/private/var/run/mDNSResponder")))',
      '(allow network-outbound (remote ip "*:*"))',
    ]);
    const services = ["SecurityServer", "securityd.xpc", "trustd.agent"];
    const reached = ({ allows }) => services.filter((name) => allows("mach-lookup", `com.apple.${name}`));
    expect([reached(open), reached(closed)]).toEqual([["trustd.agent"], []]);
  });

  test("is built with no program from the user's PATH", () => {
    chmodSync(write("workspace/which", `#!/bin/sh\n: > ${resolve("escaped")}`), 0o755);
    vi.stubEnv("PATH", resolve("workspace"));
    profileFor();
    expect([existsSync("escaped"), process.env.PATH]).toEqual([false, resolve("workspace")]);
  });
});

describe("on macOS", () => {
  const run = (sandbox) => inAction((ctx) => ctx.exec({ command: "echo ran" }), { config: { sandbox } });

  test.skipIf(process.platform === "darwin")("a sandbox that does not start leads to the usual consent", async () => {
    pretendPlatform("darwin");
    vi.stubEnv("PATH", "");
    expect((await run({})).error).toMatchObject({
      code: "NO_SANDBOX",
      message: expect.stringMatching(/does not work here: .*sandbox-exec.*--allow-unsandboxed/),
    });
  });

  test("allow_unsandboxed turns the sandbox off, and the warning says so", async () => {
    pretendPlatform("darwin");
    vi.stubEnv("PATH", "");
    expect(await run({ allow_unsandboxed: true })).toMatchObject({
      value: { stdout: "ran\n" },
      warnings: [{ code: "UNSANDBOXED", message: expect.stringContaining("allow_unsandboxed turns it off") }],
    });
  });

  test("mktemp is given a template in TMPDIR, unless it has one", () => {
    const script = write("mktemp", mktemp.replaceAll("/usr/bin/mktemp", "echo"));
    const given = (...args) => execFileSync("sh", [script, ...args], { env: { TMPDIR: "/own" }, encoding: "utf8" });
    expect([given(), given("-d", "-t", "app"), given("-d", "here.XXX")]).toEqual([
      "/own/tmp.XXXXXXXXXX\n",
      "-d /own/app.XXXXXXXXXX\n",
      "-d here.XXX\n",
    ]);
  });
});
