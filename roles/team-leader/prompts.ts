import type { Actor } from "../../src/index.js";

export interface Assignment {
  readonly member: string;
  readonly task: string;
}

export interface Report extends Assignment {
  readonly result: string;
}

export function describeReport({ member, task, result }: Report): string {
  return `Task for ${member}: ${task}\nResult from ${member}:\n${result}`;
}

function describeReports(reports: readonly Report[]): string {
  return reports.length === 0 ? "" : `Finished tasks:\n\n${reports.map(describeReport).join("\n\n")}`;
}

function describeMember({ name, profile, goal, desc, actions }: Actor): string {
  const work = goal || desc || actions.map((action) => action.instruction ?? action.name).join(" ");
  return `- ${name}${profile && profile !== name ? ` (${profile})` : ""}: ${work.slice(0, 300)}`;
}

function paragraphs(...texts: (string | false)[]): string {
  return texts.filter(Boolean).join("\n\n");
}

/** What changes comes last, so that a provider's cache hits. */
export function nextTasksPrompt(
  members: readonly Actor[],
  reports: readonly Report[],
  running: readonly Assignment[],
): string {
  const inProgress = running.map(({ member, task }) => `- ${member}: ${task}`);
  return paragraphs(
    `You lead these members:\n${members.map(describeMember).join("\n")}`,
    describeReports(reports),
    running.length > 0 && `Tasks in progress, whose results will come:\n${inProgress.join("\n")}`,
    "Which new tasks should start now, to meet the request above? They run at the same time, so leave out a task that " +
      "needs a result which you do not have yet. You are asked again after each result. " +
      `Give an empty list ${running.length > 0 ? "to wait" : "if the request can be answered now"}.`,
  );
}

/** The member already remembers the request. */
export function taskPrompt(task: string, reports: readonly Report[]): string {
  return paragraphs(describeReports(reports), `Your task: ${task}`);
}

export function answerPrompt(reports: readonly Report[], isAtLimit: boolean): string {
  return paragraphs(
    describeReports(reports),
    reports.length === 0
      ? "Answer the request above."
      : "Answer the request above from these results. The user has not seen them, so give the whole answer.",
    isAtLimit && "No more tasks can be given. If a part of the request is not done, say so.",
  );
}
