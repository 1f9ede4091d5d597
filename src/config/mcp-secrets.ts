import type { Secrets } from "../util/secrets.js";
import type { McpSettings } from "./schema.js";

// Whole words, since a value that is wrongly taken for a key is blanked out of everything.
const secretName =
  /(^|[^a-z])((api|access|secret|private)?(key|token)|secret|pass(word|wd)?|pat|auth(orization)?|cookie|credentials?)([^a-z]|$)/;

function isSecretName(name: string): boolean {
  return secretName.test(name.replace(/(?<=[a-z])(?=[A-Z])/g, "_").toLowerCase());
}

/** Whether a variable holds a key. KEY_POINTS and MAX_TOKEN have the name of one, and not its form. */
export function holdsSecret(name: string, value: unknown): value is string {
  return (
    typeof value === "string" &&
    isSecretName(name) &&
    (/api_?key$/i.test(name) || /^(\w+ )?\S{12,}$/.test(value.trim()))
  );
}

/** Makes known the keys among a server's variables, headers, arguments and addresses. */
export function addSecretsOf({ env, headers, url = "", args = [] }: McpSettings, secrets: Secrets): void {
  const named = Object.entries({ ...env, ...headers });
  for (const [index, arg] of args.entries()) {
    const [, name, value] = /^([\w-]+)(?:=|: ?(?!\/\/))(.+)$/s.exec(arg) ?? [];
    if (name && value) named.push([name, value]);
    else if (args[index - 1]?.startsWith("-")) named.push([args[index - 1] as string, arg]);
  }
  for (const address of [url, ...args, ...named.map(([, value]) => value)].flatMap((text) => URL.parse(text) ?? [])) {
    secrets.add(address.password);
    named.push(...address.searchParams);
  }
  for (const [name, value] of named) {
    if (isSecretName(name)) secrets.add(value.replace(/^(Bearer|Basic|token) /i, ""));
  }
}
