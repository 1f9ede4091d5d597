import { setImmediate as nextTick } from "node:timers/promises";
import { protocol } from "../../agent/runnable.js";
import type { Caps } from "../../run/budget/ledger.js";
import type { RunEvent, WarningCode } from "../../run/reporting/events.js";
import { settingsKey, type Threads } from "../../threads/threads.js";
import { messageOf } from "../../util/errors.js";
import type { Settings } from "../options.js";
import { ClientError, disguise, findClientError, shuttingDown } from "./errors.js";
import { Reply } from "./reply.js";
import { addressOf, storedIdOf, type ThreadAddress } from "./thread-ids.js";
import { Visibility } from "./visibility.js";

const defaultBudget = { dollars: 2, calls: 100 };
const hour = 3_600_000;
/** How long a temporary thread may wait for an answer. */
const temporaryLifetime = 24 * hour;
/** These are about the setup, so every exchange would repeat them. */
const setupWarnings: readonly WarningCode[] = ["CONFIG", "GRAPH", "UNKNOWN_PRICE", "UNSANDBOXED"];

/** What is learnt from one instance of the team. */
export interface ServedTeam {
  readonly visibility: Visibility;
  /** For each exchange. Undefined if that of the threads or the team applies as it is. */
  readonly budget: Caps | undefined;
}

interface OpenReply {
  /** The same for a request that is sent twice. */
  readonly key: string | undefined;
  readonly reply: Reply;
  readonly ended: Promise<void>;
}

/** What all requests of one handler share: the threads, the replies that are being written, and the log. */
export class Service {
  readonly threads: Threads;
  readonly settings: Settings;
  isClosing = false;
  /** By the stored id of the thread, oldest first. */
  readonly #open = new Map<string, Set<OpenReply>>();
  readonly #countByUser = new Map<string, number>();
  readonly #loggedOnce = new Set<string>();
  readonly #caps: Caps | undefined;
  #team: Promise<ServedTeam> | undefined;
  #lastSweep = -Infinity;

  /** `caps` replace single caps of the budget, as the command's flags do. */
  constructor(threads: Threads, settings: Settings, caps?: Caps) {
    this.#caps = caps;
    this.threads = threads;
    this.settings = settings;
  }

  /** It rejects if the team cannot be made, or does not fit the options. */
  team(): Promise<ServedTeam> {
    this.#team ??= this.#readTeam().catch((error) => {
      this.#team = undefined;
      throw error;
    });
    return this.#team;
  }

  /** The oldest reply that is being written for a thread, or the one with this key. */
  findReply(address: ThreadAddress, key?: string): Reply | undefined {
    return [...(this.#open.get(storedIdOf(address)) ?? [])].find((open) => key === undefined || open.key === key)
      ?.reply;
  }

  /** Has `write` fill a new reply, whether or not a client stays to read it. `write` must not reject. */
  startReply(address: ThreadAddress, key: string | undefined, write: (reply: Reply) => Promise<void>): Reply {
    const { user } = address;
    const id = storedIdOf(address);
    const count = this.#countByUser.get(user) ?? 0;
    if (this.isClosing) throw shuttingDown();
    if (count >= this.settings.maxOpenExchanges)
      throw new ClientError(429, "TOO_MANY_EXCHANGES", `You have ${count} messages under way. Wait for one to end.`);
    const reply = new Reply();
    const ofThread = this.#open.get(id) ?? new Set();
    const release = (): void => {
      if (ofThread.delete(open) && ofThread.size === 0) this.#open.delete(id);
      const left = (this.#countByUser.get(user) ?? 1) - 1;
      if (left > 0) this.#countByUser.set(user, left);
      else this.#countByUser.delete(user);
    };
    const open = { key, reply, ended: write(reply).finally(release) };
    this.#open.set(id, ofThread.add(open));
    this.#countByUser.set(user, count + 1);
    return reply;
  }

  /** Refuses new work, and resolves once the open replies have ended. */
  async close(): Promise<void> {
    this.isClosing = true;
    await Promise.all([...this.#open.values()].flatMap((replies) => [...replies].map(({ ended }) => ended)));
  }

  /** Logs an error unless the client has caused it, and gives what the client may know of it. */
  report(error: unknown, address?: Partial<ThreadAddress>): ClientError {
    const own = findClientError(error);
    if (own) return own;
    this.settings.log({ level: "error", message: messageOf(error), user: address?.user, thread: address?.id, error });
    return disguise(error);
  }

  /** A run prints nothing while someone listens to it. */
  logEvent(event: RunEvent, { user, id: thread }: ThreadAddress): void {
    if (event.type === "notice" && !event.progress) this.settings.log({ level: "info", message: event.message });
    if (event.type !== "warning" || this.#loggedOnce.has(event.message)) return;
    if (setupWarnings.includes(event.code)) this.#loggedOnce.add(event.message);
    this.settings.log({ level: "warn", message: event.message, user, thread });
  }

  /** Logs a message the first time only. */
  advise(message: string): void {
    if (!this.#loggedOnce.has(message)) this.settings.log({ level: "info", message });
    this.#loggedOnce.add(message);
  }

  /** The threads that were made through a handler, the most recent first. It lets other work go on in between. */
  async *storedThreads(): AsyncGenerator<ThreadAddress & { readonly updated: number }> {
    for (const { id, updated } of await this.threads.list()) {
      const address = addressOf(id);
      if (this.isClosing) return;
      if (address) yield { ...address, updated };
      await nextTick();
    }
  }

  /** Deletes the temporary threads that a kill or an unanswered question has left, at most once an hour. */
  async sweep(): Promise<void> {
    const now = Date.now();
    if (now - this.#lastSweep < hour) return;
    this.#lastSweep = now;
    try {
      for await (const thread of this.storedThreads())
        if (thread.isTemporary && now - thread.updated > temporaryLifetime)
          await this.threads.delete(storedIdOf(thread));
    } catch (error) {
      this.report(error);
    }
  }

  async #readTeam(): Promise<ServedTeam> {
    const { makeTeam, setup } = this.threads[settingsKey];
    const team = await makeTeam();
    const own = setup.budget ?? team[protocol].execution().run.ledger.invested;
    const budget = this.settings.budget ?? (own ? undefined : defaultBudget);
    return {
      visibility: new Visibility(team.roles, this.settings),
      budget: this.#caps ? { ...(budget ?? own), ...this.#caps } : budget,
    };
  }
}
