import { z } from "zod";
import { TroupeError } from "../util/errors.js";
import { check } from "../util/validate.js";
import { type Tool, toolSchema } from "./tool.js";

/** Tools that their names and tags can stand for. */
export class ToolRegistry {
  readonly #tools = new Map<string, Tool>();

  constructor(tools: readonly Tool[] = []) {
    for (const tool of check(z.array(toolSchema), tools, "new ToolRegistry()")) this.register(tool);
  }

  /** In the order of registering. */
  get tools(): Tool[] {
    return [...this.#tools.values()];
  }

  register(tool: Tool): this {
    const { name } = check(toolSchema, tool, "The tool to register");
    if ((this.#tools.get(name) ?? tool) !== tool)
      throw new TroupeError("INVALID_ARGUMENT", `Another tool is already registered as "${name}". Rename one.`);
    this.#tools.set(name, tool);
    return this;
  }
}

export const defaultRegistry = new ToolRegistry();

/** Puts a tool into the registry of every run that brings none of its own, and returns it. */
export function registerTool<T extends Tool>(tool: T): T {
  defaultRegistry.register(tool);
  return tool;
}
