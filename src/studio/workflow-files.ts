import { accessSync, constants, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { readTextFile } from "../config/text-file.js";
import type { FileVersion } from "../inspector/editor-view.js";
import { Confinement } from "../tools/confinement.js";
import { messageOf, TroupeError } from "../util/errors.js";
import { shortHash } from "../util/ids.js";
import { toEditorText, toFileText } from "../workflow/edit/versions.js";
import { isSubgraphFile, isWorkflowFile, isYamlName, type Project } from "./project.js";

const maxBytes = 1024 * 1024;
const refusal = (message: string): TroupeError => new TroupeError("INVALID_ARGUMENT", message);

/** Reads and saves the workflows of a project, and no other file of it. */
export class WorkflowFiles {
  readonly #project: Project;
  /** The real paths of those that were opened. They stay open to the editor, whatever is saved in them. */
  readonly #opened = new Set<string>();

  constructor(project: Project) {
    this.#project = project;
  }

  /** The file as it is now. One that does not exist has the version "". */
  read(path: string): FileVersion {
    const real = this.#resolve(path);
    const id = shortHash(real);
    if (!existsSync(real)) return { id, text: "", version: "" };
    const text = this.#readText(real);
    return { id, text: toEditorText(text), version: shortHash(text, 32) };
  }

  /** Saves a text if the file still has `version`, and otherwise gives nothing. */
  save(path: string, text: string, version: string): FileVersion | undefined {
    if (this.read(path).version !== version) return undefined;
    const real = this.#resolve(path);
    const old = version ? this.#readText(real) : undefined;
    const content = toFileText(toEditorText(text), old ?? "");
    if (Buffer.byteLength(content) > maxBytes)
      throw refusal("The workflow is over the limit of 1 MB. Move a part of it to a subgraph's file.");
    if (content.includes("\0")) throw refusal("The text holds a NUL character. Take it out.");
    try {
      if (old === undefined) {
        mkdirSync(dirname(real), { recursive: true });
        writeFileSync(real, content, { flag: "wx" });
      } else if (content !== old) {
        // A rename would replace even a file that is read-only.
        accessSync(real, constants.W_OK);
        new Confinement(this.#project.root).replace(real, content);
      }
    } catch (cause) {
      const message = `${path} could not be saved (${messageOf(cause)}). Check the disk and the file's permissions.`;
      throw new TroupeError("STORAGE_FAILED", message, { cause });
    }
    this.#opened.add(real);
    if (isWorkflowFile(real)) this.#project.add(path);
    return this.read(path);
  }

  /** With its byte-order mark. */
  #readText(real: string): string {
    // For its checks of the size and the encoding.
    readTextFile(real, "workflow", "A workflow is a YAML file, saved as UTF-8.");
    return readFileSync(real, "utf8");
  }

  #resolve(path: string): string {
    const real = this.#project.resolve(path);
    if (this.#opened.has(real)) return real;
    if (!isYamlName(real)) throw refusal(`${path} is not a workflow, whose name ends in .yaml.`);
    if (!existsSync(real)) {
      // A new file must not become the config of Troupe or of another tool.
      if (/(^|\/)(\.|config2\.ya?ml$)/i.test(this.#project.pathOf(real)))
        throw refusal(`${path} is hidden, or is the name of a config. Choose another name.`);
      return real;
    }
    if (!isWorkflowFile(real) && !isSubgraphFile(real) && !this.#project.isNamed(path))
      throw refusal(`${path} is not a workflow: it has no "graph:" line, or is not UTF-8 text of 1 MB at most.`);
    this.#opened.add(real);
    return real;
  }
}
