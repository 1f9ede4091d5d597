import { decoded, type InstallerSettings, type Login, splitLogin } from "./settings.js";

/** A shorter password is looked for only with its user's name, since any page may hold it by chance. */
const minSecretLength = 8;

/** Decides which requests get a login. A registry's host often has other APIs that take the same token. */
export class Credentials {
  readonly #settings: InstallerSettings;
  readonly #secrets: readonly string[];
  /** The addresses that a registry has named, each with the login that it was asked with. */
  readonly #named = new Map<string, Login>();

  constructor(settings: InstallerSettings) {
    this.#settings = settings;
    this.#secrets = [...settings.logins, splitLogin(settings.proxy ?? "")].flatMap(({ authorization }) =>
      authorization ? secretsOf(authorization) : [],
    );
  }

  forHost(url: URL | null): Login[] {
    return this.#settings.logins.filter((login) => login.url.origin === url?.origin);
  }

  /** The one with the longest path that fits. Another of the same host serves only a registry and what that has named. */
  loginFor(url: URL): Login | undefined {
    const logins = this.forHost(url);
    const fitting = logins.filter((login) => isUnder(login.url, url));
    const named = this.#named.get(keyOf(url)) ?? this.#named.get(keyOf(url).replace(/\.metadata$/, ""));
    const isRegistry = this.#settings.registries.some((registry) => isUnder(registry, url));
    return (
      fitting.sort((a, b) => b.url.pathname.length - a.url.pathname.length)[0] ??
      logins.find((login) => login === named) ??
      (named || isRegistry ? logins[0] : undefined)
    );
  }

  /** Notes an address that the answer to a request with `login` has named. */
  allow(url: URL, login: Login): void {
    this.#named.set(keyOf(url), login);
  }

  areIn(content: string | Buffer): boolean {
    return this.#secrets.some((secret) => content.includes(secret));
  }
}

/** Installers escape an address in their own ways. */
function keyOf({ origin, pathname, search }: URL): string {
  return origin + decoded(pathname) + decoded(search);
}

function isUnder(base: URL, url: URL): boolean {
  // A server may take "..%2f" or "..;" for a step up, which URL does not.
  const path = url.pathname.replace(/%(25)*2e/gi, ".").replace(/%(25)*(2f|5c|3b)|;/gi, "/");
  return (
    base.origin === url.origin &&
    !path.split("/").includes("..") &&
    `${url.pathname}/`.startsWith(base.pathname.replace(/\/?$/, "/"))
  );
}

/** What gives a login away: as it is sent, as it is typed, and as an address or JSON would quote it. */
function secretsOf(authorization: string): string[] {
  const sent = authorization.replace(/^\w+ /, "");
  const pair = authorization.startsWith("Basic ") ? Buffer.from(sent, "base64").toString() : "";
  const [, user = "", password = ""] = /^([^:]*):(.*)$/s.exec(pair) ?? [];
  // With no password, the user's name is a token.
  const parts = [sent, pair, password || user].filter((part) => part.length >= minSecretLength);
  return [authorization, ...parts].flatMap((secret) => {
    const inJson = JSON.stringify(secret).slice(1, -1);
    return [...new Set([secret, encodeURIComponent(secret), inJson, inJson.replaceAll("/", "\\/")])];
  });
}
