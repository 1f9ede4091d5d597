import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { z } from "zod";

const figuresSchema = z
  .object({
    cpu: z.number(),
    cpuEach: z.number(),
    wall: z.number(),
    rss: z.number(),
    disk: z.number(),
    paths: z.number(),
    repeated: z.number(),
    price: z.number(),
    bytes: z.number(),
    growth: z.number(),
    files: z.number(),
  })
  .partial();
export type Figures = z.output<typeof figuresSchema>;

const noTelemetry = {
  MASTRA_TELEMETRY_DISABLED: "1",
  MASTRA_OFFLINE: "1",
  OPENAI_AGENTS_DISABLE_TRACING: "1",
  LANGSMITH_TRACING: "false",
  DO_NOT_TRACK: "1",
};

/** Runs a workload, such as "troupe/team-turns durable", in a fresh process that sees no key and no config file. */
export function sample(node: string, job: string, env: Record<string, string> = {}): Figures {
  const [file, ...args] = job.split(" ");
  const home = mkdtempSync(join(tmpdir(), "troupe-bench-"));
  try {
    const { status, stdout, stderr, error } = spawnSync(node, [join(import.meta.dirname, `${file}.mjs`), ...args], {
      cwd: home,
      env: { ...noTelemetry, ...env, HOME: home, USERPROFILE: home, TMPDIR: home },
      encoding: "utf8",
      timeout: 600_000,
    });
    if (status !== 0) throw new Error(`The workload ${job} failed.\n${error?.message ?? ""}${stderr ?? ""}`);
    return figuresSchema.parse(JSON.parse(stdout.trim().split("\n").at(-1) ?? ""));
  } finally {
    rmSync(home, { recursive: true, force: true });
  }
}

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] as number) + (sorted[Math.ceil(middle)] as number)) / 2;
}
