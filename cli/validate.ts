import type { Finding } from "../src/index.js";
import { messageOf } from "../src/run/errors.js";
import { loadModule } from "./load.js";
import { printResult, reserveStandardOutput, say } from "./print.js";

interface ValidateFlags {
  readonly sendTo?: string[];
  readonly mermaid?: boolean;
  readonly json?: boolean;
}

interface Report {
  readonly file: string;
  readonly findings: (Finding | { severity: "error"; code: "LOAD_FAILED"; message: string })[];
  readonly mermaid?: string;
}

export async function validateFiles(files: string[], { sendTo, mermaid, json }: ValidateFlags): Promise<number> {
  reserveStandardOutput();
  // Importing a script must not cost money, or move a saved run aside.
  process.env.TROUPE_VALIDATING = "1";
  const reports: Report[] = [];
  for (const file of files) {
    try {
      const loaded = await loadModule(file);
      if (sendTo && "graph" in loaded) throw new Error("--send-to is for a team, and this is a graph.");
      const team = "team" in loaded ? loaded.team : loaded.graph;
      reports.push({
        file,
        findings: team.validate({ send_to: sendTo }),
        mermaid: mermaid ? team.toMermaid({ send_to: sendTo }) : undefined,
      });
    } catch (error) {
      reports.push({
        file,
        findings: [{ severity: "error", code: "LOAD_FAILED", message: messageOf(error).replace(`${file}: `, "") }],
      });
    }
  }

  const ok = reports.every(({ findings }) => findings.every(({ severity }) => severity !== "error"));
  if (json) printResult(JSON.stringify({ ok, files: reports }));
  // With a diagram on standard output, the findings step aside.
  const print = mermaid ? say : printResult;
  for (const { file, findings, mermaid: diagram } of json ? [] : reports) {
    for (const { severity, message } of findings) print(`${file}: ${severity}: ${message}`);
    if (findings.length === 0) print(`${file}: no mistakes found`);
    if (diagram) printResult(diagram);
  }
  return ok ? 0 : 2;
}
