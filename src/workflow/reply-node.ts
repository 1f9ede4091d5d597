import type { CompiledWorkflow } from "./compiled-workflow.js";

/** The agent whose answer is sure to be the result: the only last node, or the one that feeds it through passthroughs. */
export function findReplyNode({ nodes, start, end, isVoting }: CompiledWorkflow): string | undefined {
  const sinks = nodes.filter(({ edges }) => edges.length === 0);
  let [node] = sinks;
  if (isVoting || sinks.length > 1 || (end[0] ?? node) !== node) return undefined;
  while (node?.type === "passthrough" && !node.fanOut && !start.includes(node)) {
    const [sender, ...others] = nodes.filter(({ edges }) => edges.some(({ to }) => to === node));
    const isDirect = sender?.edges.every(
      (edge) => edge.to === node && edge.condition === true && !edge.process && edge.carries && edge.triggers,
    );
    node = isDirect && others.length === 0 ? sender : undefined;
  }
  return node?.handler.givesAnswer && !node.fanOut ? node.id : undefined;
}
