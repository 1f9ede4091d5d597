import { TroupeError } from "../../../util/errors.js";
import type { Guarantees, Launcher, SandboxBackend } from "../backend.js";
import { bubblewrapBackend } from "./bubblewrap.js";
import { hostBackend } from "./host.js";
import { runtimeBackend } from "./runtime/index.js";

/** In order of preference. */
export const backends: readonly SandboxBackend[] = [bubblewrapBackend, runtimeBackend, hostBackend];

/** Opens the first backend that works. `whySkipped` says why those before it did not. */
export async function openBackend(
  workspace: string,
  allowUnsandboxed: boolean,
): Promise<{ launcher: Launcher; guarantees: Guarantees; whySkipped: string }> {
  // Some programs cannot work in the sandbox of macOS, such as Chrome, so a user must be able to go without it.
  const candidates = allowUnsandboxed && process.platform === "darwin" ? [hostBackend] : backends;
  const reasons = new Set(candidates === backends ? [] : ["on macOS, allow_unsandboxed turns it off"]);
  const listReasons = (): string => [...reasons].join("; ");
  for (const backend of candidates) {
    const result = await backend.open(workspace);
    if ("unavailable" in result) reasons.add(result.unavailable);
    else return { launcher: result, guarantees: backend.guarantees, whySkipped: listReasons() };
  }
  throw new TroupeError("NO_SANDBOX", `No code was run, because there is no sandbox (${listReasons()}).`);
}
