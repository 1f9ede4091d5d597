// Serves teams over HTTP to many users. Whoever has a run's id may follow and steer that run, and no other.
//   npx tsx examples/http-server.ts
//   curl 127.0.0.1:8080/runs --json '{"idea": "A slogan for a bakery"}'            # gives the ID
//   curl -N 127.0.0.1:8080/runs/ID/events                                          # ends with the result
//   curl 127.0.0.1:8080/runs/ID/answer --json '{"questionId": "...", "answer": "Shorter"}'
//   curl -X POST 127.0.0.1:8080/runs/ID/cancel
//   curl -X POST 127.0.0.1:8080/runs/ID/resume                                     # also after a restart
import { randomUUID } from "node:crypto";
import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { Action, Role, Team, TroupeError } from "troupe";
import { z } from "zod";

const { PORT, MAX_RUNS, WAIT_SECONDS } = z
  .object({
    PORT: z.coerce.number().int().min(0).max(65535).default(8080),
    MAX_RUNS: z.coerce.number().int().positive().default(20),
    WAIT_SECONDS: z.coerce.number().min(0).max(3600).default(60),
  })
  .parse(process.env);
const maxRequestBytes = 20_000;
const maxUnreadBytes = 1_000_000;
const ideaSchema = z.strictObject({ idea: z.string().trim().min(1) });
const verdictSchema = z.strictObject({ approved: z.boolean(), reason: z.string().optional() });
const answerSchema = z.strictObject({ questionId: z.string(), answer: z.union([z.string(), verdictSchema]) });

const draft = new Action({ name: "Draft", instruction: "Write a short draft of what the user asks for." });
const review = new Action({ name: "Review", instruction: "What should change?" });
const revise = new Action({ name: "Revise", instruction: "Write the draft again, with the change that is asked for." });

const runFolder = (id: string): string => `storage/runs/${id}`;
const resultFile = (id: string): string => `${runFolder(id)}/result.json`;

function teamFor(id: string): Team {
  return new Team({
    storage: runFolder(id),
    workspace: `workspace/${id}`,
    budget: { dollars: 0.5, calls: 20 },
    // If no answer comes, the run stops as "waiting" and frees its slot. A later answer resumes it.
    human: ({ signal }) => sleep(WAIT_SECONDS * 1000, undefined, { signal }),
  }).hire([
    new Role({ name: "Wren", profile: "Writer", actions: [draft] }),
    new Role({ name: "You", actions: [review], watch: [draft], is_human: true }),
    new Role({ name: "Ed", profile: "Editor", actions: [revise], watch: [review] }),
  ]);
}

/** Only the active runs. All others are on disk. */
const live = new Map<string, { team: Team; stop: AbortController; clients: Set<ServerResponse> }>();

const httpError = (status: number, message: string): Error =>
  Object.assign(new Error(message), { refusedWith: status });

function send(client: ServerResponse, event: string, data: unknown): void {
  // A run never waits for a client. A slow client misses tokens, but still gets the whole message.
  if (client.writableLength > maxUnreadBytes && (event === "token" || event === "reasoning")) return;
  client.write(`event: ${event}\ndata: ${JSON.stringify(data)}\n\n`);
}

/** Starts or resumes a team. Resolves once the run has been saved. */
function startOrResume(id: string, team: Team, idea?: string): Promise<void> {
  if (live.has(id)) throw httpError(409, "This run is under way already.");
  if (live.size >= MAX_RUNS) throw httpError(503, "Too many runs are under way. Try again later.");
  const [stop, clients] = [new AbortController(), new Set<ServerResponse>()];
  const broadcast = (event: string, data: unknown): void => {
    for (const client of clients) send(client, event, data);
  };
  rmSync(resultFile(id), { force: true });
  live.set(id, { team, stop, clients });
  team.messages$.subscribe((message) => broadcast("message", message));
  // runStart contains a path on the server.
  team.events$.subscribe((event) => event.type !== "runStart" && broadcast(event.type, event));

  async function finish(): Promise<void> {
    const ending = await team.run({ idea, signal: stop.signal }).then(
      ({ reason, output }) => ({ reason, output }),
      (error) => {
        console.error(error);
        return { reason: "failed", error: error.code };
      },
    );
    const result = { ...ending, usage: team.usage, questions: team.questions, history: team.history };
    live.delete(id);
    broadcast("result", result);
    for (const client of clients) client.end();
    writeFileSync(`${resultFile(id)}.new`, JSON.stringify(result));
    renameSync(`${resultFile(id)}.new`, resultFile(id));
  }
  return new Promise((resolve, reject) => {
    team.events$.subscribe(({ type }) => type === "turnStart" && resolve());
    finish().then(resolve, (error) => {
      console.error(error);
      reject(httpError(500, "The run could not be saved."));
    });
  });
}

function follow(id: string, client: ServerResponse): void {
  const run = live.get(id);
  if (!run && !existsSync(resultFile(id))) throw httpError(409, `This run was cut off. POST /runs/${id}/resume.`);
  const result = run ? undefined : JSON.parse(readFileSync(resultFile(id), "utf8"));
  client.writeHead(200, { "content-type": "text/event-stream", "cache-control": "no-store" }).flushHeaders();
  if (!run) {
    send(client, "result", result);
    client.end();
    return;
  }
  // Send what has happened so far, for a client that connects late.
  for (const message of run.team.history) send(client, "message", message);
  for (const { id: questionId, role, prompt } of run.team.questions)
    send(client, "question", { type: "question", questionId, role, prompt });
  run.clients.add(client);
  client.once("close", () => run.clients.delete(client));
}

async function readBody<T>(request: IncomingMessage, schema: z.ZodType<T>): Promise<T> {
  // A page from another site cannot send this content type without a CORS preflight.
  if (!request.headers["content-type"]?.startsWith("application/json")) throw httpError(415, "Send application/json.");
  if (!(Number(request.headers["content-length"]) <= maxRequestBytes))
    throw httpError(413, `Send a content-length of ${maxRequestBytes} bytes at most.`);
  try {
    return schema.parse(JSON.parse(Buffer.concat(await request.toArray()).toString()));
  } catch (error) {
    throw httpError(400, error instanceof z.ZodError ? z.prettifyError(error) : "The body is not JSON.");
  }
}

/** Returns the id of the run that it acted on, or nothing if it started a stream. */
async function route(request: IncomingMessage, response: ServerResponse): Promise<string | undefined> {
  if (!/^(127\.0\.0\.1|localhost)(:\d+)?$/.test(request.headers.host ?? "")) throw httpError(403, "Use 127.0.0.1.");
  const line = `${request.method} ${request.url}`;
  if (line === "POST /runs") {
    const [id, { idea }] = [randomUUID(), await readBody(request, ideaSchema)];
    await startOrResume(id, teamFor(id), idea);
    return id;
  }
  const [, method, id, verb] = /^(\w+) \/runs\/([0-9a-f-]{36})\/(\w+)$/.exec(line) ?? [];
  if (!id || !existsSync(runFolder(id))) throw httpError(404, "There is no such run.");
  switch (`${method} ${verb}`) {
    case "GET events":
      return void follow(id, response);
    case "POST answer": {
      const { questionId, answer } = await readBody(request, answerSchema);
      const running = live.get(id)?.team;
      if (running) running.answer(answer, questionId);
      else await startOrResume(id, (await teamFor(id).deserialize(runFolder(id))).answer(answer, questionId));
      return id;
    }
    case "POST cancel":
      if (!live.has(id)) throw httpError(409, "This run is not under way.");
      live.get(id)?.stop.abort();
      return id;
    case "POST resume":
      if (!live.has(id)) await startOrResume(id, await teamFor(id).deserialize(runFolder(id)));
      return id;
    default:
      throw httpError(404, "A run has GET events, and POST answer, cancel and resume.");
  }
}

const server = createServer(async (request, response) => {
  const reply = (status: number, body: object): unknown =>
    response.writeHead(status, { "content-type": "application/json" }).end(`${JSON.stringify(body)}\n`);
  try {
    const id = await route(request, response);
    if (id) reply(202, { id });
  } catch (error) {
    const isMistake = error instanceof TroupeError && error.code === "INVALID_ARGUMENT";
    const { refusedWith = isMistake ? 400 : undefined, message } = error as Error & { refusedWith?: number };
    if (!refusedWith) console.error(error);
    reply(refusedWith ?? 500, { error: refusedWith ? message : "Something went wrong. The server's log says what." });
  }
});
Object.assign(server, { maxConnections: 1000, requestTimeout: 60_000, timeout: 600_000 });
server.listen(PORT, "127.0.0.1", () => console.log(`http://127.0.0.1:${(server.address() as AddressInfo).port}`));
