import OpenAI from "openai";
import { startModel } from "../../work.mjs";

export const model = await startModel();
const client = new OpenAI({ baseURL: model.baseURL, apiKey: model.apiKey });

/** The assistant's message, put together from the stream. */
export async function complete(messages, tools) {
  const options = { stream: true, stream_options: { include_usage: true } };
  const message = { role: "assistant", content: "" };
  for await (const chunk of await client.chat.completions.create({ model: model.model, messages, tools, ...options })) {
    const delta = chunk.choices[0]?.delta;
    message.content += delta?.content ?? "";
    for (const { index, ...call } of delta?.tool_calls ?? []) {
      message.tool_calls ??= [];
      if (call.id) message.tool_calls[index] = call;
      else message.tool_calls[index].function.arguments += call.function.arguments;
    }
  }
  return message;
}
