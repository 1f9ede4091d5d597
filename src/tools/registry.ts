import { z } from "zod";
import { TroupeError } from "../util/errors.js";
import { check } from "../util/validate.js";
import { type Tool, toolSchema } from "./tool.js";

const brand = Symbol.for("troupe.toolRegistry");

/** Tools that can be chosen by name or tag. */
export class ToolRegistry {
  readonly #tools = new Map<string, Tool>();

  constructor(tools: readonly Tool[] = []) {
    Object.defineProperty(this, brand, { value: true });
    for (const tool of check(z.array(toolSchema), tools, "new ToolRegistry()")) this.register(tool);
  }

  /** In order of registration. */
  get tools(): Tool[] {
    return [...this.#tools.values()];
  }

  /** Adds a tool, so that it can be chosen by its name or its tags. */
  register(tool: Tool): this {
    const { name } = check(toolSchema, tool, "The tool to register");
    if ((this.#tools.get(name) ?? tool) !== tool)
      throw new TroupeError("INVALID_ARGUMENT", `Another tool is already registered as "${name}". Rename one.`);
    this.#tools.set(name, tool);
    return this;
  }
}

export const registrySchema = z.custom<ToolRegistry>((given) => brand in Object(given), "expected a ToolRegistry");

export const defaultRegistry = new ToolRegistry();

/** Adds a tool to the default registry, which every run without its own uses. Returns the tool. */
export function registerTool<T extends Tool>(tool: T): T {
  defaultRegistry.register(tool);
  return tool;
}
