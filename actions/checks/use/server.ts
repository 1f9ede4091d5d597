import type { ProjectFolder } from "../../project/folder.js";
import { bullets, cut, sections } from "../../text.js";
import { summarizeOutput } from "../evidence.js";
import { inSandbox } from "./command-line.js";
import { findCrash, findMissingResource } from "./crash-cause.js";
import { pluralize, type TrialOutcome, withoutPositions } from "./outcome.js";
import { visitOutcome } from "./page.js";
import { probe, type Served } from "./probe.js";
import type { ServerTrial } from "./trial.js";

/** Starts a server, sends it requests, and opens the pages that it serves. */
export async function tryServer(copy: ProjectFolder, trial: ServerTrial, isNew: boolean): Promise<TrialOutcome[]> {
  const { start, requests, keys, clicks } = trial;
  const job = { start: inSandbox(start), requests, keys, clicks };
  // PORT is not set at first, as a user would not set it: that would hide two listeners on one port.
  let report = await probe(copy, { ...job, setsPort: false });
  if (typeof report !== "string" && report.served && isPortTaken(report.served))
    report = await probe(copy, { ...job, setsPort: true });
  if (typeof report === "string" || !report.served)
    return [
      { check: "server", status: "unverified", summary: `The server could not be tried. ${report}`, command: start },
    ];
  const server = await serverOutcome(copy, trial, report.served);
  if (report.visit) return [server, await visitOutcome(copy, trial, report.visit, isNew)];
  if (!trial.hasPage || server.status !== "passed") return [server];
  const summary = "The page could not be tried: the server answered none of the requests with one.";
  return [server, { check: "page", status: "unverified", summary, command: start }];
}

/** Whether another program on this machine has its port. That can happen if the network is allowed. */
function isPortTaken({ taken, stdout, stderr }: Served): boolean {
  const [line] = /.*(EADDRINUSE|address already in use).*/i.exec(stdout + stderr) ?? [];
  const port = /:(\d{2,5})\b/.exec(line ?? "")?.[1];
  return line !== undefined && (port ? taken.includes(Number(port)) : taken.length > 0);
}

async function serverOutcome(copy: ProjectFolder, { start, gap }: ServerTrial, served: Served): Promise<TrialOutcome> {
  const { port, exitCode, answers, stdout, stderr } = served;
  const run = { stdout, stderr, exitCode: exitCode ?? 1 };
  const lines = answers.map(({ request, status, text }) =>
    `${request} -> ${status ?? "no answer:"} ${text.replace(/\s+/g, " ")}`.trim(),
  );
  const shared = { check: "server", command: start, output: sections(bullets(lines), summarizeOutput(run)) } as const;
  const unverified = (why: string): TrialOutcome => ({
    ...shared,
    status: "unverified",
    summary: `The server could not be tried: ${why}.`,
  });
  if (isPortTaken(served)) return unverified("another program on this machine has its port. Stop that one");

  const crash = findCrash(run);
  const cause = crash ? `: ${cut(crash, 0, 200)}` : ".";
  // 501 is how Python's own server refuses a method that it does not have.
  const bad = answers.filter(({ status }) => status === undefined || (status >= 500 && status !== 501));
  const problems = bad.map(
    ({ request, status }) =>
      `The server ${status ? `answered ${status}` : "gave no answer"} to ${cut(request, 0, 100)}.`,
  );
  if (exitCode !== undefined) {
    const last = answers.at(-1)?.request;
    problems.unshift(
      `The server ended with ${exitCode} ${last ? `after ${cut(last, 0, 100)}` : "as it started"}${cause}`,
    );
  } else if (port === undefined) problems.push(`The server did not listen on any port${cause}`);

  if (problems[0] !== undefined) {
    const lack = await findMissingResource(copy, run);
    if (lack) return unverified(lack);
    if (port === undefined && !crash && /^\W*usage\b/im.test(`${stdout}\n${stderr}`))
      return unverified("it needs other arguments to start");
    if (exitCode === undefined && !crash && /^Parse Error/.test(answers[0]?.text ?? ""))
      return unverified("it listens, but does not speak HTTP");
    return { ...shared, status: "failed", summary: problems[0], problems: problems.map(withoutPositions) };
  }
  const accepted = answers.filter(({ status = 0 }) => status < 400).length;
  if (gap || accepted === 0)
    return unverified(`it started, but ${gap ?? "it refused every request that the model chose"}`);
  const statuses = answers.map(({ status }) => status).join(", ");
  return {
    check: "server",
    status: "passed",
    command: start,
    summary: `The server started, answered ${pluralize(answers.length, "request")} (${statuses}) and stayed up.`,
  };
}
