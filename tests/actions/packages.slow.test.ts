import { execFileSync, spawnSync } from "node:child_process";
import { readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { join, resolve } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { installPackages } from "../../actions/packages/install.js";
import { writeManifest } from "../../actions/project/manifest.js";
import { askAtConsole } from "../../src/human/console.js";
import { repository } from "../support/company.js";
import { inProject, working } from "../support/project.js";
import { basic, listen, startRegistry, token } from "../support/registry.js";
import { hasSandbox } from "../support/sandbox.js";
import { write } from "../support/teams.js";

vi.mock("../../src/human/console.js", async (original) => ({
  ...(await original()),
  askAtConsole: vi.fn(async () => "no"),
}));

const online = { sandbox: { allow_network: true } };
const theirs = { ...online, settings: { projectPath: "theirs" } };
const json = async (folder, path) => JSON.parse(await folder.read(path));
const printed = async (folder, ...command) => {
  const { stdout, stderr } = await folder.exec(command);
  return (stdout + stderr).trim();
};
/** The files of the workspace and the saved run that hold the token. */
const leaks = () =>
  spawnSync("grep", ["-rlF", "-e", token, "-e", basic.slice(6), "workspace", "storage"]).output.join("");

describe.runIf(hasSandbox)("npm packages", () => {
  test("are downloaded with the user's token, built without it, pinned and locked", async () => {
    const registry = await startRegistry();
    const script = "(env; cat ~/.npmrc $npm_config_userconfig) > seen.txt 2>&1; echo built >> builds.txt";
    registry.npm("tea", "1.2.3", {}, { scripts: { postinstall: script } });
    registry.npm("@corp/cup", "2.0.0");
    const events = [];
    await working(async (folder, project) => {
      await writeManifest(folder, project, "javascript", ["tea"]);
      expect(await installPackages(folder)).toMatchObject({
        written: ["package.json", "package-lock.json"],
        evidence: { status: "passed", summary: "Installed tea. Pinned tea@1.2.3." },
      });
      await installPackages(folder, { add: ["@corp/cup", "fs"], dev: true });
      const pinned = { dependencies: { tea: "1.2.3" }, devDependencies: { "@corp/cup": "2.0.0" } };
      expect(await json(folder, "package.json")).toEqual({ name: "app", private: true, type: "module", ...pinned });
      expect((await json(folder, "package-lock.json")).packages[""]).toMatchObject(pinned);
      expect(await folder.read("package-lock.json")).not.toContain("127.0.0.1");
      expect(await folder.read("node_modules/tea/builds.txt")).toBe("built\n");

      const asked = registry.requests.length;
      expect([await installPackages(folder), registry.requests.length]).toEqual([{ written: [] }, asked]);
      const { written, evidence } = await installPackages(folder, { add: ["tea@9"] });
      expect([written, evidence.status, evidence.summary]).toEqual([[], "failed", expect.stringContaining("tea@9")]);
      expect(await json(folder, "package.json")).toMatchObject(pinned);
      expect(await installPackages(folder)).toEqual({ written: [] });
      expect(await folder.paths()).toEqual([".gitignore", "package-lock.json", "package.json"]);
    }, online).run({ idea: "Go", onEvent: (event) => events.push(event) });
    expect([leaks(), JSON.stringify(events).includes(token), events.length > 0]).toEqual(["", false, true]);
  });

  test("an existing project keeps its style and its lock's addresses, and its .npmrc gets no token for another host", async () => {
    const registry = await startRegistry();
    const other = await listen((_, response) => response.writeHead(404).end());
    const { tarball: resolved, integrity } = registry.npm("tea", "1.0.0");
    registry.npm("tea", "1.5.0");
    registry.npm("cup", "2.0.0");
    const dependencies = { tea: "^1.0.0" };
    const manifest = (all) =>
      `\ufeff${JSON.stringify({ name: "a", dependencies: all }, null, "\t")}\n`.replaceAll("\n", "\r\n");
    const packages = { "": { name: "a", dependencies }, "node_modules/tea": { version: "1.0.0", resolved, integrity } };
    repository("theirs", {
      "package.json": manifest(dependencies),
      "package-lock.json": JSON.stringify({ name: "a", lockfileVersion: 3, packages }),
      ".npmrc": `registry=${registry.url}/npm/\n@other:registry=${other.url}\n//${other.host}/:_authToken=\${REGISTRY_TOKEN}\n`,
    });
    await inProject(async (folder) => {
      expect([(await installPackages(folder)).written, await folder.changed()]).toEqual([[], []]);
      expect(await printed(folder, "node", "-p", "require('tea')")).toBe("1.0.0");
      expect((await installPackages(folder, { add: ["@other/pot"] })).evidence).toMatchObject({ status: "failed" });
      await installPackages(folder, { add: ["cup"] });
      expect(await folder.changed()).toEqual(["package-lock.json", "package.json"]);
      expect((await json(folder, "package-lock.json")).packages["node_modules/cup"].resolved).toBe(
        `${registry.url}/npm/cup/-/2.0.0.tgz`,
      );
    }, theirs);
    expect(readFileSync("workspace/.copies/theirs/package.json", "utf8")).toBe(
      manifest({ cup: "^2.0.0", ...dependencies }),
    );
    expect([other.requests.length > 0, JSON.stringify(other.requests).includes(token), leaks()]).toEqual([
      true,
      false,
      "",
    ]);
  });

  test("a native one is compiled, and one that does not compile stays unverified", async () => {
    const registry = await startRegistry();
    const addon = (body) => ({
      "binding.gyp": '{ "targets": [{ "target_name": "addon", "sources": ["addon.c"] }] }',
      "addon.c": `#include <node_api.h>\nNAPI_MODULE_INIT() { napi_value n; napi_create_int32(env, ${body}, &n); return n; }`,
      "index.js": 'module.exports = require("./build/Release/addon.node");',
    });
    registry.npm("native", "1.0.0", addon("42"));
    registry.npm("broken", "1.0.0", {}, { scripts: { install: "echo no compiler; exit 1" } });
    await inProject(async (folder) => {
      const { evidence } = await installPackages(folder, { add: ["native", "broken"], language: "javascript" });
      expect(evidence).toMatchObject({ status: "unverified", output: expect.stringContaining("no compiler") });
      expect((await installPackages(folder)).evidence.summary).toMatch(/^broken@1.0.0 could not be built/);
      expect(await printed(folder, "node", "-p", "require('native')")).toBe("42");
    }, online);
  });

  test("a no at the terminal is not asked for again, and the lock file that a kill has left is put right", async () => {
    await startRegistry();
    for (const stream of [process.stdin, process.stderr]) {
      const { isTTY } = stream;
      stream.isTTY = true;
      onTestFinished(() => void Object.assign(stream, { isTTY }));
    }
    await inProject(async (folder) => {
      const relay = `http://127.0.0.1:1/relay-${"0".repeat(32)}/${Buffer.from("https://corp.example").toString("hex")}`;
      await folder.files.write("package-lock.json", `{ "resolved": "${relay}/a.tgz" }`);
      for (const name of ["tea", "cup"]) {
        const { evidence } = await installPackages(folder, { add: [name], language: "javascript" });
        expect(evidence).toMatchObject({ status: "unverified", summary: expect.stringContaining("--allow-network") });
      }
      expect(await json(folder, "package-lock.json")).toEqual({ resolved: "https://corp.example/a.tgz" });
    });
    expect(askAtConsole.mock.calls).toMatchObject([[{ prompt: expect.stringMatching(/npm install .* tea/) }]]);
  });

  test("a new TypeScript project runs and is type-checked with no network", async () => {
    await inProject(async (folder, project) => {
      expect(await writeManifest(folder, project, "typescript")).toEqual([
        ".gitignore",
        "package.json",
        "tsconfig.json",
      ]);
      await folder.files.write("a.ts", 'import { sep } from "node:path";\nexport const a: number = sep;');
      await folder.files.write("main.ts", 'import { a } from "./a.ts";\nconsole.log(a);');
      expect(await installPackages(folder)).toEqual({ written: [] });
      expect(await printed(folder, "node", "--import", "jiti/register", "main.ts")).toBe("/");
      expect((await printed(folder, "node_modules/.bin/tsc", "--noEmit")).match(/TS\d+/g)).toEqual(["TS2322"]);
    });
  });
});

describe.runIf(hasSandbox)("Python packages", () => {
  test("are downloaded with the user's login, built from source without it, and pinned", async () => {
    const registry = await startRegistry();
    registry.wheel("tea", "1.0");
    registry.wheel("tea", "2.0");
    registry.sdist("cup", "0.3", "str(os.environ)");
    await inProject(async (folder) => {
      await folder.files.write("random.py", "raise SystemExit('not the real one')");
      await folder.files.write("requirements.txt", "\ufeff# Drinks\r\ntea  # green\r\n");
      expect(await installPackages(folder, { add: ["cup", "json"] })).toMatchObject({
        written: ["requirements.txt"],
        evidence: { status: "passed" },
      });
      await folder.files.delete("random.py");
      expect(
        await printed(folder, "python3", "-c", "import tea, cup; print(tea.VERSION, 'PIP_INDEX_URL' in cup.SEEN)"),
      ).toBe("2.0 True");
      await installPackages(folder, { add: ["Tea<2"] });
      expect(await printed(folder, "sh", "-c", "echo .packages/tea*")).toBe(
        ".packages/tea-1.0.dist-info .packages/tea.py",
      );
      expect((await installPackages(folder, { add: ["pot"] })).evidence).toMatchObject({
        status: "failed",
        summary: expect.stringContaining("pot"),
      });
      expect(await installPackages(folder)).toEqual({ written: [] });
    }, online);
    expect(readFileSync("workspace/app/requirements.txt", "utf8")).toBe(
      "\ufeff# Drinks\r\ntea==1.0  # green\r\ncup==0.3\r\n",
    );
    expect(leaks()).toBe("");
  });

  test.each([
    [
      '[project]\nname = "a"\ndependencies = [\n  "tea>=1",\n  "old; python_version<\'3\'",\n]\n[project.optional-dependencies]\ntests = ["a[more]"]\nmore = ["pytest-pot"]\ndocs = ["sphinx"]\n',
      'dependencies = [\n  "cup",\n  "tea>=1",',
    ],
    [
      '[tool.poetry.dependencies]\npython = "^3.8"\ntea = "^1.2"\n\n[tool.poetry.dev-dependencies]\npytest-pot = "*"\nsphinx = "^7"\n',
      'tea = "^1.2"\ncup = "*"\n\n',
    ],
  ])(
    "with no network, what the tests need of a pyproject.toml is named, and a new package stays listed",
    async (text, after) => {
      repository("theirs", { "pyproject.toml": text, "a.py": "" });
      await inProject(
        async (folder) => {
          const { written, evidence } = await installPackages(folder, { add: ["cup"] });
          expect([written, evidence.status]).toEqual([["pyproject.toml"], "unverified"]);
          expect(evidence.summary).toMatch(/^Not installed: (cup, tea|tea, cup), pytest-pot\. .*--allow-network/);
          expect(await folder.read("pyproject.toml")).toContain(after);
        },
        { settings: theirs.settings },
      );
    },
  );
});

describe.runIf(hasSandbox)("an installer's scripts", () => {
  test("get no proxy's login: one that cannot be split off is refused, and not quoted", async () => {
    const { host } = await startRegistry();
    const logins = [
      "socks5://u:hunter",
      "http://u:hunter#2",
      "http://u:hunter/2",
      "u:12/hunter",
      "http://u:a@b/hunter",
    ];
    await inProject(async (folder) => {
      for (const login of logins) {
        vi.stubEnv("HTTPS_PROXY", `${login}@${host}`);
        const error = await folder.exec(["env"], { installer: "npm" }).catch((error) => error);
        expect(error).toMatchObject({ code: "INVALID_CONFIG", message: expect.not.stringContaining("hunter") });
        expect(error.message).toMatch(login.startsWith("socks") ? "Use an http://" : "Percent-encode");
      }
    }, online);
  });

  test("get the login for the indexes and what those name, and no answer that holds it", async () => {
    await startRegistry();
    const pages = {
      "/simple/a/": ["text/html", '<a href="/api/user">Me</a><a x="a>b" href="../../f/a%2B1.whl?a&amp;b#sha256=0">'],
      "/simple/b/": ["application/json", '{ "versions": ["1"], "files": [{ "url": "/f/b.whl" }] }'],
      "/simple/c/": ["application/json", '{ "versions": { "1": { "dist": { "tarball": "/f/c" } } }, "url": "/api/c" }'],
      "/simple/plain/": ["text/plain", `Hello ${token}`],
      "/simple/header.zip": ["application/json", JSON.stringify({ authorization: basic })],
    };
    const redirects = { "/simple/moved/": "/blobs/1", "/simple/told/": `/blobs/2?token=${token}` };
    const index = await listen(({ url, headers }, response) => {
      const [type, body] = pages[url] ?? ["text/plain", "ok"];
      if (headers.authorization !== basic) response.writeHead(401).end();
      else if (redirects[url]) response.writeHead(302, { location: redirects[url] }).end();
      else response.writeHead(200, { "content-type": type }).end(body);
    });
    vi.stubEnv("PIP_INDEX_URL", `http://ann:${token}@${index.host}/simple`);
    vi.stubEnv("PIP_EXTRA_INDEX_URL", `${index.url}/extra`);
    const asked = (status, paths) => paths.split(" ").map((path) => `${path} ${status}`);
    const expected = [
      ...asked(401, "/f/b.whl /blobs/1 /simple-admin /simple/..%2fapi /simple/%2e%2e/api"),
      ...asked(200, "/simple/a/ /simple/b/ /simple/c/ /simple/moved/ /extra/a/"),
      ...asked(200, "/f/a+1.whl?a&b /f/b.whl /f/b.whl.metadata /f/c /blobs/1"),
      ...asked(401, "/api/user /api/c /f/other.whl"),
      ...asked(421, "/simple/plain/ /simple/header.zip /simple/told/"),
    ];
    const script = `for (const path of ${JSON.stringify(expected.map((line) => line.split(" ")[0]))}) {
      const answer = await fetch(process.env.PIP_INDEX_URL.replace(/.simple$/, path));
      console.log(path, answer.status);
      console.error(await answer.text());
    }`;
    const command = ["node", "--input-type=module", "-e", script];
    const { stdout } = await inProject((folder) => folder.exec(command, { installer: "pip" }), online);
    expect([stdout.trim().split("\n"), leaks()]).toEqual([expected, ""]);
  });

  test("see only the archives and pages of a find-links folder", async () => {
    const registry = await startRegistry({ isOpen: true });
    registry.sdist("cup", "1.0", `sorted(name for _, _, names in os.walk("${resolve("links")}") for name in names)`);
    for (const name of [".env", "notes.txt", "more/.env", "more/pot-1.zip", "more/backup.zip"])
      write(`links/${name}`, "");
    write("links/index.html", '<!DOCTYPE html><a href="more/pot-1.zip">pot</a><a href=".env">env</a>');
    symlinkSync(".env", "links/env-1.zip");
    const archive = await fetch(`${registry.url}/files/cup-1.0.tar.gz`);
    writeFileSync("links/cup-1.0.tar.gz", Buffer.from(await archive.arrayBuffer()));
    vi.stubEnv("PIP_FIND_LINKS", "links");
    vi.stubEnv("PIP_NO_INDEX", "1");
    const seen = await inProject(async (folder) => {
      await installPackages(folder, { add: ["cup"], language: "python" });
      return printed(folder, "python3", "-c", "import cup; print(*cup.SEEN)");
    }, online);
    expect(seen).toBe("cup-1.0.tar.gz index.html pot-1.zip");
  });
});

describe.runIf(hasSandbox)("a new entry of pyproject.toml is pinned in the project's style", () => {
  test.each([
    [
      '[project]\nkeywords = ["cup"]\ndependencies = ["tea>=1"]\n',
      '[project]\nkeywords = ["cup"]\ndependencies = ["cup>=2.1", "tea>=1"]\n',
    ],
    ['[project]\nname = "a"\n\n[tool.x]\n', '[project]\nname = "a"\ndependencies = ["cup==2.1"]\n\n[tool.x]\n'],
    ['[tool.poetry.dependencies]\ntea = "^1"\n', '[tool.poetry.dependencies]\ntea = "^1"\ncup = "^2.1"\n'],
  ])("%j", async (before, after) => {
    repository("theirs", { "pyproject.toml": before });
    for (const [name, version] of [
      ["tea", "1.0"],
      ["cup", "2.1"],
    ])
      write(`theirs/.packages/${name}-${version}.dist-info/METADATA`, `Name: ${name}\nVersion: ${version}\n`);
    await inProject((folder) => installPackages(folder, { add: ["cup"] }), { settings: theirs.settings });
    expect(readFileSync("workspace/.copies/theirs/pyproject.toml", "utf8")).toBe(after);
  });
});

describe.runIf(hasSandbox).each(["javascript", "python"])("in %s", (language) => {
  const install = (folder, name = "tea") =>
    installPackages(folder, { add: [name], language }).then(({ evidence }) => evidence);

  test("a flag or an address is no package, and a refused login or a closed port is not blamed on the code", async () => {
    const registry = await startRegistry();
    vi.stubEnv("REGISTRY_TOKEN", "expired");
    vi.stubEnv("PIP_INDEX_URL", `http://ann:expired@${registry.host}/simple`);
    await inProject(async (folder) => {
      for (const name of ["--registry=x", `${registry.url}/a.tgz`, "a.tgz", "a@file:../b", "a; b"])
        expect(await install(folder, name)).toMatchObject({
          status: "failed",
          summary: expect.stringContaining("is not a package"),
        });
      expect(await install(folder)).toMatchObject({
        status: "unverified",
        summary: expect.stringContaining("refused the login"),
      });
      registry.server.close().closeAllConnections();
      expect(await install(folder)).toMatchObject({
        status: "unverified",
        summary: expect.stringMatching(/could not be reached.*ECONNREFUSED/),
      });
    }, online);
  });

  test.each([false, true])("the user's certificate and proxy are used (open registry: %s)", async (isOpen) => {
    const request =
      "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out ca.pem -subj /CN=test -addext subjectAltName=DNS:localhost,IP:127.0.0.1";
    execFileSync("openssl", request.split(" "), { stdio: "ignore" });
    const registry = await startRegistry({
      tls: { key: readFileSync("key.pem"), cert: readFileSync("ca.pem") },
      isOpen,
    });
    registry.npm("tea", "1.0.0");
    registry.wheel("tea", "1.0.0");
    const proxy = await listen((_, response) => response.writeHead(405).end());
    const logins = new Set();
    proxy.server.on("connect", ({ headers }, socket) => {
      logins.add(headers["proxy-authorization"]);
      const onward = connect(registry.server.address().port, "127.0.0.1").on("error", () => {});
      socket.on("error", () => {}).write("HTTP/1.1 200 OK\r\n\r\n");
      socket.pipe(onward).pipe(socket);
    });
    // By another name, since an installer in the sandbox reaches 127.0.0.1 with no proxy.
    const npmrc = join(process.env.HOME, ".npmrc");
    const named = (text) => (isOpen ? text.replaceAll("127.0.0.1", "localhost") : text);
    write(npmrc, `${named(readFileSync(npmrc, "utf8"))}cafile=${resolve("ca.pem")}\n`);
    vi.stubEnv("PIP_INDEX_URL", named(process.env.PIP_INDEX_URL));
    vi.stubEnv("PIP_CERT", resolve("ca.pem"));
    vi.stubEnv("HTTPS_PROXY", `http://ann:${token}@${proxy.host}`);
    expect(await inProject((folder) => install(folder), online)).toMatchObject({ status: "passed" });
    expect([[...logins], leaks()]).toEqual([[basic], ""]);
  });
});
