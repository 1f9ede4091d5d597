import type { RenamedSteps, Renames } from "../../run/recovery/renames.js";
import type { Step } from "../../run/step.js";
import type { Actor } from "../action.js";
import type { AgentRequest } from "../request-key.js";
import type { AgentRun } from "../services.js";
import { type FormerNames, formerNames, formerRequests, formerStepNames } from "./former-texts.js";

/** What a resume or a replay knows of the saved run. */
export interface SavedSteps extends Pick<RenamedSteps, "renamesAt"> {
  /** The names of the saved steps directly inside this one, finished or not. */
  namesIn(path: string): readonly string[];
  /** Today's roles. */
  roles(): readonly Actor[];
}

type Parent = Pick<Step, "path">;

/** The steps whose names may hold that of a role or action: a role's actions, `ctx.run` and `ctx.step`. */
const namedStep = /#\d+\.\d+$|^(order of )?(run|step) /;
const requestStep = /^([\da-f]{16})#\d+$/;

/** Has the run's steps and requests take the paths that they were saved at before a rename. */
export function followRenames(run: AgentRun, saved: SavedSteps): void {
  const { services, renamedSteps: earlier } = run;
  const finder = new StepFinder(saved, earlier instanceof StepFinder ? earlier.ownKey : services.requestKey);
  run.renamedSteps = finder;
  services.requestKey = (parent, request) => finder.requestKey(parent, request);
}

class StepFinder implements RenamedSteps {
  /** The key of a request, as it is without renames. */
  readonly ownKey: (parent: Step, request: AgentRequest) => string;
  readonly #saved: SavedSteps;
  readonly #children = new WeakMap<Parent, SavedChildren>();

  constructor(saved: SavedSteps, ownKey: StepFinder["ownKey"]) {
    this.#saved = saved;
    this.ownKey = ownKey;
  }

  renamesAt(path: string): Renames | undefined {
    return this.#saved.renamesAt(path);
  }

  savedName(parent: Parent, name: string): string {
    const children = namedStep.test(name) ? this.#childrenOf(parent) : undefined;
    return children?.steps.match(name, formerStepNames(name, children.names)) ?? name;
  }

  requestKey(parent: Step, request: AgentRequest): string {
    const own = this.ownKey(parent, request);
    const children = this.#childrenOf(parent);
    return children?.requests.match(own, this.#formerKeys(parent, request, children.names)) ?? own;
  }

  *#formerKeys(parent: Step, request: AgentRequest, names: FormerNames): Iterable<string> {
    const role = this.#saved.roles().find(({ name }) => name === parent.place.role);
    for (const identity of formerRequests(request, names, role)) yield this.ownKey(parent, { ...request, identity });
  }

  #childrenOf(parent: Parent): SavedChildren | undefined {
    const renames = this.renamesAt(parent.path);
    if (renames && !this.#children.has(parent)) {
      const saved = this.#saved.namesIn(parent.path);
      this.#children.set(parent, {
        names: formerNames(renames, this.#saved.roles()),
        steps: new Matches(saved.filter((name) => namedStep.test(name))),
        requests: new Matches(saved.flatMap((name) => requestStep.exec(name)?.[1] ?? [])),
      });
    }
    return this.#children.get(parent);
  }
}

interface SavedChildren {
  readonly names: FormerNames;
  readonly steps: Matches;
  readonly requests: Matches;
}

/** Gives each saved name to at most one of today's. */
class Matches {
  readonly #free: Set<string>;
  readonly #taken = new Map<string, string>();

  constructor(saved: readonly string[]) {
    this.#free = new Set(saved);
  }

  /** `former` is read only if it is needed. */
  match(today: string, former: Iterable<string>): string {
    const saved = this.#taken.get(today) ?? this.#findFree(today, former);
    this.#free.delete(saved);
    this.#taken.set(today, saved);
    return saved;
  }

  #findFree(today: string, former: Iterable<string>): string {
    if (this.#free.size === 0 || this.#free.has(today)) return today;
    for (const name of former) if (this.#free.has(name)) return name;
    return today;
  }
}
