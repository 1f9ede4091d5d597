import type { Tool } from "../../../tools/tool.js";
import { folderTools } from "./folders.js";
import { installTool } from "./packages.js";
import { readingTools } from "./read-files.js";
import { reportTools } from "./report.js";
import { exportTool } from "./report-export.js";
import { noteTools } from "./research-notes.js";
import { executeTool, runningTools } from "./run-code.js";
import { searchTool } from "./search-files.js";
import { timeTools, userTool } from "./user-and-time.js";
import { webTools } from "./web.js";
import { writingTools } from "./write-files.js";

let created: ReadonlyMap<string, readonly Tool[]> | undefined;

/** The tools that workflows bind, by group and in alphabetical order. Made on first use, to keep importing cheap. */
export function builtInGroups(): ReadonlyMap<string, readonly Tool[]> {
  created ??= new Map([
    group("file", [...folderTools(), ...readingTools(), ...writingTools(), searchTool()]),
    group("uv_related", [installTool(), ...runningTools()]),
    group("code_executor", [executeTool()]),
    group("web", webTools()),
    group("user", [userTool()]),
    group("utils", timeTools()),
    group("deep_research", [...noteTools(), ...reportTools(), exportTool()]),
  ]);
  return created;
}

function group(name: string, tools: Tool[]): [string, Tool[]] {
  const tagged = tools.map((each) => Object.freeze({ ...each, tags: [name] }));
  return [name, tagged.sort((a, b) => (a.name < b.name ? -1 : 1))];
}
