import type { NodeHandler } from "../compiled-workflow.js";
import { asFloat } from "../file/item.js";
import type { ConfigOf } from "../file/schema.js";
import { emptyMessage, labelledText } from "../message.js";

const secondsIn = { seconds: 1, minutes: 60, hours: 3600 };
/** A timer is its author's own limit, so the usual one must not come first. This one only ends a loop that spins. */
const timerRounds = 10_000;

export function literalHandler({ content, role }: ConfigOf<"literal">): NodeHandler {
  return { begin: () => () => [{ role, text: content, pinned: true }] };
}

export function passthroughHandler({ only_last_message }: ConfigOf<"passthrough">): NodeHandler {
  return {
    begin: () => (input) => (input.length === 0 ? [emptyMessage] : only_last_message ? input.slice(-1) : input),
  };
}

export function counterHandler({ max_iterations, reset_on_emit, message }: ConfigOf<"loop_counter">): NodeHandler {
  return {
    rounds: max_iterations,
    begin() {
      let count = 0;
      return () => {
        if (++count < max_iterations) return [];
        if (reset_on_emit) count = 0;
        return [{ role: "assistant", text: message ?? `Loop limit reached (${max_iterations})` }];
      };
    },
  };
}

export function timerHandler({
  max_duration,
  duration_unit,
  reset_on_emit,
  message,
  passthrough,
}: ConfigOf<"loop_timer">): NodeHandler {
  const text = message ?? `Time limit reached (${asFloat(max_duration)} ${duration_unit})`;
  return {
    rounds: timerRounds,
    readsClock: true,
    begin() {
      let start: number | undefined;
      let hasEmitted = false;
      return (input, now) => {
        start ??= now;
        const isDue = now - start >= max_duration * secondsIn[duration_unit] * 1000;
        if (!isDue || (passthrough && hasEmitted)) return passthrough ? input : [];
        // Only the first time, as in ChatDev.
        if (reset_on_emit && !hasEmitted) start = now;
        hasEmitted = true;
        return [{ role: "assistant", text }];
      };
    },
  };
}

export function humanHandler(id: string, { description = "What is your answer?" }: ConfigOf<"human">): NodeHandler {
  return {
    identity: { name: id, is_human: true },
    // The question comes last, where a person at a terminal sees it.
    run: async (input, { ctx }) => [
      { role: "user", text: await ctx.ask(`${labelledText(input)}\n\n${description.trim() || id}`.trim()) },
    ],
  };
}
