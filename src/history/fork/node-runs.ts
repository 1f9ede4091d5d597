import { didYouMean, listOf } from "../../util/validate.js";
import type { SavedStep } from "../saved-step.js";
import type { StepTree } from "../step-tree.js";
import { refusal } from "./refusal.js";

/** In the order in which they began. */
export function listNodeRuns(tree: StepTree): SavedStep[] {
  const runs = [...tree.steps].filter(({ kind }) => kind === "node");
  return runs.sort((a, b) => a.began - b.began || a.firstEntry - b.firstEntry);
}

/** By a step's path, a node's id, or `id#K`. It warns of a name that can be read in two ways. */
export function findNodeRun(runs: readonly SavedStep[], name: string, warn: (text: string) => void): SavedStep {
  const [, id = name, count = "1"] = /^(.*)#(\d+)$/s.exec(name) ?? [];
  const ofNode = runs.filter(({ node }) => node === id);
  const byCount = ofNode[Number(count) - 1];
  const byPath = runs.find(({ path }) => path === name);
  if (byPath && byCount && byPath !== byCount)
    warn(`${name} was taken as the step with that path. Run ${count} of the node ${id} is the step ${byCount.path}.`);
  const found = byPath ?? byCount;
  if (found) return found;
  if (ofNode.length > 0) {
    const names = ofNode.map(({ path }, index) => (path.startsWith(`${id}#`) ? path : `${id}#${index + 1}`));
    throw refusal(`There is no node run "${name}". The runs of ${id}: ${listOf(names)}.`);
  }
  const ids = new Set(runs.flatMap(({ node }) => node ?? []));
  throw refusal(`No node "${id}" ran in this run.${didYouMean(id, ids)} Those that did: ${listOf(ids)}.`);
}
