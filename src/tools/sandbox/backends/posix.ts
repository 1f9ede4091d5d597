import { existsSync } from "node:fs";
import type { StartOptions } from "../backend.js";
import { bash } from "../interpreters.js";

/** The largest file that a program may write. */
export const maxFileBytes = 1024 ** 3;

// Node's built-in certificates do not include that of a company's proxy.
const systemCertificates = ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"];

/** The variables that let Node trust the certificates of a Linux system. */
export function certificateEnv(): NodeJS.ProcessEnv {
  return { NODE_EXTRA_CA_CERTS: systemCertificates.find(existsSync) };
}

/** Node gives a child sockets, which Linux cannot open as /dev/stdin or /dev/stdout. This puts pipes in between. */
export function withPipes(command: readonly string[]): readonly string[] {
  const script = 'exec "$@" < <(exec /bin/cat) > >(exec /bin/cat) 2> >(exec /bin/cat >&2)';
  return existsSync(bash) ? [bash, "--norc", "-c", script, "bash", ...command] : command;
}

/** Sets variables last. Set earlier, LD_PRELOAD or BASH_ENV would run code before the sandbox and its limits apply. */
export function withEnv(command: readonly string[], env: StartOptions["programEnv"]): readonly string[] {
  const assignments = Object.entries(env).map(([name, value]) => `${name}=${value}`);
  if (assignments.length === 0) return command;
  // env would read a program name that contains "=" as one more assignment.
  const program = command[0]?.includes("=") ? ["/bin/sh", "-c", 'exec "$@"', "sh", ...command] : command;
  return ["/usr/bin/env", ...assignments, ...program];
}
