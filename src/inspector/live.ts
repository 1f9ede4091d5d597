import type { HumanAnswer, Question } from "../human/question.js";
import type { RunEvent } from "../run/reporting/events.js";

type StartEvent = Extract<RunEvent, { type: "callStart" | "toolStart" | "nodeStart" }>;

/** A step that has begun, and is not in the journal yet. */
export interface LiveStep {
  readonly start: StartEvent;
  /** A new object whenever the reply starts over. */
  reply: { text: string; reasoning: string };
}

interface LiveQuestion {
  readonly question: Question;
  answer(answer: HumanAnswer): void;
}

/** The runs whose events are available, by their ids. */
export type LiveRuns = Pick<ReadonlyMap<string, LiveRun>, "get">;

/** What a run's events say and its journal does not: the running steps, the warnings, and the questions asked in this process. */
export class LiveRun {
  /** The id of the run, once it has begun. */
  run: string | undefined;
  /** By the paths of the steps. */
  readonly steps = new Map<string, LiveStep>();
  readonly warnings = new Set<string>();
  readonly questions = new Map<string, LiveQuestion>();

  readonly onEvent = (event: RunEvent): void => {
    this.run = event.run;
    const step = this.steps.get(event.call ?? "");
    switch (event.type) {
      case "callStart":
      case "toolStart":
      case "nodeStart":
        this.steps.set(eventPath(event), { start: event, reply: { text: "", reasoning: "" } });
        break;
      case "callEnd":
      case "toolEnd":
      case "nodeEnd":
        this.steps.delete(eventPath(event));
        break;
      case "token":
      case "reasoning":
        if (step) step.reply[event.type === "token" ? "text" : "reasoning"] += event.text;
        break;
      case "reset":
        if (step) step.reply = { text: "", reasoning: "" };
        break;
      case "warning":
        this.warnings.add(event.message);
        break;
      case "runStart":
      case "runEnd":
        this.steps.clear();
    }
  };

  /** A `human` that waits for an answer from the page. */
  readonly ask = (question: Question): Promise<HumanAnswer> =>
    new Promise((resolve) => {
      const forget = (): boolean => this.questions.delete(question.id);
      this.questions.set(question.id, { question, answer: (answer) => forget() && resolve(answer) });
      question.signal.addEventListener("abort", forget);
    });
}

function eventPath(event: RunEvent): string {
  return "step" in event ? event.step : (event.call ?? "");
}
