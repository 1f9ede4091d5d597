// The search hit that was opened. The text that has it shows it, marked and in view.
import { createContext, type ReactNode, use, useEffect } from "react";
import type { SearchHit } from "../../view.js";

/** Provided around the message or the step that the hit is in. */
export const Found = createContext<SearchHit | undefined>(undefined);

interface Match {
  readonly from: number;
  readonly to: number;
  /** Whether the text around it is the hit's too. */
  readonly isExact: boolean;
}

/** Where a text has the hit, if it does. */
export function locate(text: string, hit: SearchHit | undefined): Match | undefined {
  if (!hit) return undefined;
  const [before, match] = hit.excerpt;
  const exact = text.indexOf(hit.excerpt.join(""));
  const from = exact < 0 ? text.indexOf(match) : exact + before.length;
  return from < 0 ? undefined : { from, to: from + match.length, isExact: exact >= 0 };
}

/** Scrolls to the best of the marks. */
export function revealFound(): void {
  const mark = document.querySelector("mark.found.exact") ?? document.querySelector("mark.found");
  mark?.scrollIntoView({ block: "center" });
}

/** A text with the hit marked, if it has it. */
export function Marked({ text }: { text: string }): ReactNode {
  const hit = use(Found);
  const match = locate(text, hit);
  const isMarked = match !== undefined;
  useEffect(() => {
    // The conversation scrolls for itself, since its rows mount again whenever the reader scrolls back to them.
    if (isMarked && hit?.where !== "message") revealFound();
  }, [isMarked, hit]);
  if (!match) return text;
  return (
    <>
      {text.slice(0, match.from)}
      <mark className={match.isExact ? "found exact" : "found"}>{text.slice(match.from, match.to)}</mark>
      {text.slice(match.to)}
    </>
  );
}
