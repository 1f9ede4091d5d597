import type { Edits } from "./edits.js";

// Changes to Python's manifests. They are made in the text, so that comments and layout stay.

const pyproject = "pyproject.toml";

function escaped(text: string): string {
  return text.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
}

/** Normalizes a name as pip does. */
export function canonical(name: string): string {
  return name.toLowerCase().replace(/[-_.]+/g, "-");
}

/** Where a table's entries start and end. */
function tableIn(text: string, name: string): [start: number, end: number] | undefined {
  const header = new RegExp(`^\\[${escaped(name)}\\].*\\n`, "m").exec(text);
  if (!header) return undefined;
  const start = header.index + header[0].length;
  return [start, start + (/^\[/m.exec(text.slice(start))?.index ?? text.length)];
}

function inList(text: string, table: string, keys: string, requirement: string): string | undefined {
  const [start, end] = tableIn(text, table) ?? [0, 0];
  const list = new RegExp(`^(?:${keys}) *= *\\[(?:( *(?:#.*)?\\n)([ \\t]*))?`, "m").exec(text.slice(start, end));
  if (!list) return undefined;
  const at = start + list.index + list[0].length;
  const [isMultiline, indent = "", isEmpty] = [list[1] !== undefined, list[2], /^\s*\]/.test(text.slice(at))];
  const entry = isMultiline
    ? `${isEmpty ? "    " : ""}"${requirement}",\n${indent}`
    : `"${requirement}"${isEmpty ? "" : ", "}`;
  return text.slice(0, at) + entry + text.slice(at);
}

function inTable(text: string, table: string, line: string): string | undefined {
  const [start, end] = tableIn(text, table) ?? [];
  if (start === undefined) return undefined;
  const at = start + text.slice(start, end).trimEnd().length;
  return at === start
    ? `${text.slice(0, at)}${line}\n${text.slice(at)}`
    : `${text.slice(0, at)}\n${line}${text.slice(at)}`;
}

function poetryEntry(requirement: string): string {
  const [, name = "", extras, version] = /^([\w.-]+)(?:\[(.*)\])?(.*)/.exec(requirement) ?? [];
  const [key, range] = [name.includes(".") ? `"${name}"` : name, `"${version?.replace(/^==/, "") || "*"}"`];
  return `${key} = ${extras ? `{ version = ${range}, extras = ${JSON.stringify(extras.split(","))} }` : range}`;
}

function inPyproject(text: string, requirement: string, dev: boolean): string | undefined {
  const poetry = (table: string) => inTable(text, `tool.poetry.${table}`, poetryEntry(requirement));
  if (dev)
    return (
      ["tests?|testing", "dev"]
        .flatMap((keys) =>
          ["project.optional-dependencies", "dependency-groups"].map((table) => inList(text, table, keys, requirement)),
        )
        .find(Boolean) ??
      ["group.test.dependencies", "group.dev.dependencies", "dev-dependencies"].map(poetry).find(Boolean)
    );
  const isDynamic = /^dynamic *= *\[[^\]]*["']dependencies["']/m.test(text);
  return (
    inList(text, "project", "dependencies", requirement) ??
    poetry("dependencies") ??
    (isDynamic ? undefined : inTable(text, "project", `dependencies = ["${requirement}"]`))
  );
}

/** Adds a requirement where the project keeps its others. */
export async function addRequirement(edits: Edits, requirement: string, dev: boolean): Promise<void> {
  const files = dev ? ["requirements-dev.txt", "requirements-test.txt", "requirements_dev.txt"] : ["requirements.txt"];
  for (const file of files) {
    const text = await edits.read(file);
    if (text !== undefined) return edits.write(file, `${text.replace(/(?<=[^\n])$/, "\n")}${requirement}\n`);
  }
  const changed = inPyproject((await edits.read(pyproject)) ?? "", requirement, dev);
  await (changed ? edits.write(pyproject, changed) : edits.write(files[0] as string, `${requirement}\n`));
}

/** An entry as its file has it. `text` is absent for one of Poetry's. */
interface Entry {
  readonly file: string;
  readonly name: string;
  readonly text?: string;
}

/** Sets the versions of an entry, such as "==2.1". It keeps its marker, and its extras unless `version` has some. */
export async function setVersion(edits: Edits, { file, name, text }: Entry, version: string): Promise<void> {
  const before = (await edits.read(file)) ?? "";
  if (!text) {
    const entry = new RegExp(`^("?${escaped(name)}"? *= *(?:\\{.*?version *= *)?)"[^"]*"`, "m");
    const range = version.replace(/^\[.*\]/, "").replace(/^==/, "");
    return edits.write(file, range ? before.replace(entry, (_, start) => `${start}"${range}"`) : before);
  }
  const changed = text.replace(/^([\w.-]+) *(\[.*?\])?([^;]*?)(?= *(;|$))/, (_, own, extras = "", old) =>
    version.startsWith("[") ? own + version + (version.endsWith("]") ? old : "") : own + extras + version,
  );
  // In pyproject.toml, a bare name may be one of the keywords too.
  const start = file === pyproject ? `(?<!keywords *= *\\[[^\\]]*)(?<=[[,\\n]\\s*["'])` : "(?<=^[ \\t]*)";
  const entry = new RegExp(`${start}${escaped(text)}(?=["']|[ \\t]*(#|$))`, "m");
  await edits.write(
    file,
    before.replace(entry, () => changed),
  );
}
