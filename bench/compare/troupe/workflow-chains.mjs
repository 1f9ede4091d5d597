import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { scriptedModel } from "troupe/testing";
import { loadWorkflow } from "troupe/workflow";
import { benchChains, range, scratchFolder } from "../work.mjs";

const stages = ["a", "b"].flatMap((chain) => range(5).map((index) => [chain, index]));
const graph = {
  start: ["a0", "b0"],
  end: ["join"],
  nodes: [
    ...stages.map(([chain, index]) => ({ id: chain + index, type: "agent", config: { role: `${chain} ${index}` } })),
    { id: "join", type: "passthrough", config: {} },
  ],
  edges: stages.map(([chain, index]) => ({ from: chain + index, to: index < 4 ? chain + (index + 1) : "join" })),
};
const file = join(scratchFolder(), "chains.yaml");
writeFileSync(file, JSON.stringify({ graph }));

await benchChains(async (stage) => {
  // A workflow has no node that waits, so each stage is an agent whose model takes that long.
  const { config } = scriptedModel(async ({ messages }) => {
    const [chain, index] = messages[0].content.split(" ");
    await stage(chain, Number(index));
    return "done";
  });
  const workflow = await loadWorkflow(file);
  return () => workflow.run("go", { storage: false, config });
});
