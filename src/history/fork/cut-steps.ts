import { type Diagram, entryId, exitId } from "../../diagram/diagram.js";
import { nameOf } from "../../run/paths.js";
import { type SavedStep, stepsAround } from "./steps.js";

/** A graph or a team inside a step. Its name has a hash of all that it was given. */
const keyedByInput = /^run .+ [0-9a-f]{12}#\d+$/;

/**
 * Decides which steps a fork leaves out. What a change set off is dropped. What merely began after it may still have
 * read it, through an attribute or a shared memory: that is reopened, to run again with its recorded calls, of which
 * only those whose request has changed are sent.
 */
export class StepCut {
  /** The numbers of the entries that are left out. */
  readonly dropped = new Set<number>();
  readonly #anew: SavedStep | undefined;
  readonly #edited: ReadonlySet<SavedStep>;
  readonly #around: ReadonlySet<SavedStep>;
  readonly #senders = new Map<string, string[]>();

  /** `anew` runs again, and the `edited` ones keep a changed result. */
  constructor(anew: SavedStep | undefined, edited: readonly SavedStep[], diagram: Diagram | undefined) {
    this.#anew = anew;
    this.#edited = new Set(edited);
    this.#around = new Set([...(anew ? [anew] : []), ...edited].flatMap(stepsAround));
    const nodeAt = (end: string, port: string): string => (end.endsWith(port) ? end.slice(0, -port.length - 1) : end);
    for (const { from, to } of diagram?.edges ?? []) {
      const receiver = nodeAt(to, entryId);
      this.#senders.set(receiver, [...(this.#senders.get(receiver) ?? []), nodeAt(from, exitId)]);
    }
  }

  /** Cuts among the steps directly inside this one. */
  within({ children }: SavedStep): void {
    let earliest: SavedStep | undefined;
    /** The first changed firing of each node, and every changed step by its name. */
    const [byNode, names] = [new Map<string, SavedStep>(), new Set<string>()];
    const endOf = ({ result }: SavedStep): number => result?.n ?? Number.MAX_SAFE_INTEGER;
    for (const step of children.toSorted((a, b) => endOf(a) - endOf(b))) {
      // What a workflow has read, which a firing that is kept may refer to.
      if (step.kind === "content") continue;
      const isLater = earliest !== undefined && beganAfter(step, earliest);
      if (isLater && this.#follows(step, earliest as SavedStep, byNode, names)) this.drop(step);
      else if (!this.change(step)) {
        if (isLater) this.#reopen(step);
        continue;
      }
      earliest ??= step;
      names.add(nameOf(step.path));
      if (step.node !== undefined && !byNode.has(step.node)) byNode.set(step.node, step);
    }
  }

  /** Cuts a step if it is a point of the fork or holds one, and says whether it did. */
  change(step: SavedStep): boolean {
    if (step === this.#anew) this.drop(step);
    else if (this.#around.has(step)) {
      this.within(step);
      this.#dropResult(step);
    } else return this.#edited.has(step);
    return true;
  }

  drop({ entries, children }: SavedStep): void {
    for (const { n } of entries) this.dropped.add(n);
    for (const child of children) this.drop(child);
  }

  #follows(
    step: SavedStep,
    earliest: SavedStep,
    byNode: ReadonlyMap<string, SavedStep>,
    names: ReadonlySet<string>,
  ): boolean {
    const name = nameOf(step.path);
    if (step.node !== undefined) {
      const senders = step.from ? [...step.from, ...(this.#senders.get(step.node) ?? [])] : [...byNode.keys()];
      if (step.children.some(({ kind }) => kind === "recall"))
        for (const [id, changed] of byNode) if (wroteToMemory(changed)) senders.push(id);
      return senders.some((id) => byNode.has(id) && beganAfter(step, byNode.get(id) as SavedStep));
    }
    const [, sender] = /^(.*#\d+) message \d+ to "/s.exec(name) ?? [];
    if (sender !== undefined) return names.has(sender);
    // The units of a fan-out depend only on those of a lower level. In anyone's own code, all that is later follows.
    const levelOf = (unit: string): string | undefined => /^unit (\d+-|)\d+ /.exec(unit)?.[1];
    return levelOf(name) === undefined || levelOf(name) !== levelOf(nameOf(earliest.path));
  }

  #reopen(step: SavedStep): void {
    // A search of a memory is not named by what it found, so it is made again too.
    if (step.node === undefined && !["part", "recall", undefined].includes(step.kind)) return;
    if (step.node === undefined && keyedByInput.test(nameOf(step.path))) return;
    this.#dropResult(step);
    for (const child of step.children) this.#reopen(child);
  }

  #dropResult({ entries }: SavedStep): void {
    for (const { n, kind } of entries) if (kind !== "cast") this.dropped.add(n);
  }
}

/** A workflow's node notes what it answered only if that goes into a memory. */
function wroteToMemory({ result }: SavedStep): boolean {
  return Array.isArray(result?.value) && result.value.some((output) => Object(output).about !== undefined);
}

/** Within one millisecond, only the order of the entries can tell. */
function beganAfter({ began, first }: SavedStep, { result }: SavedStep): boolean {
  return result !== undefined && (began > result.time || (began === result.time && first > result.n));
}
