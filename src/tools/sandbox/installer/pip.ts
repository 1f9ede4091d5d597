import { readdirSync, statSync } from "node:fs";
import { devNull, homedir } from "node:os";
import { join, sep } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { TroupeError } from "../../../util/errors.js";
import { findDownloads, isArchive } from "./links.js";
import {
  basicAuth,
  type InstallerSettings,
  type Login,
  readEnv,
  readInstallerConfig,
  splitLogin,
  tryReadText,
  tryRealPath,
} from "./settings.js";

const sources = ["index-url", "extra-index-url", "find-links"];
/** Settings that are passed on unchanged. Any other might contain a secret, or a path that is not in the sandbox. */
const forwardedSettings = /^(trusted-host|no-index|(default-)?timeout|retries|only-binary|no-binary|prefer-binary)$/;

/** Each is a mount, which takes three of the 9,000 arguments that bubblewrap allows. */
const maxLinkedFiles = 2000;

/** Parses the output of `pip config list`, with the precedence of `pip install`. Values are Python string literals. */
function parsePipConfig(listing: string): Record<string, string> {
  const lines = [...listing.matchAll(/^([^.\n]+)\.([\w-]+)=["'](.*)["']\r?$/gm)];
  const entries = ["global", "install", ":env:"].flatMap((section) =>
    lines
      .filter((line) => line[1] === section)
      .map(([, , key, value = ""]) => [
        key,
        value.replace(/\\(.)/g, (_, mark) => (/[nt]/.test(mark) ? " " : mark)).trim(),
      ]),
  );
  return Object.fromEntries(entries);
}

function fromNetrc(host: string): string | undefined {
  const text =
    tryReadText(process.env.NETRC ?? join(homedir(), ".netrc")) ?? tryReadText(join(homedir(), "_netrc")) ?? "";
  const entry = text
    .replace(/^\s*#.*/gm, "")
    .split(/(?:^|\s)(?:machine\s+|default\s)/)
    .find((each) => each.split(/\s/)[0] === host);
  const [user, password] = ["login", "password"].map((name) =>
    new RegExp(`\\s${name}\\s+("[^"]*"|\\S+)`).exec(entry ?? "")?.[1]?.replace(/^"(.*)"$/, "$1"),
  );
  return password === undefined ? undefined : basicAuth(user ?? "", password);
}

/** What pip reads of a find-links folder: its archives and pages, and the archives in it that those link to. */
function listPackageFiles(place: string): string[] {
  if (!statSync(place).isDirectory()) return [place];
  const isPage = (path: string): boolean => /\.html?$/i.test(path);
  const isWanted = (path: string): boolean => {
    // Check the resolved name, since a link may point to any file.
    const real = tryRealPath(path) ?? "";
    return (isPage(real) || isArchive(real.replace(/\.metadata$/, ""))) && statSync(real).isFile();
  };
  const listed = readdirSync(place)
    .map((name) => join(place, name))
    .filter(isWanted);
  const linked = listed
    .filter(isPage)
    .flatMap((page) => findDownloads(tryReadText(page) ?? "", pathToFileURL(page)))
    .flatMap((url) => (url.href.startsWith("file:///") && !/%2f/i.test(url.pathname) ? fileURLToPath(url) : []))
    .flatMap((path) => [path, `${path}.metadata`])
    .filter((path) => path.startsWith(place + sep) && isWanted(path));
  return [...new Set([...listed, ...linked])];
}

/** The user's own settings, from wherever pip finds them. A project's are never read here. */
export async function pipSettings(python: string): Promise<InstallerSettings> {
  const settings = parsePipConfig(await readInstallerConfig("pip", python, ["-E", "-m", "pip", "config", "list"]));
  const resolveFile = (path: string | undefined): string | undefined =>
    tryRealPath(path?.startsWith("file://") ? fileURLToPath(path) : path?.replace(/^~(?=[\\/])/, homedir()));
  const locations = sources.flatMap((key) =>
    (settings[key]?.match(/\S+/g) ?? []).map((each) => ({ key, ...splitLogin(each), folder: resolveFile(each) })),
  );
  const client = tryReadText(resolveFile(settings["client-cert"]));
  const logins = locations.flatMap(({ address, authorization: inAddress }): Login[] => {
    const url = /^https?:/.test(address) ? URL.parse(address) : null;
    const authorization = inAddress ?? (url ? fromNetrc(url.hostname) : undefined);
    return url && (authorization || client) ? [{ url, authorization, cert: client, key: client }] : [];
  });
  const cert = resolveFile(settings.cert ?? readEnv("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"));
  const trusted = settings["trusted-host"]?.split(/\s+/) ?? [];
  const local = locations.flatMap(({ key, folder }) =>
    folder && key === "find-links" ? listPackageFiles(folder) : (folder ?? []),
  );
  if (local.length > maxLinkedFiles)
    throw new TroupeError(
      "INVALID_CONFIG",
      `pip's find-links has ${local.length} files, and the sandbox takes ${maxLinkedFiles}. Name a smaller folder, or serve it over HTTP.`,
    );
  return {
    logins,
    registries: locations.flatMap(({ address }) => URL.parse(address) ?? []),
    proxy: settings.proxy || readEnv("HTTPS_PROXY", "HTTP_PROXY"),
    noProxy: readEnv("NO_PROXY"),
    ca: [tryReadText(cert)].filter((pem) => pem !== undefined),
    isVerified: ({ host, hostname }) => !trusted.includes(host) && !trusted.includes(hostname),
    readable: [cert, ...local].filter((path) => path !== undefined),
    envFor(throughRelay) {
      const addressesFor = (source: string): string[] =>
        locations
          .filter(({ key }) => key === source)
          .map(({ address, folder }) => (folder ? pathToFileURL(folder).href : throughRelay(address)));
      const entries = [
        ...Object.entries(settings).filter(([key]) => forwardedSettings.test(key)),
        ...sources.map((source) => [source, addressesFor(source).join(" ")]),
        ["cert", cert],
        // A virtual environment's own pip.conf would bring the credentials back.
        ["config-file", devNull],
      ];
      return Object.fromEntries(
        entries.flatMap(([key = "", value]) =>
          value ? [[`PIP_${key.toUpperCase().replaceAll("-", "_")}`, value]] : [],
        ),
      );
    },
  };
}
