import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createSecureServer } from "node:https";
import { join } from "node:path";
import { onTestFinished, vi } from "vitest";
import { write } from "./teams.js";

export const token = "tok3n-of-the-user-5f1c";
export const basic = `Basic ${Buffer.from(`ann:${token}`).toString("base64")}`;

function archive(top, files, command) {
  const cwd = mkdtempSync(join(process.env.HOME, "package-"));
  for (const [path, text] of Object.entries(files)) write(join(cwd, top, path), text);
  return execFileSync("sh", ["-c", command], { cwd });
}
const tarball = (top, files) => archive(top, files, `tar -cz ${top}`);

/** A server on loopback that notes its requests. */
export async function listen(answer, tls = undefined) {
  const requests = [];
  const handle = (request, response) => {
    requests.push({ url: request.url, ...request.headers });
    answer(request, response);
  };
  const server = tls ? createSecureServer(tls, handle) : createServer(handle);
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const host = `127.0.0.1:${server.address().port}`;
  return { server, requests, host, url: `${tls ? "https" : "http"}://${host}` };
}

/** An npm registry under /npm and a Python index under /simple, which demand a login. They become the user's own. */
export async function startRegistry({ tls = undefined, isOpen = false } = {}) {
  const served = new Map();
  const versions = {};
  const registry = await listen(({ url, headers }, response) => {
    const [type, body] = served.get(decodeURIComponent(url)) ?? [];
    if (!isOpen && ![`Bearer ${token}`, basic].includes(headers.authorization)) response.writeHead(401).end();
    else if (!body) response.writeHead(404).end();
    else response.writeHead(200, { "content-type": type }).end(body);
  }, tls);
  const { url, host } = registry;
  for (const name of Object.keys(process.env))
    if (/^(npm_config_|pip_|netrc$|xdg_config_home$)|_proxy$/i.test(name)) vi.stubEnv(name, undefined);
  vi.stubEnv("REGISTRY_TOKEN", token);
  write(
    join(process.env.HOME, ".npmrc"),
    `registry=${url}/npm/\r\n${isOpen ? "" : `//${host}/npm/:_authToken=\${REGISTRY_TOKEN}\r\n`}`,
  );
  vi.stubEnv("PIP_INDEX_URL", `${url.replace("//", isOpen ? "//" : `//ann:${token}@`)}/simple`);

  function link(name, file, bytes) {
    served.set(`/files/${file}`, ["application/octet-stream", bytes]);
    const page = `${served.get(`/simple/${name}/`)?.[1] ?? "<!DOCTYPE html>"}<a href="/files/${file}">${file}</a>`;
    served.set(`/simple/${name}/`, ["text/html", page]);
  }
  const wheelFiles = (name, version, code) => ({
    [`${name}.py`]: code,
    [`${name}-${version}.dist-info/METADATA`]: `Metadata-Version: 2.1\nName: ${name}\nVersion: ${version}\n`,
    [`${name}-${version}.dist-info/WHEEL`]: "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    [`${name}-${version}.dist-info/RECORD`]: "",
  });
  return {
    ...registry,
    npm(name, version, files = {}, fields = {}) {
      const manifest = { name, version, ...fields };
      const bytes = tarball("package", {
        "package.json": JSON.stringify(manifest),
        "index.js": `module.exports = "${version}";`,
        ...files,
      });
      const path = `/npm/${name}/-/${version}.tgz`;
      const dist = { tarball: url + path, integrity: `sha512-${createHash("sha512").update(bytes).digest("base64")}` };
      versions[name] = { ...versions[name], [version]: { ...manifest, dist } };
      served.set(path, ["application/octet-stream", bytes]);
      served.set(`/npm/${name}`, [
        "application/json",
        JSON.stringify({ name, "dist-tags": { latest: version }, versions: versions[name] }),
      ]);
      return dist;
    },
    wheel(name, version) {
      const files = wheelFiles(name, version, `VERSION = "${version}"`);
      link(
        name,
        `${name}-${version}-py3-none-any.whl`,
        archive(".", files, "python3 -m zipfile -c ../wheel.zip * && cat ../wheel.zip"),
      );
    },
    /** Its module's SEEN is the value that `expression` had in the build. */
    sdist(name, version, expression) {
      const backend = `import glob, os, zipfile
def build_wheel(folder, *args, **named):
    files = {**${JSON.stringify(wheelFiles(name, version, ""))}, "${name}.py": "SEEN = " + repr(${expression})}
    with zipfile.ZipFile(folder + "/${name}-${version}-py3-none-any.whl", "w") as wheel:
        for path, text in files.items():
            wheel.writestr(path, text)
    return "${name}-${version}-py3-none-any.whl"`;
      const pyproject = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]';
      link(
        name,
        `${name}-${version}.tar.gz`,
        tarball(`${name}-${version}`, { "pyproject.toml": pyproject, "backend.py": backend }),
      );
    },
  };
}
