import type { Run } from "../run/run.js";
import { isYes } from "./verdict.js";
import { escapeInvisible } from "./visible.js";

/**
 * Returns `configured` if it is set, and otherwise asks on the terminal. Consent is never saved, so a saved file cannot
 * grant it.
 */
export async function hasConsent(run: Run, configured: boolean | undefined, question: string): Promise<boolean> {
  if (configured !== undefined || !canAskOnTerminal(run)) return configured === true;
  return confirmOnTerminal(run, "Sandbox", question);
}

export function canAskOnTerminal(run: Run): boolean {
  return !run.isUnattended && Boolean(process.stdin.isTTY && process.stderr.isTTY);
}

/** Asks a yes-or-no question on the terminal, with `topic` as its heading. */
export async function confirmOnTerminal({ identity, signal }: Run, topic: string, question: string): Promise<boolean> {
  const { askAtConsole } = await import("./console.js");
  const prompt = `${escapeInvisible(question)} (yes or no)`;
  const messages = [{ role: "user", content: prompt }] as const;
  const answer = await askAtConsole({ id: "consent", run: identity.id, role: topic, prompt, messages, signal });
  signal.throwIfAborted();
  return isYes(String(answer));
}
