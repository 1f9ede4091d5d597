import { type Diagram, entryId, exitId } from "../../diagram/diagram.js";
import { nameOf } from "../../run/paths.js";
import { isRecord } from "../../util/json.js";
import type { SavedStep } from "../saved-step.js";

/** The name of a nested graph or team. It has a hash of the input. */
const namedByInput = /^run .+ [0-9a-f]{12}#\d+$/;

/** The changed steps so far, among the children of one step. */
interface ChangedSteps {
  readonly earliest: SavedStep;
  /** The first changed run of each node. */
  readonly byNode: Map<string, SavedStep>;
  readonly names: Set<string>;
}

/**
 * Decides which steps a fork leaves out. A step that a change triggered is dropped. One that only began after the change
 * may still have read it, through an attribute or a shared memory. That one is reopened: it runs again with its
 * recorded calls, and only a request that has changed is sent.
 */
export class StepCut {
  /** The numbers of the entries that are left out. */
  readonly dropped = new Set<number>();
  readonly #rerun: SavedStep | undefined;
  readonly #edited: ReadonlySet<SavedStep>;
  /** The steps around those two. */
  readonly #enclosing: ReadonlySet<SavedStep>;
  /** For each node, the nodes that have an edge to it. */
  readonly #senders = new Map<string, string[]>();

  /** `rerun` runs again, and the `edited` ones keep a changed result. */
  constructor(rerun: SavedStep | undefined, edited: readonly SavedStep[], diagram: Diagram | undefined) {
    this.#rerun = rerun;
    this.#edited = new Set(edited);
    this.#enclosing = new Set([...(rerun ? [rerun] : []), ...edited].flatMap(({ ancestors }) => ancestors));
    const withoutPort = (id: string, port: string): string => (id.endsWith(port) ? id.slice(0, -port.length - 1) : id);
    for (const { from, to } of diagram?.edges ?? []) {
      const receiver = withoutPort(to, entryId);
      const senders = this.#senders.get(receiver) ?? [];
      senders.push(withoutPort(from, exitId));
      this.#senders.set(receiver, senders);
    }
  }

  cutChildren({ children }: SavedStep): void {
    let changed: ChangedSteps | undefined;
    const resultNumber = ({ result }: SavedStep): number => result?.n ?? Number.MAX_SAFE_INTEGER;
    for (const step of children.toSorted((a, b) => resultNumber(a) - resultNumber(b))) {
      // A file that a workflow has read. A node run that is kept may refer to it.
      if (step.kind === "content") continue;
      const isLater = changed !== undefined && beganAfter(step, changed.earliest);
      if (changed && isLater && this.#dependsOn(step, changed)) this.drop(step);
      else if (!this.cutIfChanged(step)) {
        if (isLater) this.#reopen(step);
        continue;
      }
      changed ??= { earliest: step, byNode: new Map(), names: new Set() };
      changed.names.add(nameOf(step.path));
      const { node } = step;
      if (node !== undefined && !changed.byNode.has(node)) changed.byNode.set(node, step);
    }
  }

  /** Says whether a step is the fork point, is edited, or holds such a step, and cuts it if so. */
  cutIfChanged(step: SavedStep): boolean {
    if (step === this.#rerun) this.drop(step);
    else if (this.#enclosing.has(step)) {
      this.cutChildren(step);
      this.#dropResult(step);
    } else return this.#edited.has(step);
    return true;
  }

  drop({ entries, children }: SavedStep): void {
    for (const { n } of entries) this.dropped.add(n);
    for (const child of children) this.drop(child);
  }

  #dependsOn(step: SavedStep, { earliest, byNode, names }: ChangedSteps): boolean {
    const { node, from, children } = step;
    if (node !== undefined) {
      const senders = from ? [...from, ...(this.#senders.get(node) ?? [])] : [...byNode.keys()];
      if (children.some(({ kind }) => kind === "recall"))
        for (const [id, changed] of byNode) if (wroteToMemory(changed)) senders.push(id);
      return senders.flatMap((id) => byNode.get(id) ?? []).some((sender) => beganAfter(step, sender));
    }
    const name = nameOf(step.path);
    const [, sender] = /^(.*#\d+) message \d+ to "/s.exec(name) ?? [];
    if (sender !== undefined) return names.has(sender);
    // A unit of a fan-out depends only on those of a lower level. In the user's own code, every later step may depend on it.
    return fanOutLevel(name) === undefined || fanOutLevel(name) !== fanOutLevel(nameOf(earliest.path));
  }

  #reopen(step: SavedStep): void {
    const { kind, path, result, lastError } = step;
    // The name of a memory search does not show what it found, so it is made again too.
    const runsAgain = kind === "part" || kind === "recall" || (!result && !lastError);
    if (kind !== "node" && (!runsAgain || namedByInput.test(nameOf(path)))) return;
    this.#dropResult(step);
    for (const child of step.children) this.#reopen(child);
  }

  /** A nested team's list of roles stays, since its kept entries need it. */
  #dropResult({ entries }: SavedStep): void {
    for (const { n, kind } of entries) if (kind !== "cast") this.dropped.add(n);
  }
}

function fanOutLevel(name: string): string | undefined {
  return /^unit (\d+-|)\d+ /.exec(name)?.[1];
}

/** A workflow's node saves what it was asked about only if its answer goes into a memory. */
function wroteToMemory({ result }: SavedStep): boolean {
  return Array.isArray(result?.value) && result.value.some((output) => isRecord(output) && output.about !== undefined);
}

/** Within one millisecond, the order of the entries decides. */
function beganAfter({ began, firstEntry }: SavedStep, { result }: SavedStep): boolean {
  return result !== undefined && (began > result.time || (began === result.time && firstEntry > result.n));
}
