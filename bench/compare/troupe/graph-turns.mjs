import assert from "node:assert/strict";
import { StateGraph } from "troupe/graph";
import { benchTexts, textFor } from "../work.mjs";

const say = ({ messages }) => ({ messages: [...messages, textFor(messages.length)] });
const refuse = () => assert.fail("A saved node ran again.");

function pair(steps, node) {
  const goesOn = ({ messages }) => messages.length < steps;
  return new StateGraph({ maxSteps: steps })
    .addNode("ping", node)
    .addNode("pong", node)
    .addEdge("ping", "pong", goesOn)
    .addEdge("pong", "ping", goesOn)
    .setEntry("ping");
}

await benchTexts(2000, (steps, folder = false) => {
  const graph = pair(steps, say);
  return {
    run: async () => (await graph.run({ messages: [] }, { storage: folder })).output.messages,
    readBack: async () => (await pair(steps, refuse).run(undefined, { recoverPath: folder })).output.messages,
  };
});
