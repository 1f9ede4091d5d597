import type { Observable } from "rxjs";
import { z } from "zod";
import type { Message, MessageInput } from "../agent/message.js";
import { type RunSetup, runSetupSchema, signalSchema } from "../agent/services.js";
import type { RunEvent } from "../run/events.js";
import { checkOptions } from "../util/validate.js";
import { TeamExecution, type TeamResult } from "./execution.js";
import type { Role } from "./role.js";

const roundOptionsSchema = z.object({ signal: signalSchema });

/** The bus that roles share. A Team has one, and it works without a Team too, in memory. */
export class Environment {
  /** @internal */
  readonly director = new TeamExecution();

  constructor(options: RunSetup = {}) {
    this.director.state.runtime.setUp(checkOptions(runSetupSchema, options, "new Environment()"));
  }

  /** In hiring order. */
  get roles(): readonly Role[] {
    return this.director.state.roles;
  }

  /** Every message published, oldest first. */
  get history(): readonly Message[] {
    return this.director.state.history;
  }

  /** Whether no role has anything to do. */
  get isIdle(): boolean {
    return this.director.state.isIdle;
  }

  /** Each message as it is published, in the order of `history` for every subscriber. */
  get messages$(): Observable<Message> {
    return this.director.state.messages$;
  }

  get events$(): Observable<RunEvent> {
    return this.director.state.runtime.reporter.events$;
  }

  addRoles(roles: Role | readonly Role[]): this {
    this.director.hire(roles);
    return this;
  }

  /** Delivers a message from outside. The roles that it wakes act in the next round. */
  publish(message: MessageInput): Message {
    return this.director.publish(message);
  }

  /** Plays one round. */
  async run(options: { readonly signal?: AbortSignal } = {}): Promise<TeamResult> {
    return this.director.play({ ...checkOptions(roundOptionsSchema, options, "environment.run()"), n_round: 1 });
  }
}
