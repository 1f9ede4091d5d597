import { benchToolLoop, lookup, textFor } from "../../work.mjs";
import { complete, model } from "./shared.mjs";

const parameters = { type: "object", properties: { index: { type: "number" } }, required: ["index"] };
const tools = [{ type: "function", function: { ...lookup, parameters } }];

await benchToolLoop(model, async (content) => {
  const messages = [{ role: "user", content }];
  for (;;) {
    const reply = await complete(messages, tools);
    if (!reply.tool_calls) return reply.content;
    messages.push(reply);
    for (const call of reply.tool_calls)
      messages.push({
        role: "tool",
        tool_call_id: call.id,
        content: textFor(JSON.parse(call.function.arguments).index),
      });
  }
});
