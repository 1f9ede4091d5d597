import { useState } from "react";
import type { QuestionView } from "../../view.js";
import { parseJson } from "../parts/format.js";
import type { Draft } from "./shape.js";

/** What a person has entered for a question. */
export interface Entered {
  /** The form, or the one box of text. */
  readonly answer: Draft;
  /** The arguments of a tool call, while they are being edited. */
  readonly edits?: Draft;
}

function store(key: string, value: Entered): void {
  try {
    sessionStorage.setItem(key, JSON.stringify(value));
  } catch (error) {
    console.warn("The draft is too large to outlive a refresh.", error);
  }
}

/** A draft outlives a refresh, and a refused answer comes back in the question that says what was wrong with it. */
export function useDraft(run: string, { id, role, action, schema, approval, problem }: QuestionView) {
  const [own, sent] = [JSON.stringify([run, id]), JSON.stringify([run, role, action, schema, approval])];
  const [entered, setEntered] = useState(() => {
    const kept = sessionStorage.getItem(own) ?? (problem && sessionStorage.getItem(sent));
    return kept ? (parseJson(kept) as Entered) : undefined;
  });
  const change = (next: Entered): void => {
    setEntered(next);
    store(own, next);
  };
  return { entered, change, keepAsSent: (draft: Entered) => store(sent, draft) };
}
