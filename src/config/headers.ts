import { capabilitiesOf } from "./api-types.js";
import { isSecretName } from "./mcp-secrets.js";

type HeaderMap = Readonly<Record<string, string>>;

/** The headers in which services take a key. Like all names here, they are in lower case. */
const keyHeaders = ["authorization", "api-key", "x-api-key"];
/** The HTTP client sets these itself, or refuses them. */
const clientHeaders = ["connection", "content-length", "expect", "keep-alive", "transfer-encoding", "upgrade"];
/** Headers that describe the client or the request. Any other may hold a credential. */
const publicName = /^accept(-|$)|(^|-)(agent|beta|host|origin|referer|title|type|version)$/;
const scheme = /^(bearer|basic|token) +/i;

export function withoutScheme(value: string): string {
  return value.replace(scheme, "");
}

/** Why a header cannot be sent. The text never quotes the value, nor a part of the name that may be one. */
export function findHeaderProblem(name: string, value: string): string | undefined {
  const valid = /^[\w!#$%&'*+.^`|~-]*/.exec(name)?.[0];
  if (valid !== name || name === "")
    return `"${valid}…" is not the name of a header. Write "NAME: value", with a space after the colon.`;
  if (clientHeaders.includes(name)) return `${name} is set by the HTTP client. Take it out.`;
  if (/^[\t\x20-\x7e]*$/.test(value)) return undefined;
  return `${name} holds a line break or a character that is not ASCII, such as a curly quote. Write it again without.`;
}

/** Whether a header takes the place of an `api_key`. */
export function isKeyHeader(name: string): boolean {
  return keyHeaders.includes(name);
}

/** The header in which a type of provider sends its `api_key`. */
export function keyHeaderOf(type: string): string {
  return capabilitiesOf(type).keyHeader ?? (type === "anthropic" ? "x-api-key" : "authorization");
}

export function mayBeCredential(name: string): boolean {
  return isSecretName(name) || !publicName.test(name);
}

/** The parts of the headers that must not be shown or saved. */
export function headerSecrets(headers: HeaderMap = {}): string[] {
  return Object.entries(headers).flatMap(([name, whole]) => {
    const value = withoutScheme(whole);
    if (!isSecretName(name)) return mayBeCredential(name) && !/^[a-z]+( [a-z]+)+$/i.test(value) ? [value] : [];
    // A server may quote one cookie, or the token after a scheme of its own.
    const parts = name === "cookie" ? value.split(/; */).map((pair) => pair.replace(/^[^=]*=/, "")) : value.split(" ");
    return [value, ...parts];
  });
}
