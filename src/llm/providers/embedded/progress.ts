import type { ModelCall } from "../../provider.js";

/** What slow work needs from those who wait for it. */
export type ProgressListener = Pick<ModelCall, "signal" | "notice">;

/** Announces a job. The function returned takes the share that is done, and reports it four times a second at most. */
export function startProgress(listener: ProgressListener, message: string): (share: number) => void {
  let reportedAt = performance.now();
  let finished = false;
  listener.notice(message, 0);
  return (share) => {
    if (finished || (share < 1 && performance.now() - reportedAt < 250)) return;
    reportedAt = performance.now();
    finished = share >= 1;
    listener.notice(message, Math.min(share, 1));
  };
}

export function formatSize(bytes: number): string {
  if (bytes >= 1e9) return `${(bytes / 1e9).toFixed(1)} GB`;
  return bytes >= 1e6 ? `${Math.round(bytes / 1e6)} MB` : `${Math.ceil(bytes / 1e3)} kB`;
}
