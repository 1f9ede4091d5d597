import { existsSync, realpathSync } from "node:fs";
import type { MacOSSandboxParams } from "@anthropic-ai/sandbox-runtime/dist/sandbox/macos-sandbox-utils.js";
import { TroupeError } from "../../../../util/errors.js";
import { library, type Policy } from "./platform.js";

type Wrap = (params: MacOSSandboxParams) => string;

/** Homebrew on Apple silicon, Homebrew on Intel, and MacPorts. */
export const packagePrefixes = ["/opt/homebrew", "/usr/local", "/opt/local"];

const inside = (folder: string, names: string): string[] => names.split(" ").map((name) => `${folder}/${name}`);

// Seatbelt matches real paths, so /etc and /var appear as /private/etc and /private/var.
const systemPaths = [
  "/bin",
  "/sbin",
  "/nix/store",
  "/Applications/Xcode.app",
  ...inside("/usr", "bin sbin lib libexec share"),
  // Not all of /System, since /System/Volumes/Data holds the user's files.
  ...inside("/System", "Library Cryptexes Volumes/Preboot/Cryptexes"),
  ...inside("/Library", "Apple Developer/CommandLineTools Fonts Frameworks Java/JavaVirtualMachines Python"),
  "/Library/Preferences/com.apple.dt.Xcode.plist",
  ...inside("/private/etc", "hosts protocols services ssl/cert.pem ssl/certs ssl/openssl.cnf apache2/mime.types"),
  ...inside("/private/var", "select db/dyld db/timezone db/xcode_select_link"),
  ...inside("/dev", "random urandom zero"),
  // Not all of etc and var, where databases and servers keep their settings and data.
  ...packagePrefixes.flatMap((prefix) => [
    ...inside(prefix, "bin sbin lib libexec include share opt Cellar Frameworks Library/Frameworks"),
    ...inside(`${prefix}/etc`, "ca-certificates fonts openssl@3/cert.pem openssl@3/certs openssl@3/openssl.cnf"),
  ]),
];
const devices = inside("/dev", "null fd stdin stdout stderr dtracehelper autofs_nowait");
const networkServices = ["com.apple.SystemConfiguration.configd", "com.apple.SystemConfiguration.DNSConfiguration"];
/** Links to the developer tools that the user has selected. */
const developerLinks = ["/private/var/db/xcode_select_link", "/private/var/select/developer_dir"];
// A rule that names create or unlink beats any rule for file-write*, and the library has such rules for all of "/".
const write = "file-write* file-write-create file-write-unlink";

/**
 * The Seatbelt profile for one program: the library's, with all files denied, and then Troupe's rules. The last rule that
 * matches applies.
 *
 * The paths are not given to the library. It would read `*`, `?` and `[` in them as patterns, and would deny writes to any
 * `.git/config`, `.idea` or `.vscode` below the working folder, which breaks `git init` and `npm install`.
 */
export function buildProfile(wrap: Wrap, policy: Policy): string {
  const [writable, readOnly] = [realPaths(policy.writable), realPaths(policy.readOnly)];
  const developerTools = realPaths(developerLinks).map((path) => path.replace(/(\.app)\/Contents\/Developer$/, "$1"));
  const readable = [...systemPaths, ...developerTools, ...realPaths(policy.readable)];
  return [
    libraryProfile(wrap, policy, writable),
    // Tools look for settings in parent folders, and many fail on a file that is there but cannot be read.
    "(deny file-read* (with errno ENOENT) (vnode-type REGULAR-FILE))",
    // /tmp, /var and /etc are links, and so are most programs of Homebrew and of a virtual environment.
    "(allow file-read-metadata (vnode-type SYMLINK))",
    ...rule("allow file-read*", "subpath", [...readable, ...devices, ...writable]),
    ...rule(`allow ${write}`, "subpath", writable),
    ...rule(`deny ${write}`, "subpath", readOnly),
    // Otherwise code could put a link in the place of its workspace, and the next program would get the link's target.
    ...rule("deny file-write-unlink", "literal", writable),
    // Python's ProcessPoolExecutor reads the limit on semaphores, and numeric libraries ask about the processor.
    '(allow sysctl-read (sysctl-name "kern.sysv.semmns") (sysctl-name-prefix "hw."))',
    // The keychain.
    '(deny mach-lookup (global-name "com.apple.SecurityServer") (global-name "com.apple.securityd.xpc"))',
    // The arguments and variables of other processes, among them Troupe's API keys.
    '(deny sysctl-read (sysctl-name-regex #"procargs"))',
    "(deny process-info-pidinfo)",
    "(allow process-info-pidinfo (target same-sandbox))",
    // lsof starts from the list of process ids.
    "(allow process-info-listpids)",
    ...(policy.allowNetwork ? ['(allow network-outbound (remote ip "*:*"))'] : []),
  ].join("\n");
}

function libraryProfile(wrap: Wrap, { allowNetwork, allowLoopback }: Policy, writable: readonly string[]): string {
  const { PATH } = process.env;
  // The library runs the `which` that it finds on PATH, where sandboxed code could have put one.
  process.env.PATH = "/usr/bin:/bin";
  try {
    const line = wrap({
      command: "true",
      binShell: "/bin/sh",
      readConfig: { denyOnly: ["/"] },
      writeConfig: { allowOnly: devices, denyWithinAllow: [] },
      // Even with the network allowed. Without it, code could reach every socket file, such as Docker's or ssh-agent's.
      needsNetworkRestriction: true,
      allowLocalBinding: allowNetwork || allowLoopback,
      allowUnixSockets: [...writable, ...(allowNetwork ? ["/private/var/run/mDNSResponder"] : [])],
      allowMachLookup: allowNetwork ? networkServices : [],
      // This allows the service that checks TLS certificates for pip and Go.
      enableWeakerNetworkIsolation: allowNetwork,
    });
    const quoted = / \/usr\/bin\/sandbox-exec -p '(.*)' \/bin\/sh -c true$/s.exec(line)?.[1];
    if (quoted === undefined) throw new TroupeError("NO_SANDBOX", `this version of ${library} is not supported`);
    return quoted.replaceAll(`'"'"'`, "'");
  } finally {
    if (PATH === undefined) delete process.env.PATH;
    else process.env.PATH = PATH;
  }
}

/** No rule for no paths, since a rule with no filter would match every path. */
function rule(action: string, filter: "subpath" | "literal", paths: readonly string[]): string[] {
  const filters = [...new Set(paths)].map((path) => `\n  (${filter} ${JSON.stringify(path)})`);
  return filters.length > 0 ? [`(${action}${filters.join("")})`] : [];
}

/** The native call also gives each name in the letter case that it has on disk. */
function realPaths(paths: readonly string[]): string[] {
  return paths.filter(existsSync).map((path) => realpathSync.native(path));
}
