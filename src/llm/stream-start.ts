import type { EventBody } from "../run/reporting/events.js";

type Emit = (event: EventBody) => void;

/** From the text so far: what to show of it, `undefined` to wait for more, or `false` to show nothing of the reply. */
export type ReadStart = (start: string) => string | undefined | false;

/** Holds back the first tokens of a reply until `read` has decided. Call `flush` if the reply ends before that. */
export function filterStart(emit: Emit, read: ReadStart): { emit: Emit; flush(text: string): void } {
  let start = "";
  let shown: ReturnType<ReadStart>;
  return {
    emit(event) {
      if (event.type === "reset") [start, shown] = ["", undefined];
      if (event.type !== "token" || typeof shown === "string") return emit(event);
      if (shown === false) return;
      start += event.text;
      shown = read(start);
      if (shown) emit({ type: "token", text: shown });
    },
    flush(text) {
      if (typeof shown !== "string" && text !== "") emit({ type: "token", text });
    },
  };
}
