import { join } from "node:path";
import { checkout } from "./cli.js";
import { sampleOf, sendJson } from "./server.js";

/** The programs and saved runs of release 0.1.0. */
export const release = join(checkout, "tests/fixtures/release-0.1.0");

const toolCalls = [
  { name: "find_order", arguments: { number: 1042 } },
  { name: "demo__get-sum", arguments: { a: 48213, b: 9377 } },
  { name: "get_weather", arguments: { city_num: 3704 } },
];

/** The stand-in model that the release's saved runs were made with. */
export function answer({ body, prompt }, response) {
  if (body.input) {
    const data = body.input.map((text, index) => ({ index, embedding: /dog|pet/.test(text) ? [1, 0] : [0, 1] }));
    return sendJson(response, 200, { data, usage: { prompt_tokens: 1 } });
  }
  if (body.tools) {
    const last = body.messages.at(-1);
    if (last.role === "tool") return last.content;
    return JSON.stringify(toolCalls.find(({ name }) => body.tools.some((tool) => tool.function.name === name)));
  }
  if (body.response_format) return JSON.stringify(sampleOf(body.response_format.json_schema.schema));
  if (/^List \d short questions/.test(prompt)) return "1. Why?\n2. How?";
  return /Python|assert st|fenced/.test(prompt) ? "```python\nprint(1)\n```" : "a reply";
}
