import type { Secrets } from "../util/secrets.js";
import type { McpSettings } from "./schema.js";

// Matches whole words only, since a value that is mistaken for a secret is redacted everywhere.
const secretName =
  /(^|[^a-z])((api|access|secret|private)?(key|token)|secret|pass(word|wd)?|pat|auth(orization)?|cookie|credentials?)([^a-z]|$)/;

export function isSecretName(name: string): boolean {
  return secretName.test(name.replace(/(?<=[a-z])(?=[A-Z])/g, "_").toLowerCase());
}

/** Whether a variable holds a secret. The value is checked too, since KEY_POINTS and MAX_TOKEN match by name. */
export function holdsSecret(name: string, value: unknown): value is string {
  return (
    typeof value === "string" &&
    isSecretName(name) &&
    (/api_?key$/i.test(name) || /^(\w+ )?\S{12,}$/.test(value.trim()))
  );
}

/** Registers the secrets in a server's variables, headers, arguments and URLs. */
export function addMcpSecrets({ env, headers, url = "", args = [] }: McpSettings, secrets: Secrets): void {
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
