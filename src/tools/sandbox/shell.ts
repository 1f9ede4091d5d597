import { existsSync } from "node:fs";
import { bash } from "./interpreters.js";

/** PowerShell exits with 1 for every failure. This passes on the program's code, or 127 if there is no such program. */
const exitLikePosix = `if (-not $?) {
  if ($Error[0].Exception -is [System.Management.Automation.CommandNotFoundException]) { exit 127 }
  if ($LASTEXITCODE) { exit $LASTEXITCODE }
  exit 1
}`;

/** The program and arguments for a command. `python` is the interpreter that was found, if any. */
export function toArgv(command: string | readonly string[], python: string | undefined): readonly string[] {
  if (process.platform === "win32") return toWindowsArgv(command, python);
  if (typeof command !== "string") return command;
  return existsSync(bash) ? [bash, "--norc", "-c", command] : ["/bin/sh", "-c", command];
}

/** Most Pythons for Windows have no python3.exe, so that name is given to the one that was found. */
function toWindowsArgv(command: string | readonly string[], python: string | undefined): readonly string[] {
  if (typeof command !== "string") return command[0] === "python3" && python ? [python, ...command.slice(1)] : command;
  // PowerShell also reads typographic quotes as quotes.
  const alias = python ? `Set-Alias python3 '${python.replace(/['‘-‛]/g, "$&$&")}'; ` : "";
  return ["powershell", "-NoProfile", "-Command", `${alias}${command}\n${exitLikePosix}`];
}
