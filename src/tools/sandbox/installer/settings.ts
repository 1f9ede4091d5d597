import { execFile } from "node:child_process";
import { existsSync, readFileSync, realpathSync } from "node:fs";
import { parse } from "node:path";
import { promisify } from "node:util";
import { messageOf, TroupeError } from "../../../util/errors.js";

/** The user's credentials for one registry. They never enter the sandbox. */
export interface Login {
  /** The URL prefix that they apply to. */
  readonly url: URL;
  readonly authorization?: string;
  /** A client certificate and its key, as PEM. */
  readonly cert?: string;
  readonly key?: string;
}

/** A user's settings for npm or pip, with the credentials kept separate. */
export interface InstallerSettings {
  readonly logins: readonly Login[];
  /** The registries and indexes that the user has configured. */
  readonly registries: readonly URL[];
  /** Its address may hold a login. */
  readonly proxy?: string;
  readonly noProxy?: string;
  /** Certificates to trust, as PEM. */
  readonly ca: readonly string[];
  isVerified(url: URL): boolean;
  /** Files and folders that the settings name. */
  readonly readable: readonly string[];
  /** The environment variables that pass the settings to the installer. Any files they need are written to `folder`. */
  envFor(throughRelay: (text: string) => string, folder: string): Record<string, string>;
}

export function basicAuth(user: string, password: string): string {
  return `Basic ${Buffer.from(`${user}:${password}`).toString("base64")}`;
}

/** Splits a URL into the URL without its login, and an Authorization header. A file path is returned unchanged. */
export function splitLogin(address: string): { address: string; authorization?: string } {
  const url = /^https?:/i.test(address) ? URL.parse(address) : null;
  if (!url) return { address: address.replace(/(?<=:\/\/).*@/s, "") };
  const { username, password } = url;
  [url.username, url.password] = ["", ""];
  const authorization = username || password ? basicAuth(percentDecode(username), percentDecode(password)) : undefined;
  return { address: url.href, authorization };
}

/** Adds a missing scheme to a proxy's URL. Throws if it has a login that cannot be hidden from the installer. */
export function checkProxy(given: string): string {
  // npm and pip take a proxy with no scheme.
  const proxy = given.replace(/^(?!\w+:\/\/)/, "http://");
  const { address, authorization } = splitLogin(proxy);
  if (!proxy.includes("@") || (authorization && !address.includes("@"))) return proxy;
  const remedy = /^https?:/i.test(proxy)
    ? "Percent-encode its user name and password (%23 for #, %2F for /, %3F for ?, %40 for @)"
    : "Use an http:// or https:// proxy, or one that needs no login";
  throw new TroupeError(
    "INVALID_CONFIG",
    `The login in your proxy's address cannot be kept from packages' scripts. ${remedy}. The proxy is set in your npm or pip settings, HTTPS_PROXY or HTTP_PROXY.`,
  );
}

export function percentDecode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    // A lone % is literal.
    return text;
  }
}

/** The value of the first of these variables that is set, in lower or upper case. */
export function readEnv(...names: string[]): string | undefined {
  return names.flatMap((name) => [process.env[name.toLowerCase()], process.env[name]]).find(Boolean);
}

export function tryReadText(path: string | undefined): string | undefined {
  try {
    return path ? readFileSync(path, "utf8").replace(/^\ufeff/, "") : undefined;
  } catch {
    // npm and pip also ignore a file that they cannot read.
    return undefined;
  }
}

/** Resolves links, so that the path can be mounted. Undefined if it does not exist. */
export function tryRealPath(path: string | undefined): string | undefined {
  return path && existsSync(path) ? realpathSync(path) : undefined;
}

/** Runs npm or pip to read its settings. It runs in the root folder, so that no project's files affect them. */
export async function readInstallerConfig(name: string, program: string, args: readonly string[]): Promise<string> {
  try {
    return (await promisify(execFile)(program, args, { cwd: parse(program).root, timeout: 60_000 })).stdout;
  } catch (error) {
    // Its own message may quote a line of the config, with a password in it.
    const isMissing = /No module named pip|ENOENT/.test(messageOf(error));
    throw isMissing
      ? new TroupeError("MISSING_DEPENDENCY", `There is no ${name} for ${program}. Install it.`)
      : new TroupeError("INVALID_CONFIG", `${name} cannot read its settings. Run "${name} config list" to see why.`);
  }
}
