import { exportRun } from "../src/history/export.js";
import type { ClusterFlags } from "./cluster.js";
import { chooseStore } from "./inspect.js";
import { printResult, shortPath, usageError } from "./print.js";
import type { StoreFlags } from "./store.js";

/** `troupe export`. */
export async function exportToFolder(
  name: string,
  given: string | undefined,
  flags: StoreFlags & ClusterFlags & { readonly json?: boolean },
): Promise<void> {
  if (!flags.store && !flags.redis) throw usageError("Say where the run is, with --store URL or --redis URL.");
  const store = await chooseStore(flags);
  // A name in a database may be any text, and must not choose the parent folder.
  const folder = given ?? `storage/${name.replace(/[^\p{L}\p{N}_.-]|^\./gu, "-")}`;
  if (!store) return (await import("./cluster.js")).exportTo(name, folder, flags);
  const storage = await exportRun(await store.run(name).peek(), new Map(), folder);
  printResult(flags.json ? JSON.stringify({ storage }) : shortPath(storage));
}
