import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect, onTestFinished, test, vi } from "vitest";
import { hasBrowser, openPage, textOf } from "../support/browser.js";
import { checkout, install, troupe, tsx } from "../support/cli.js";
import { delta, event, startServer, startStream } from "../support/server.js";
import { write } from "../support/teams.js";
import { chunksOf, eventually, gate, says, textIn } from "./support.js";

const team = `
import { Action, Role, Team, tool } from "troupe";
console.log("loading");
const pay = tool({ name: "pay", description: "Pays.", approval: true, run: () => "paid" });
export default () => new Team().hire(new Role({ name: "Bot", actions: [new Action({ name: "Reply", instruction: "Reply.", tools: [pay] })] }));
`;

/** A model's server. An answer is text, a call, or two halves with a promise between them. */
async function startModel(answer) {
  const model = await startServer(async (request, response) => {
    const given = answer(request);
    if (!Array.isArray(given)) return typeof given === "string" ? given : JSON.stringify({ arguments: {}, ...given });
    startStream(response).write(delta(given[0]));
    await given[1];
    response.end(delta(given[2], "stop") + event("[DONE]"));
  });
  write("config2.yaml", JSON.stringify(model.config({ input_price: 0, output_price: 0 })));
  return model;
}

async function withAddress(running) {
  await eventually(() => expect(running.seen.stdout, running.seen.stderr).toContain("http://"));
  const [url] = /http:\S+/.exec(running.seen.stdout);
  const post = (body, headers) =>
    fetch(`${url}/api/chat`, {
      method: "POST",
      body: JSON.stringify(body),
      headers: { "content-type": "application/json", ...headers },
    });
  return { running, url, post };
}

const startServing = (file, ...flags) => withAddress(troupe(["serve", file, "--port", "0", ...flags]));

test("it serves a workflow, and after kill -9 a second process takes over what its client follows, and a restart the rest", async () => {
  let hangs = true;
  const model = await startModel(() => (hangs ? ["Half", gate().opened] : "Whole"));
  write(
    "poem.yaml",
    "graph:\n  id: poem\n  start: [Poet]\n  nodes:\n    - { id: Poet, type: agent, config: { role: Write. } }\n  edges: []\n",
  );
  const [first, second] = await Promise.all([startServing("poem.yaml"), startServing("poem.yaml")]);
  expect(first.running.seen.stdout).toBe(`${first.url}\n`);
  for (const id of ["followed", "left"]) await first.post(says("tides", { id }));
  await eventually(() => expect(model.requests).toHaveLength(2));
  expect(model.requests[0].prompt).toContain("tides");
  const following = await fetch(`${second.url}/api/chat/followed/stream`);
  hangs = false;
  first.running.child.kill("SIGKILL");
  expect(textIn(await chunksOf(following))).toBe("Whole");

  const third = await startServing("poem.yaml");
  await eventually(() => expect(third.running.seen.stderr).toContain("Resuming 1 interrupted exchange"));
  expect([textIn(await chunksOf(third.post(says("tides", { id: "left" })))), model.requests.length]).toEqual([
    "Whole",
    4,
  ]);
});

test("it needs its token, refuses a large body, and finishes its answers after Ctrl-C", async () => {
  const { open, opened } = gate();
  await startModel(() => ["One ", opened, "two"]);
  write("team.mjs", `${team}\nexport const serveOptions = { maxBodyBytes: 1000 };`);
  const { running, post } = await startServing("team.mjs", "--token", "sesame");
  const authorization = "Bearer sesame";
  const refused = [
    post(says("hi")),
    post(says("hi"), { authorization: "Bearer open" }),
    post(says("x".repeat(1000)), { authorization }),
  ];
  expect((await Promise.all(refused)).map(({ status }) => status)).toEqual([401, 401, 413]);
  const response = await post(says("hi"), { authorization });
  running.child.kill("SIGINT");
  await eventually(() => expect(running.seen.stderr).toContain("Waiting up to"));
  open();
  expect([textIn(await chunksOf(response)), (await running).code]).toEqual(["One two", 0]);
});

test.each([
  ["--max-calls", "1", "3"],
  ["--investment", "5", "{ calls: 1 }"],
])("%s %s replaces one cap of each exchange, and keeps the others of %s", async (flag, value, own) => {
  const model = await startModel(() => "More");
  write(
    "team.mjs",
    team
      .replace('instruction: "Reply."', 'run: async (ctx) => ctx.ask(await ctx.ask("Go"))')
      .replace("Team()", `Team().invest(${own})`),
  );
  const { post } = await startServing("team.mjs", flag, value);
  expect(JSON.stringify(await chunksOf(post(says("hi"))))).toContain("reached its limit");
  expect(model.requests).toHaveLength(1);
});

test("it does not start off loopback without authentication, or with a role that is not there", async () => {
  write("team.mjs", team);
  const results = await Promise.all(
    [
      ["--host", "0.0.0.0"],
      ["--role", "Bott"],
    ].map((flags) => troupe(["serve", "team.mjs", ...flags])),
  );
  expect(results).toMatchObject([
    { code: 2, stderr: expect.stringContaining("Give --token") },
    { code: 2, stderr: expect.stringContaining('Did you mean "Bot"?') },
  ]);
});

test.each(["legacy", "auto"])("--stdio serves the MCP client in mode %s, with an approval as a form", async (mode) => {
  await startModel(({ number }) => (number === 1 ? { name: "pay" } : "It is paid."));
  write("team.mjs", team);
  install();
  const client = new Client(
    { name: "test", version: "1" },
    { capabilities: { elicitation: {} }, versionNegotiation: { mode } },
  );
  const elicit = vi.fn(() => ({ action: "accept", content: { approved: true } }));
  client.setRequestHandler("elicitation/create", elicit);
  client.onerror = vi.fn();
  const args = [join(checkout, "dist/cli/main.js"), "serve", "team.mjs", "--stdio"];
  await client.connect(
    new StdioClientTransport({ command: process.execPath, args, env: { ...process.env }, stderr: "ignore" }),
  );
  onTestFinished(() => client.close());
  const { structuredContent } = await client.callTool({ name: "team", arguments: { message: "Pay" } });
  expect([structuredContent.reply, elicit.mock.calls.length, client.onerror.mock.calls]).toEqual([
    "It is paid.",
    1,
    [],
  ]);
});

test.runIf(hasBrowser)(
  "the support desk's page, with useChat: streaming, a reload in mid-answer, an approval",
  async () => {
    const { open, opened } = gate();
    const answers = [
      { name: "transfer_to_Orders" },
      { name: "list_orders" },
      ["Your kettle has shipped,", opened, " and is due on Friday."],
      { name: "transfer_to_Billing" },
      { name: "refund", arguments: { order: 1057 } },
      "Order 1057 is refunded.",
    ];
    const model = await startModel(({ number }) => answers[number - 1]);
    const { url } = await withAddress(tsx([join(checkout, "examples/support/web/server.ts")], { env: { PORT: "0" } }));
    const page = await openPage(url);
    const replies = page.locator(".assistant p");
    await page.getByRole("button", { name: "Where is my kettle?" }).click();
    await textOf(replies).toBe("Your kettle has shipped,");
    await page.reload();
    await textOf(replies).toBe("Your kettle has shipped,");
    open();
    await textOf(replies).toBe("Your kettle has shipped, and is due on Friday.");

    await page.getByRole("button", { name: "Send" }).waitFor();
    await page.getByLabel("Message").fill("Please refund order 1057.");
    await page.getByRole("button", { name: "Send" }).click();
    await textOf(page.locator("section code")).toBe('refund {"order":1057}');
    await page.reload();
    await page.getByRole("button", { name: "Approve" }).click();
    await textOf(page.locator(".assistant").last()).toBe("refund: doneBillingOrder 1057 is refunded.");
    expect([readFileSync("storage/shop.json", "utf8").includes("refunded"), model.requests.length]).toEqual([true, 6]);

    await page.getByRole("button", { name: "Send" }).waitFor();
    await page.getByLabel("Message").fill("My card is 4111 1111 1111 1111");
    await page.getByRole("button", { name: "Send" }).click();
    await textOf(page.getByRole("alert")).toContain("This message cannot be answered.");
  },
);
