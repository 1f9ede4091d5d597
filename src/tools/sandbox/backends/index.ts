import { TroupeError } from "../../../util/errors.js";
import type { Guarantees, Launcher, SandboxBackend } from "../backend.js";
import { bubblewrapBackend } from "./bubblewrap.js";
import { hostBackend } from "./host.js";

/** In order of preference. */
export const backends: readonly SandboxBackend[] = [bubblewrapBackend, hostBackend];

/** Opens the first backend that works. `whySkipped` says why those before it did not. */
export async function openBackend(
  workspace: string,
): Promise<{ launcher: Launcher; guarantees: Guarantees; whySkipped: string }> {
  const reasons: string[] = [];
  for (const backend of backends) {
    const result = await backend.open(workspace);
    if ("unavailable" in result) reasons.push(result.unavailable);
    else return { launcher: result, guarantees: backend.guarantees, whySkipped: reasons.join("; ") };
  }
  throw new TroupeError("NO_SANDBOX", `No code was run, because there is no sandbox (${reasons.join("; ")}).`);
}
