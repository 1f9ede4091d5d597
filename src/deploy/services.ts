import type { AgentRun } from "../agent/services.js";
import { delegateKey } from "../agent/tool-calls/delegate.js";
import type { RunHistory } from "../history/run-history.js";
import { parentOf } from "../run/paths.js";
import type { RecordedEvent } from "../testing/replay/recording.js";
import { ReplayServices } from "../testing/replay/services.js";
import type { Tool } from "../tools/tool.js";

/**
 * Gives a loaded run the services of a replay, which reach no server, sandbox or real file, and no store. It keeps
 * today's models and request keys, since a resume goes by those. `runTool` takes the place of every tool's code,
 * but for a tool that runs a role, a team or a graph.
 */
export function useCheckServices(run: AgentRun, history: RunHistory, runTool: () => Promise<never>): ReplayServices {
  const { services } = run;
  const { createModels, requestKey, tools: realTools } = services;
  const steps = history.entries.flatMap((entry): RecordedEvent[] =>
    entry.kind === "call" ? [{ entry, kind: entry.kind, path: entry.path ?? "", round: 0 }] : [],
  );
  const effectsIn = (parent: string): RecordedEvent[] => steps.filter(({ path }) => parentOf(path) === parent);
  const replay = new ReplayServices({ history, steps, effectsIn, stepsAt: () => [] }, run);
  const { tools } = services;

  // A server is not asked which of its tools need approval. A call is only begun if it has a saved one.
  const held = (tool: Tool): Tool => ({
    ...tool,
    run: runTool,
    timeout: Infinity,
    approval: replay.isServerTool(tool.name) || tool.approval,
  });

  services.createModels = createModels;
  services.requestKey = (parent, request) =>
    requestKey(parent, { ...request, identity: replay.withRealPathsIn(request.identity) });
  services.tools = {
    ...tools,
    check: (choices) => realTools.check(choices),
    async select(choices) {
      realTools.check(choices);
      const selection = await tools.select(choices);
      const own = [...selection.tools.values()].filter((tool) => !(delegateKey in tool));
      const heldTools = new Map<Tool, Tool>(own.map((tool) => [tool, held(tool)]));
      const heldOf = (tool: Tool): Tool => heldTools.get(tool) ?? tool;
      return {
        tools: new Map([...selection.tools].map(([name, tool]) => [name, heldOf(tool)])),
        named: new Set([...selection.named].map(heldOf)),
      };
    },
  };
  return replay;
}
