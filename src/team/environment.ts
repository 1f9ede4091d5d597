import type { Observable } from "rxjs";
import { z } from "zod";
import { launch } from "../agent/launch.js";
import type { Message, MessageInput } from "../agent/message.js";
import { asTranscript } from "../agent/messages/transcript.js";
import { type RunSetup, runSetupSchema, setUp, signalSchema } from "../agent/run-options.js";
import type { RunEvent } from "../run/reporting/events.js";
import { checkOptions } from "../util/validate.js";
import { TeamExecution, type TeamResult } from "./execution.js";
import { rebuildRole } from "./persistence/rebuild.js";
import type { Role } from "./role.js";

const roundOptionsSchema = z.object({ signal: signalSchema });

/** @internal */
export const executionKey = Symbol("execution");

/** The bus that roles share. A Team has one, and it works without a Team too, in memory. */
export class Environment {
  readonly #execution = new TeamExecution(rebuildRole);

  constructor(options: RunSetup = {}) {
    setUp(this.#execution.run, checkOptions(runSetupSchema, options, "new Environment()"), this);
  }

  /** @internal */
  get [executionKey](): TeamExecution {
    return this.#execution;
  }

  /** In hiring order. */
  get roles(): readonly Role[] {
    return this.#execution.state.roles as Role[];
  }

  /** Every message published, oldest first. */
  get history(): readonly Message[] {
    return asTranscript(this.#execution.state.history);
  }

  /** Whether no role has anything to do. */
  get isIdle(): boolean {
    return this.#execution.state.isIdle;
  }

  /** Each message as it is published, in the order of `history` for every subscriber. */
  get messages$(): Observable<Message> {
    return this.#execution.state.bus.messages$;
  }

  /** Each event of the run as it happens, such as a token, a tool call or a warning. */
  get events$(): Observable<RunEvent> {
    return this.#execution.run.reporter.events$;
  }

  /** Adds roles, whose names must be unique. */
  addRoles(roles: Role | readonly Role[]): this {
    this.#execution.hire(roles);
    return this;
  }

  /** Delivers a message from outside. The roles that it triggers act in the next round. */
  publish(message: MessageInput): Message {
    return this.#execution.publish(message);
  }

  /** Runs one round. */
  async run(options: { readonly signal?: AbortSignal } = {}): Promise<TeamResult> {
    return launch(
      this.#execution,
      { n_round: 1, mayGoOn: true },
      checkOptions(roundOptionsSchema, options, "environment.run()"),
    );
  }
}
