import { Action, Role, Team, Threads, tool } from "troupe";
import { sqliteStore } from "troupe/stores";
import { scriptedModel, toolCall } from "troupe/testing";
import { vi } from "vitest";
import { z } from "zod";

export const isSummary = ({ messages }) => messages[0].content === "You summarise conversations.";

/** The user's newest message, or undefined after a tool's result. */
export function asked({ messages }) {
  const last = messages.at(-1);
  return last.toolCalls ? undefined : last.content.split("User:\n").at(-1).split("\n")[0];
}

/** It calls `order` and `refund` if the message names them, and otherwise repeats the message or the results. */
function answerOf(request) {
  const text = asked(request);
  if (text === undefined) return `Result: ${request.messages.at(-1).toolCalls.map(({ result }) => result)}`;
  const calls = [...text.matchAll(/(order|refund) (\d+)/g)].map(([, name, id]) => toolCall(name, { id }));
  return calls.length > 0 ? calls : `Re: ${text}`;
}

/** Threads of one role with two tools. `script` may answer a request first. */
export function support({ script = (_request) => undefined, llm = {}, role = {}, ...options } = {}) {
  const model = scriptedModel(async (request) => (await script(request)) ?? answerOf(request), {
    max_retries: 0,
    ...llm,
  });
  const refund = vi.fn(({ id }, _ctx) => `refunded ${id}`);
  const order = vi.fn(({ id }, _ctx) => `parcel P${id}`);
  const input = z.object({ id: z.string() });
  const tools = [
    tool({ name: "order", description: "Finds an order.", input, run: order }),
    tool({ name: "refund", description: "Refunds an order.", input, approval: true, run: refund }),
  ];
  const reply = new Action({ name: "Reply", instruction: "Reply.", tools });
  const makeTeam = () => new Team({ config: model.config }).hire(new Role({ name: "Bot", actions: [reply], ...role }));
  const store = "store" in options ? options.store : sqliteStore(":memory:");
  const another = (more = {}) => new Threads(makeTeam, { ...options, store, ...more });
  return {
    threads: another(),
    another,
    store,
    model,
    refund,
    order,
    makeTeam,
    lastPrompt: () => model.calls.at(-1).prompt,
  };
}

/** A reply that never comes, and a promise of its request. */
export function hanging(text) {
  let arrive: (value?: unknown) => void;
  const arrived = new Promise((resolve) => {
    arrive = resolve;
  });
  let isFirst = true;
  function script(request) {
    if (!isFirst || asked(request) !== text) return undefined;
    isFirst = false;
    arrive();
    return new Promise((_, reject) => request.signal.addEventListener("abort", () => reject(request.signal.reason)));
  }
  return { script, arrived };
}
