import { realpath, stat } from "node:fs/promises";
import { join } from "node:path";
import type { ActionContext, Cell } from "../../src/index.js";

const maxPlots = 4;
const maxBytes = 5_000_000;

/** The newest plots of these cells, as `images` for a model that can see them. */
export async function latestPlots(ctx: ActionContext, cells: readonly Cell[]): Promise<string[]> {
  const drawn = cells.flatMap(({ images }) => images).filter((path) => /\.(png|jpe?g|gif|webp)$/i.test(path));
  if (drawn.length === 0 || !(await ctx.model())?.seesImages) return [];
  const newest = [...new Set(drawn)].slice(-maxPlots);
  const usable = await ctx.step("find plots", () => Promise.all(newest.map((path) => isUsable(ctx.workspace, path))));
  return newest.filter((_, index) => usable[index]).map((path) => join(ctx.workspace, path));
}

/** Later code may have removed a plot, or put a link in its place that leads out of the sandbox. */
async function isUsable(workspace: string, path: string): Promise<boolean> {
  try {
    const file = join(await realpath(workspace), path);
    const stats = await stat(file);
    const isInside = !path.split(/[\\/]/).includes("..") && (await realpath(file)) === file;
    return isInside && stats.isFile() && stats.size > 0 && stats.size <= maxBytes;
  } catch {
    return false;
  }
}
