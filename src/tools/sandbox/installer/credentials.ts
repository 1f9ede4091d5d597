import { type InstallerSettings, type Login, percentDecode, splitLogin } from "./settings.js";

/** A shorter password is matched only together with its user name, since any page may contain it by chance. */
const minSecretLength = 8;

/** Decides which requests get a login. A registry's host often has other APIs that take the same token. */
export class Credentials {
  readonly #settings: InstallerSettings;
  readonly #secrets: readonly string[];
  /** The URLs that a registry's responses linked to, each with the login used for that request. */
  readonly #linked = new Map<string, Login>();

  constructor(settings: InstallerSettings) {
    this.#settings = settings;
    this.#secrets = [...settings.logins, splitLogin(settings.proxy ?? "")].flatMap(({ authorization }) =>
      authorization ? secretForms(authorization) : [],
    );
  }

  forHost(url: URL | null): Login[] {
    return this.#settings.logins.filter((login) => login.url.origin === url?.origin);
  }

  /**
   * The login with the longest matching path. Other logins for the host apply only to a registry and the URLs it linked
   * to.
   */
  loginFor(url: URL): Login | undefined {
    const logins = this.forHost(url);
    const matching = logins.filter((login) => isUnder(login.url, url));
    const linked =
      this.#linked.get(normalizeUrl(url)) ?? this.#linked.get(normalizeUrl(url).replace(/\.metadata$/, ""));
    const isRegistry = this.#settings.registries.some((registry) => isUnder(registry, url));
    return (
      matching.sort((a, b) => b.url.pathname.length - a.url.pathname.length)[0] ??
      logins.find((login) => login === linked) ??
      (linked || isRegistry ? logins[0] : undefined)
    );
  }

  /** Records a URL that was linked from the response to a request made with `login`. */
  allow(url: URL, login: Login): void {
    this.#linked.set(normalizeUrl(url), login);
  }

  appearIn(content: string | Buffer): boolean {
    return this.#secrets.some((secret) => content.includes(secret));
  }
}

/** A normalized form, since installers percent-encode URLs differently. */
function normalizeUrl({ origin, pathname, search }: URL): string {
  return origin + percentDecode(pathname) + percentDecode(search);
}

function isUnder(base: URL, url: URL): boolean {
  // A server may read "..%2f" or "..;" as the parent folder, although URL does not.
  const path = url.pathname.replace(/%(25)*2e/gi, ".").replace(/%(25)*(2f|5c|3b)|;/gi, "/");
  return (
    base.origin === url.origin &&
    !path.split("/").includes("..") &&
    `${url.pathname}/`.startsWith(base.pathname.replace(/\/?$/, "/"))
  );
}

/** The forms in which a login could leak: as sent, as typed, percent-encoded and JSON-escaped. */
function secretForms(authorization: string): string[] {
  const sent = authorization.replace(/^\w+ /, "");
  const pair = authorization.startsWith("Basic ") ? Buffer.from(sent, "base64").toString() : "";
  const [, user = "", password = ""] = /^([^:]*):(.*)$/s.exec(pair) ?? [];
  // With no password, the user name is a token.
  const parts = [sent, pair, password || user].filter((part) => part.length >= minSecretLength);
  return [authorization, ...parts].flatMap((secret) => {
    const inJson = JSON.stringify(secret).slice(1, -1);
    return [...new Set([secret, encodeURIComponent(secret), inJson, inJson.replaceAll("/", "\\/")])];
  });
}
