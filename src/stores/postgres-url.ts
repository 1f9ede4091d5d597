import { TroupeError } from "../util/errors.js";

interface PostgresUrl {
  /** Without its login and query. */
  readonly location: string;
  readonly secrets: string[];
}

// Not parsed as a URL, since that of a Unix socket has a login and no host.
const urlPattern = /^(?<scheme>postgres(?:ql)?:\/\/)(?:(?<login>[^/?#]*)@)?(?<place>[^?#@]*)(?:\?(?<query>[^#]*))?$/is;

export function isPostgresUrl(text: string): boolean {
  return /^postgres(ql)?:\/\//i.test(text);
}

/** Its error does not show the URL, since any part of a wrong one may be the password. */
export function parsePostgresUrl(url: string): PostgresUrl {
  const { scheme, login = "", place, query = "" } = urlPattern.exec(url)?.groups ?? {};
  const params = [...new URLSearchParams(query)];
  if (scheme === undefined || params.some(([name]) => name.includes("@"))) {
    const what = "The URL of a PostgreSQL store must read postgres://USER:PASSWORD@HOST:PORT/DATABASE.";
    throw new TroupeError("INVALID_ARGUMENT", `${what} In the password, write / as %2F, ? as %3F and # as %23.`);
  }
  const password = /:(.*)/s.exec(login)?.[1] ?? "";
  const inQuery = params.flatMap(([name, value]) => (/password/i.test(name) ? [value, encodeURIComponent(value)] : []));
  const passwords = [password, decode(password), ...inQuery].filter(Boolean);
  // The whole URL too, since a run does not redact a short password by itself.
  return { location: scheme + place, secrets: passwords.length > 0 ? [url, ...new Set(passwords)] : [] };
}

function decode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
