import { argumentsOf } from "../../agent/tool-calls/call-tool.js";
import { nameOf } from "../../run/paths.js";
import type { RunEvent } from "../../run/reporting/events.js";
import { align } from "../../structured/align.js";
import type { SampleLog } from "./log.js";

/** Saves each call of a tool, so that scorers see it after a resume too. */
export function toolRecorder(log: SampleLog): (event: RunEvent) => void {
  const running = new Map<string, { order: number; json: string }>();
  let order = log.all("tool").reduce((max, record) => Math.max(max, record.order), 0);
  return (event) => {
    // `ctx.exec` has the same events, and is no tool.
    if (event.type === "toolStart" && !nameOf(event.step).startsWith("exec "))
      running.set(event.step, { order: ++order, json: event.arguments });
    if (event.type !== "toolEnd") return;
    const { step: path, tool: name, result, failed, paused, role, node } = event;
    const started = running.get(path);
    running.delete(path);
    if (!started || paused) return;
    const call = {
      name,
      arguments: align(argumentsOf(started.json) ?? {}, {}) as Record<string, unknown>,
      result,
      failed,
      role,
      node,
    };
    log.add({ type: "tool", path, order: started.order, call });
  };
}
