import { existsSync, realpathSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { z } from "zod";
import { TroupeError } from "../../../util/errors.js";
import { findProgram } from "../interpreters.js";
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

const npmConfigSchema = z.object({ registry: z.string().optional(), userconfig: z.string(), globalconfig: z.string() });
const isRegistry = /^(@[^:]+:)?registry$/;
/** Settings that are passed on unchanged. Any other might contain a secret, or a path that is not in the sandbox. */
const forwardedSettings = /^(strict-ssl|ca|before|min-release-age|legacy-peer-deps|fetch-[\w-]+|maxsockets)$/;

/** The settings of an .npmrc. The items of a list are joined by line breaks. */
function parseNpmrc(text = ""): Record<string, string> {
  const settings: Record<string, string> = {};
  const expandVariables = (part: string): string =>
    part.replace(/\$\{([^${}?]+)\??\}/g, (_, name) => process.env[name] ?? "");
  for (const [, key = "", isList, raw = ""] of text.matchAll(/^[ \t]*([^\s;#=]+?)(\[\])?[ \t]*=(.*)$/gm)) {
    const quoted = /^(["'])(.*)\1$/.exec(raw.trim())?.[2];
    const value = expandVariables(quoted?.replaceAll("\\n", "\n") ?? raw.replace(/[;#].*/, "").trim());
    const name = expandVariables(key);
    settings[name] = isList && settings[name] ? `${settings[name]}\n${value}` : value;
  }
  return settings;
}

function fromEnvironment(): Record<string, string> {
  const entries = Object.entries(process.env).flatMap(([name, value]) => {
    const key = /^npm_config_(.+)/i.exec(name)?.[1];
    return key && value ? [[key.startsWith("//") ? key : key.replace(/(?!^)_/g, "-").toLowerCase(), value]] : [];
  });
  return Object.fromEntries(entries);
}

function resolveFile(path: string | undefined): string | undefined {
  return tryRealPath(path?.replace(/^~(?=[\\/])/, homedir()));
}

/** npm stores logins under keys such as //host/path/:_authToken. */
function findLogins(settings: Record<string, string>, registries: readonly string[]): Login[] {
  const places = new Set(Object.keys(settings).flatMap((key) => /^(\/\/.+):[^:/]+$/.exec(key)?.[1] ?? []));
  return [...places].flatMap((prefix) => {
    const [token, auth, user, password, cert, key] = "_authToken _auth username _password certfile keyfile"
      .split(" ")
      .map((name) => settings[`${prefix}:${name}`]);
    const authorization =
      (token && `Bearer ${token}`) ||
      (auth && `Basic ${auth}`) ||
      (user && password && basicAuth(user, Buffer.from(password, "base64").toString())) ||
      undefined;
    // The key has no scheme. Send the login over plain HTTP only if the user configured such a registry.
    const plain = URL.parse(`http:${prefix}`);
    const isPlain = registries.some((registry) => URL.parse(registry)?.origin === plain?.origin);
    const url = isPlain ? plain : URL.parse(`https:${prefix}`);
    return url && (authorization || key)
      ? [{ url, authorization, cert: tryReadText(resolveFile(cert)), key: tryReadText(resolveFile(key)) }]
      : [];
  });
}

/** The user's own settings: global, personal and from the environment. A project's are never read here. */
export async function npmSettings(workspace: string): Promise<InstallerSettings> {
  const npm = findProgram("npm", workspace);
  if (!npm) throw new TroupeError("MISSING_DEPENDENCY", "npm was not found. Install it.");
  // On Windows, the npm command is a shell script.
  const script = join(dirname(realpathSync(npm)), "node_modules/npm/bin/npm-cli.js");
  const [program, ...args] = existsSync(script) ? [process.execPath, script] : [npm];
  const places = npmConfigSchema.parse(
    JSON.parse(await readInstallerConfig("npm", program as string, [...args, "config", "list", "--json"])),
  );
  // Read the files directly, since npm does not print credentials.
  const settings: Record<string, string> = {
    ...(places.registry && { registry: places.registry }),
    ...parseNpmrc(tryReadText(places.globalconfig)),
    ...parseNpmrc(tryReadText(places.userconfig)),
    ...fromEnvironment(),
  };
  const setting = (key: string): string | undefined =>
    /^(null|false|)$/.test(settings[key] ?? "") ? undefined : settings[key];
  const registries = Object.entries(settings)
    .filter(([key]) => isRegistry.test(key))
    .map(([key, address]) => ({ key, ...splitLogin(address) }));
  const [cafile, extra] = [resolveFile(setting("cafile")), tryRealPath(process.env.NODE_EXTRA_CA_CERTS)];
  return {
    logins: [
      ...findLogins(
        settings,
        registries.map(({ address }) => address),
      ),
      ...registries.flatMap(({ address, authorization }) =>
        authorization ? { url: new URL(address), authorization } : [],
      ),
    ],
    registries: registries.flatMap(({ address }) => URL.parse(address) ?? []),
    proxy: setting("https-proxy") ?? setting("proxy") ?? readEnv("HTTPS_PROXY", "HTTP_PROXY"),
    noProxy: setting("noproxy") ?? readEnv("NO_PROXY"),
    ca: [tryReadText(cafile), setting("ca"), tryReadText(extra)].filter((pem) => pem !== undefined),
    isVerified: () => settings["strict-ssl"] !== "false",
    readable: [cafile, extra].filter((path) => path !== undefined),
    envFor(throughRelay, folder) {
      const entries = [
        // By default it takes over a minute to give up on a registry.
        ["fetch-retry-mintimeout", "500"],
        ["fetch-retry-maxtimeout", "2000"],
        ...Object.entries(settings).filter(([key]) => forwardedSettings.test(key)),
        ...registries.map(({ key, address }) => [key, throughRelay(address)]),
        ...(cafile ? [["cafile", cafile]] : []),
      ];
      const file = join(folder, "npmrc");
      const quote = (value = ""): string => (/^[\w.-]+$/.test(value) ? value : JSON.stringify(value));
      writeFileSync(file, entries.map(([key, value]) => `${key}=${quote(value)}\n`).join(""));
      return {
        npm_config_userconfig: file,
        npm_config_globalconfig: join(folder, "none"),
        ...(extra && { NODE_EXTRA_CA_CERTS: extra }),
      };
    },
  };
}
