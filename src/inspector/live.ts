import type { HumanAnswer, Question } from "../human/question.js";
import type { RunEvent } from "../run/reporting/events.js";

type Start = Extract<RunEvent, { type: "callStart" | "toolStart" | "nodeStart" }>;

/** A step that has begun, of which the journal knows nothing yet. */
export interface UnderWay {
  readonly start: Start;
  /** A new object whenever the reply so far is void. */
  reply: { text: string; reasoning: string };
}

interface Asked {
  readonly question: Question;
  answer(answer: HumanAnswer): void;
}

/** What only the process that runs a run knows of it: the work under way, and the way to those who wait for a person. */
export class Live {
  /** The id of the run, once it has begun. */
  run: string | undefined;
  /** By the paths of the steps. */
  readonly underWay = new Map<string, UnderWay>();
  readonly warnings = new Set<string>();
  readonly asked = new Map<string, Asked>();

  readonly onEvent = (event: RunEvent): void => {
    this.run = event.run;
    const reply = this.underWay.get(event.call ?? "")?.reply;
    switch (event.type) {
      case "callStart":
      case "toolStart":
      case "nodeStart":
        this.underWay.set(pathOf(event), { start: event, reply: { text: "", reasoning: "" } });
        break;
      case "callEnd":
      case "toolEnd":
      case "nodeEnd":
        this.underWay.delete(pathOf(event));
        break;
      case "token":
      case "reasoning":
        if (reply) reply[event.type === "token" ? "text" : "reasoning"] += event.text;
        break;
      case "reset":
        Object.assign(this.underWay.get(pathOf(event)) ?? {}, { reply: { text: "", reasoning: "" } });
        break;
      case "warning":
        this.warnings.add(event.message);
        break;
      case "runStart":
      case "runEnd":
        this.underWay.clear();
    }
  };

  /** A `human` that waits for an answer from the page. */
  readonly ask = (question: Question): Promise<HumanAnswer> =>
    new Promise((resolve) => {
      const forget = (): boolean => this.asked.delete(question.id);
      this.asked.set(question.id, { question, answer: (answer) => forget() && resolve(answer) });
      question.signal.addEventListener("abort", forget);
    });
}

function pathOf(event: RunEvent): string {
  return "step" in event ? event.step : (event.call ?? "");
}
