import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Workspace } from "../../workspace.js";
import type { Execution } from "../program.js";
import { changeAddresses, direct } from "./addresses.js";
import { Relay } from "./relay.js";
import { checkedProxy, type InstallerSettings } from "./settings.js";

/** The extra variables and readable paths that an installer gets. They contain no credentials. */
export interface Grant {
  readonly env: Readonly<Record<string, string>>;
  readonly readable: readonly string[];
}

/** Runs npm or pip with the user's settings. `files` are those of the folder that it runs in. */
export async function runInstaller(
  given: InstallerSettings,
  files: Workspace,
  command: readonly string[],
  run: (command: readonly string[], grant: Grant) => Promise<Execution>,
): Promise<Execution> {
  const settings = { ...given, proxy: given.proxy && checkedProxy(given.proxy) };
  const folder = mkdtempSync(join(tmpdir(), "troupe-installer-"));
  const relay = await Relay.start(settings);
  try {
    const { proxy } = relay;
    const no_proxy = [settings.noProxy, "127.0.0.1"].filter(Boolean).join(",");
    const env = {
      ...settings.envFor(relay.through, folder),
      ...(proxy && { https_proxy: proxy, http_proxy: proxy, no_proxy }),
    };
    changeAddresses(files, relay.through);
    const result = await run(command.map(relay.through), { env, readable: [folder, ...settings.readable] });
    return { ...result, stdout: direct(result.stdout), stderr: direct(result.stderr) };
  } finally {
    await relay.close();
    rmSync(folder, { recursive: true, force: true });
    changeAddresses(files, direct);
  }
}
