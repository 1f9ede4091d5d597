import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { Action, Role, Team, UserRequirement } from "troupe";
import { CacheBilling, priceFactors } from "../cache-billing.mjs";
import { report, textFor } from "../work.mjs";

const billing = new CacheBilling();
const total = { calls: 0, uncached: 0, paid: 0 };
const server = createServer(async (request, response) => {
  const usage = billing.bill(await json(request));
  const { input_tokens: fresh, cache_read_input_tokens: read, cache_creation_input_tokens: written } = usage;
  total.uncached += fresh + read + written;
  total.paid += fresh + read * priceFactors.read + written * priceFactors.write;
  const content = [{ type: "text", text: textFor(total.calls++) }];
  const message = { type: "message", content, stop_reason: "end_turn", usage: { ...usage, output_tokens: 256 } };
  response.end(JSON.stringify(message));
});
await once(server.listen(0, "127.0.0.1"), "listening");

// With these prices, the run's cost is its input in uncached tokens.
const prices = { input_price: 1e6, cached_input_price: 1e6 * priceFactors.read, output_price: 0 };
const base_url = `http://127.0.0.1:${server.address().port}`;
const llm = { api_type: "anthropic", api: "messages", base_url, model: "stand-in", stream: false, ...prices };
const speak = new Action({ name: "Speak", instruction: "Answer the others." });
const roles = ["Ann", "Bob", "Cy"].map(
  (name) => new Role({ name, profile: "Debater", actions: [speak], watch: [UserRequirement, speak] }),
);
const { usage } = await new Team({ storage: false, config: { llm } })
  .hire(roles)
  .run({ idea: "Tabs or spaces?", n_round: 30, budget: { dollars: 1e9 } });

assert.equal(total.calls, 90);
assert.ok(total.uncached > total.calls * 10_000, "The prompts do not hold the whole history.");
assert.ok(Math.abs(usage.cost - total.paid) < 1, "The run's cost is not what the server billed.");
report({ price: total.paid / total.uncached });
