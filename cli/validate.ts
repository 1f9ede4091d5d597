import type { Finding } from "../src/index.js";
import { causeChain, messageOf, TroupeError } from "../src/util/errors.js";
import { type LoadFlags, loadFile } from "./load.js";
import { printResult, reserveStandardOutput, say } from "./print.js";

interface ValidateFlags extends LoadFlags {
  readonly sendTo?: string[];
  readonly mermaid?: boolean;
  readonly json?: boolean;
}

interface Report {
  readonly file: string;
  readonly findings: readonly (Omit<Finding, "code"> & { code: Finding["code"] | "LOAD_FAILED" })[];
  readonly mermaid?: string;
}

export async function validateFiles(files: string[], flags: ValidateFlags): Promise<number> {
  const { sendTo, mermaid, json } = flags;
  reserveStandardOutput();
  // Importing a script must not cost money, or move a saved run aside.
  process.env.TROUPE_VALIDATING = "1";
  const reports: Report[] = [];
  for (const file of files) {
    try {
      const loaded = await loadFile(file, flags);
      if (sendTo && !("team" in loaded)) throw new Error("--send-to is for a team, and this is a graph.");
      const runnable = "team" in loaded ? loaded.team : "graph" in loaded ? loaded.graph : loaded.workflow;
      reports.push({
        file,
        findings: runnable.validate({ send_to: sendTo }),
        mermaid: mermaid ? runnable.toMermaid({ send_to: sendTo }) : undefined,
      });
    } catch (error) {
      const found = causeChain(error).find((cause) => cause instanceof TroupeError && cause.findings) as
        | TroupeError
        | undefined;
      const message = messageOf(error).replace(`${file}: `, "");
      reports.push({ file, findings: found?.findings ?? [{ severity: "error", code: "LOAD_FAILED", message }] });
    }
  }

  const ok = reports.every(({ findings }) => findings.every(({ severity }) => severity !== "error"));
  if (json) printResult(JSON.stringify({ ok, files: reports }));
  // With a diagram on standard output, the findings go to standard error.
  const print = mermaid ? say : printResult;
  for (const { file, findings, mermaid: diagram } of json ? [] : reports) {
    for (const { severity, message, file: own = file, line } of findings)
      print(`${own}${line ? `:${line}` : ""}: ${severity}: ${message}`);
    if (findings.length === 0) print(`${file}: no mistakes found`);
    if (diagram) printResult(diagram);
  }
  return ok ? 0 : 2;
}
