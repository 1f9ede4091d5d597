import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type * as Library from "@anthropic-ai/sandbox-runtime/dist/sandbox/macos-sandbox-utils.js";
import { loadOptional } from "../../../../util/optional.js";
import { Child } from "../../child.js";
import { buildProfile, packagePrefixes } from "./macos-profile.js";
import { library, type Platform } from "./platform.js";

const systemBinFolders = [...packagePrefixes.map((prefix) => `${prefix}/bin`), "/usr/bin", "/bin", "/usr/sbin"];

/**
 * With no template, the mktemp of macOS ignores TMPDIR and is denied. A script would then go on with an empty path, so
 * this one comes first on PATH and adds a template.
 */
export const mktemp = `#!/bin/sh
flags= name=tmp
while getopts :dqut: flag; do
  case $flag in t) name=$OPTARG;; [dqu]) flags="$flags -$flag";; *) exec /usr/bin/mktemp "$@";; esac
done
[ $OPTIND -le $# ] && exec /usr/bin/mktemp "$@"
exec /usr/bin/mktemp $flags "$TMPDIR/$name.XXXXXXXXXX"
`;

/** Throws if the library is not installed. */
export function openMacOS(): Platform {
  const { wrapCommandWithSandboxMacOS } = loadOptional<typeof Library>(
    `${library}/dist/sandbox/macos-sandbox-utils.js`,
    "The sandbox",
  );

  return {
    sharesLoopback: true,
    start(program, policy, { cwd, scratch, binFolders, env }) {
      const ownBin = join(scratch, ".bin");
      mkdirSync(ownBin);
      writeFileSync(join(ownBin, "mktemp"), mktemp, { mode: 0o755 });
      return new Child(["/usr/bin/sandbox-exec", "-p", buildProfile(wrapCommandWithSandboxMacOS, policy), ...program], {
        cwd,
        env: {
          PATH: [ownBin, ...binFolders, ...systemBinFolders].join(":"),
          // zsh, and the stubs in /usr/bin that start git, make and cc, do not use TMPDIR either.
          TMPPREFIX: join(scratch, "zsh"),
          xcrun_db: join(scratch, "xcrun_db"),
          ...env,
          // Not every macOS has the locale C.UTF-8.
          LANG: "C",
          LC_CTYPE: "UTF-8",
        },
      });
    },
  };
}
