import type { Run } from "../run/run.js";
import { isYes } from "./verdict.js";
import { visible } from "./visible.js";

/** `configured`, or if the config does not say, a yes on the terminal. It is never saved, so that no saved file can give it. */
export async function hasConsent(run: Run, configured: boolean | undefined, question: string): Promise<boolean> {
  if (configured !== undefined || run.isUnattended || !process.stdin.isTTY || !process.stderr.isTTY)
    return configured === true;
  const { identity, signal } = run;
  const { askAtConsole } = await import("./console.js");
  const prompt = `${visible(question)} (yes or no)`;
  const messages = [{ role: "user", content: prompt }] as const;
  const answer = await askAtConsole({ id: "consent", run: identity.id, role: "Sandbox", prompt, messages, signal });
  signal.throwIfAborted();
  return isYes(String(answer));
}
