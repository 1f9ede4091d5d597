import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Workspace } from "../../workspace.js";
import type { Execution } from "../program.js";
import { rewriteProjectUrls, toDirectUrls } from "./addresses.js";
import { Relay } from "./relay.js";
import { checkProxy, type InstallerSettings } from "./settings.js";

/** The extra variables and readable paths that an installer gets. They contain no credentials. */
export interface InstallerAccess {
  readonly env: Readonly<Record<string, string>>;
  readonly readable: readonly string[];
}

/** Runs npm or pip with the user's settings. `files` are those of the folder that it runs in. */
export async function runInstaller(
  given: InstallerSettings,
  files: Workspace,
  command: readonly string[],
  run: (command: readonly string[], access: InstallerAccess) => Promise<Execution>,
): Promise<Execution> {
  const settings = { ...given, proxy: given.proxy && checkProxy(given.proxy) };
  const folder = mkdtempSync(join(tmpdir(), "troupe-installer-"));
  const relay = await Relay.start(settings);
  try {
    const { proxy } = relay;
    const no_proxy = [settings.noProxy, "127.0.0.1"].filter(Boolean).join(",");
    const env = {
      ...settings.envFor(relay.toRelayUrls, folder),
      ...(proxy && { https_proxy: proxy, http_proxy: proxy, no_proxy }),
    };
    rewriteProjectUrls(files, relay.toRelayUrls);
    const result = await run(command.map(relay.toRelayUrls), { env, readable: [folder, ...settings.readable] });
    return { ...result, stdout: toDirectUrls(result.stdout), stderr: toDirectUrls(result.stderr) };
  } finally {
    await relay.close();
    rmSync(folder, { recursive: true, force: true });
    rewriteProjectUrls(files, toDirectUrls);
  }
}
