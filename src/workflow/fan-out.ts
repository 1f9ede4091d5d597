import PQueue from "p-queue";
import type { GraphContext } from "../graph/graph-context.js";
import { TroupeError } from "../util/errors.js";
import type { Node } from "./compiled-workflow.js";
import { maxMessages, messageText, type NodeOutput, type WorkflowMessage } from "./message.js";

/** `unit` names one execution of several. */
type Execute = (input: readonly WorkflowMessage[], unit?: string) => Promise<readonly NodeOutput[]>;

const maxLevels = 101;

/** One firing of a node: one execution on its queue, or with dynamic edges a map or a tree over its units. */
export async function fanOut(
  { id, fanOut: plan }: Node,
  queue: readonly WorkflowMessage[],
  context: GraphContext,
  execute: Execute,
): Promise<NodeOutput[]> {
  if (!plan) return [...(await execute(queue))];
  const fixed = queue.filter(({ dynamic }) => !dynamic);
  const whole = queue.filter(({ dynamic }) => dynamic);
  if (whole.length === 0) return fixed.length > 0 ? [...(await execute(fixed))] : [];
  const warn = (message: string): void => context.warn(`${id}: ${message}`);
  const pieces = whole.flatMap((message) => plan.split(message, warn));
  const units = pieces.length > 0 ? pieces : whole;

  const executeAll = async (
    groups: readonly (readonly WorkflowMessage[])[],
    first: readonly WorkflowMessage[],
    level = "",
  ): Promise<NodeOutput[]> => {
    if (groups.length > maxMessages)
      throw new TroupeError(
        "GRAPH_STUCK",
        `Its fan-out is over the limit of ${maxMessages} units. Split into larger ones.`,
      );
    const limiter = new PQueue({ concurrency: plan.maxParallel });
    const one = async (group: readonly WorkflowMessage[], index: number): Promise<readonly NodeOutput[]> => {
      if (context.failure) throw context.failure.error;
      return context.watch(execute([...first, ...group], `${level}${index + 1}`));
    };
    return (await context.run.settle(groups.map((group, index) => limiter.add(() => one(group, index))))).flat();
  };

  const { groupSize } = plan;
  if (groupSize === undefined)
    return executeAll(
      units.map((unit) => [unit]),
      fixed,
    );

  if (units.length === 1) {
    const [part, all] = [units, whole].map((messages) => messages.map(messageText).join("").length);
    const lost = part === all ? "" : ` That unit has ${part} of the ${all} characters, so check the split.`;
    warn(`its tree had only one unit, so the node did not run, and the unit itself was sent on.${lost}`);
  }
  let level: NodeOutput[] = [...units];
  for (let depth = 1; level.length > 1; depth++) {
    if (depth > maxLevels)
      throw new TroupeError(
        "GRAPH_STUCK",
        `Its tree still has ${level.length} messages after ${maxLevels} levels. The node must give fewer than it is given.`,
      );
    const below = level;
    const groups = Array.from({ length: Math.ceil(below.length / groupSize) }, (_, at) =>
      below.slice(at * groupSize, (at + 1) * groupSize),
    );
    const merged = await executeAll(groups, depth === 1 ? fixed : [], `${depth}-`);
    level = merged.map((output) => ({ ...output, role: "user", source: id }));
  }
  return level;
}
