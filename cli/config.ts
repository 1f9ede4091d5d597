import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import type { AgentRun } from "../src/agent/services.js";
import { createRun } from "../src/agent/services.js";
import { apiOf } from "../src/config/api-types.js";
import { defaultFiles } from "../src/config/config.js";
import type { Block } from "../src/config/layer.js";
import { mergeEntry } from "../src/config/merge.js";
import { redactSetting } from "../src/config/secrets.js";
import { flatSettings } from "../src/config/setting.js";
import { defaultUrls } from "../src/llm/default-port.js";
import type { Model } from "../src/llm/models.js";
import { type Probe, probeModel } from "../src/llm/probe.js";
import type { RunEvent } from "../src/run/reporting/events.js";
import { findSettingsProblem } from "../src/tools/mcp-server.js";
import { messageOf, TroupeError } from "../src/util/errors.js";
import { privateFile, privateFolder } from "../src/util/file-modes.js";
import { publicUrl } from "../src/util/secrets.js";
import { packageFolder } from "./package-folder.js";
import { printResult, say } from "./print.js";

interface Section {
  readonly name: string;
  readonly values: Record<string, { value: unknown; from?: string }>;
  /** The model that it uses, with all layers and defaults applied. */
  uses?: string;
  error?: string;
  check?: Probe[];
}

export function initConfig(): void {
  const chosen = process.env.TROUPE_CONFIG;
  const file = chosen ? resolve(chosen) : join(homedir(), ".troupe", "config2.yaml");
  const starter = join(packageFolder, "config2.yaml");
  const existing = chosen ? undefined : defaultFiles().find((found) => dirname(found) === dirname(file));
  try {
    mkdirSync(dirname(file), { recursive: true, mode: privateFolder });
    writeFileSync(existing ?? file, readFileSync(starter), { flag: "wx", mode: privateFile });
    printResult(`Wrote ${file}. Edit it to name your model, then try it with "troupe config --check".`);
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code !== "EEXIST") {
      throw new TroupeError("INVALID_CONFIG", `Cannot write ${file} (${messageOf(cause)}).`, { cause });
    }
    printResult(`${existing ?? file} already exists, and was left as it is.`);
  }
}

export async function showConfig({ check, json }: { check?: boolean; json?: boolean }): Promise<number> {
  const run = createRun();
  const printed = new Set<string>();
  const printNotice = (event: RunEvent): void => {
    if (!("message" in event) || printed.has(event.message)) return;
    printed.add(event.message);
    say(event.type === "warning" ? `warning: ${event.message}` : event.message);
  };
  run.reporter.events$.subscribe(printNotice);
  const { precedence } = run.services.models;
  const { llm, models, roles } = precedence.global;
  const blocks: [name: string, own: Block, merged: () => Block][] = [["llm", llm, () => llm]];
  for (const [name, own] of models) blocks.push([`models.${name}`, own, () => precedence.forNamedModel(name)]);
  for (const { role, llm: own } of roles) {
    const isNamed = typeof own === "string";
    blocks.push([
      `roles.${role}`,
      isNamed ? new Map() : own,
      () => (isNamed ? precedence.forNamedModel(own) : mergeEntry(llm, own)),
    ]);
  }

  const { embedding, mcpServers, sandbox } = precedence.global;
  const files = defaultFiles();
  if (!json)
    printResult(
      files.length > 0
        ? `Files, strongest first:\n  ${files.toReversed().join("\n  ")}`
        : 'No config file was found. "troupe --init-config" writes one.',
    );
  const probed = new Map<Model, Probe[]>();
  const sections: Section[] = [];
  for (const [name, own, merged] of blocks) {
    const section: Section = { name, values: displayValues(own) };
    try {
      const model = await run.services.models.from(merged());
      section.uses = describe(model, defaultUrls(merged()));
      if (apiOf(model.llm) !== "chat") section.uses += `, through the ${apiOf(model.llm)} API`;
      if (check && !probed.has(model)) say(`Trying ${section.uses} with a few small requests...`, "dim");
      if (check) section.check = probed.get(model) ?? (await probeModel(model, printNotice));
      if (section.check) probed.set(model, section.check);
    } catch (error) {
      section.error = messageOf(error);
    }
    sections.push(section);
    if (!json) printSection(section);
  }
  // Their arguments, variables and headers may all hold keys.
  const servers = [...mcpServers].map(
    ([name, { origin, settings, error }]): Section => ({
      name: `mcp_servers.${name}`,
      values: Object.fromEntries(
        Object.entries({
          ...settings,
          url: settings.url && publicUrl(settings.url),
          args: undefined,
          env: undefined,
          headers: undefined,
        })
          .filter(([, value]) => value !== undefined)
          .map(([key, value]) => [key, { value, from: origin }]),
      ),
      error: error?.message ?? findSettingsProblem(settings)?.replace(/^/, `${origin}: the MCP server ${name} `),
    }),
  );
  const others = [...(embedding ? [embeddingSection(run, embedding)] : []), ...servers];
  if (Object.keys(sandbox).length > 0)
    others.push({
      name: "sandbox",
      values: Object.fromEntries(Object.entries(sandbox).map(([key, value]) => [key, { value }])),
    });
  for (const section of json ? [] : others) printSection(section);
  sections.push(...others);
  if (json) printResult(JSON.stringify({ files: files.toReversed(), sections, warnings: run.reporter.warnings }));
  if (sections.some(({ error }) => error)) return 2;
  return sections.some((section) => section.check?.[0]?.works === false) ? 1 : 0;
}

function describe({ llm }: Model, urls?: string[]): string {
  const address = urls?.join(" or ") ?? (llm.base_url && publicUrl(llm.base_url));
  return `${llm.model} (${llm.api_type}${address ? ` at ${address}` : ""})`;
}

function embeddingSection({ services: { models } }: AgentRun, block: Block): Section {
  const section = { name: "embedding", values: displayValues(block) };
  try {
    return { ...section, uses: describe(models.embeddingModel() as Model) };
  } catch (error) {
    return { ...section, error: messageOf(error) };
  }
}

function displayValues(block: Block): Section["values"] {
  return Object.fromEntries(
    flatSettings(block).map(({ key, part, name, setting: { value, origin, placeholder, missing } }) => {
      const unusable = placeholder ? `${placeholder} (a placeholder)` : missing && `\${${missing}} (not set)`;
      return [name, { value: unusable ?? redactSetting(key, value, part), from: origin }];
    }),
  );
}

function printSection({ name, values, uses, error, check = [] }: Section): void {
  const rows = Object.entries(values).map(([key, { value, from }]) => {
    // As JSON, so that "1" and 1 can be told apart.
    return [`  ${key}: ${key.startsWith("params.") ? JSON.stringify(value) : value}`, from] as const;
  });
  const width = Math.max(0, ...rows.map(([text]) => text.length));
  const lines = [
    `\n${name}:`,
    ...rows.map(([text, from]) => (from ? `${text.padEnd(width)}  # ${from}` : text)),
    ...(uses ? [`  uses ${uses}`] : []),
  ];
  for (const { feature, works, detail } of check)
    lines.push(`    ${feature.padEnd(12)}${(works ? "yes" : "no").padEnd(5)}${detail ?? ""}`.trimEnd());
  printResult(lines.join("\n"));
  if (error) say(`error: ${error}`, "red");
}
