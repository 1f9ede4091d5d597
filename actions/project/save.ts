import type { z } from "zod";
import { designSchema, type Project, prdSchema, tasksSchema } from "../documents.js";
import { bullets, sections } from "../text.js";
import type { ProjectFolder } from "./folder.js";

const schemas = { prd: prdSchema, design: designSchema, tasks: tasksSchema };
type Kind = keyof typeof schemas;
type Document<K extends Kind> = z.infer<(typeof schemas)[K]>;

/** Escape with entities, so that a model's text is not read as Mermaid or HTML. */
const label = (text: string): string => text.replace(/[^\p{L}\p{N} ,.():_/-]/gu, (mark) => `#${mark.codePointAt(0)};`);
const diagram = (lines: string[]): string => `\`\`\`mermaid\n${lines.join("\n  ")}\n\`\`\``;
const inline = (code: string): string => `\`${code.replace(/[`\s]+/g, " ").trim()}\``;

/** A document for people. Without its diagram, it is also what later roles are shown. */
export const toMarkdown: { [K in Kind]: (document: Document<K>, withDiagram?: boolean) => string } = {
  prd: ({ summary, language, requirements }) => sections(summary, `Language: ${language}`, bullets(requirements)),
  design: ({ approach, files, packages }, withDiagram) =>
    sections(
      approach,
      bullets(
        files.map((file) =>
          [`${inline(file.path)}: ${file.purpose}`, ...file.interface.map((line) => `  - ${inline(line)}`)].join("\n"),
        ),
      ),
      packages.length > 0 && `Packages: ${packages.join(", ")}`,
      withDiagram &&
        diagram([
          "flowchart LR",
          ...files.flatMap((file, at) => [
            `f${at}["${label(file.path)}"]`,
            ...file.interface.map((line, n) => `f${at} --- f${at}_${n}(["${label(line) || " "}"])`),
          ]),
        ]),
    ),
  tasks: ({ tasks }, withDiagram) => {
    const idOf = (path: string): string => `t${tasks.findIndex(({ file }) => file === path)}`;
    const known = (needs: string[]): string[] => needs.filter((path) => idOf(path) !== "t-1");
    return sections(
      tasks
        .map(
          ({ file, needs }, at) =>
            `${at + 1}. ${inline(file)}${needs.length > 0 ? `, after ${needs.map(inline).join(", ")}` : ""}`,
        )
        .join("\n"),
      withDiagram &&
        diagram([
          "flowchart TD",
          ...tasks.flatMap(({ file, needs }) => [
            `${idOf(file)}["${label(file)}"]`,
            ...known(needs).map((path) => `${idOf(path)} --> ${idOf(file)}`),
          ]),
        ]),
    );
  },
};
const titles = { prd: "Requirements", design: "Design", tasks: "Tasks" };

export async function savedDocument<K extends Kind>(
  folder: ProjectFolder,
  docs: string,
  kind: K,
): Promise<Document<K> | undefined> {
  const text = await folder.read(`${docs}/${kind}.json`);
  try {
    return schemas[kind].parse(JSON.parse(text ?? "")) as Document<K>;
  } catch {
    // It is not there, or is not one of ours.
    return undefined;
  }
}

/** Saves a document as JSON and as Markdown, and gives their paths. */
export async function saveDocument<K extends Kind>(
  folder: ProjectFolder,
  { docs, name }: Project,
  kind: K,
  document: Document<K>,
): Promise<string[]> {
  return [
    await folder.files.write(`${docs}/${kind}.json`, `${JSON.stringify(schemas[kind].parse(document), null, 2)}\n`),
    await folder.files.write(
      `${docs}/${kind}.md`,
      `# ${titles[kind]} of ${name}\n\n${toMarkdown[kind](document, true)}\n`,
    ),
  ];
}
