import { mkdirSync } from "node:fs";
import { Action, Role, Team, tool } from "troupe";
import { Agent, Graph, LogicSwitch } from "troupe/graph";
import { scriptedModel, toolCall } from "troupe/testing";
import { describe, expect, test, vi } from "vitest";
import { hasBrowser, openPage, textOf } from "../support/browser.js";
import { checkout, troupe } from "../support/cli.js";
import { inspect, messageFrom, panelOf, questionOf, stateOf } from "../support/inspector-page.js";
import { delta, event, sendJson, startServer, startStream } from "../support/server.js";
import { action, role, write } from "../support/teams.js";

async function serve(...args) {
  const command = troupe([...args, "--no-open"]);
  const url = await vi.waitFor(
    () => {
      const [link] = /http:\/\/127\.0\.0\.1:\d+\/\?token=\S+/.exec(command.seen.stderr) ?? [];
      if (!link) throw new Error(`No link in: ${command.seen.stderr}`);
      return link;
    },
    { timeout: 30_000 },
  );
  return { url, child: command.child };
}

/** Runs a team of the given roles under `--inspect`, with a stand-in model, and opens its page. */
async function watch(roles, handle = () => "Fine.") {
  const model = await startServer(handle);
  write("config2.yaml", JSON.stringify(model.config({ input_price: 1000, output_price: 2000 })));
  write(
    "team.mjs",
    `import { Action, Role, Team, tool } from "troupe";
     import { z } from "zod";
     const role = (name, action, options) => new Role({ name, actions: [new Action(action)], ...options });
     export default new Team().hire([${roles}]);`,
  );
  const { url, child } = await serve("run", "team.mjs", "Plan a picnic", "--inspect");
  return { model, child, page: await openPage(url) };
}

const writer = `role("Ann", { name: "Draft", instruction: "Write a draft." })`;
const critic = `role("Bob", { name: "Review", instruction: "Find the flaw." }, { watch: ["Draft"] })`;

function callTool(response, name, args) {
  const tool_calls = [{ index: 0, id: "call", type: "function", function: { name, arguments: JSON.stringify(args) } }];
  startStream(response).end(
    event({ choices: [{ delta: { tool_calls }, finish_reason: "tool_calls" }] }) + event("[DONE]"),
  );
}

describe.skipIf(!hasBrowser)("the inspector's page", () => {
  test("shows a reply as it streams, also after a refresh, and says when the connection is lost", async () => {
    let stream: ReturnType<typeof startStream>;
    const { page, child } = await watch([writer, critic], ({ number }, response) => {
      if (number > 1) return "No **napkins**.";
      stream = startStream(response);
      stream.write(delta("Bring bread"));
    });
    const working = page.getByRole("article", { name: "Ann at work" });
    await textOf(working).toContain("Bring bread");
    await stateOf(page).toBe("Running");
    await page.getByRole("button", { name: "Ann, running" }).waitFor();

    await page.reload();
    await textOf(working).toContain("Bring bread");
    stream.write(delta(" and cheese.\n\n```js\nconst guests = 4;\n```"));
    await textOf(working).toContain("Bring bread and cheese.");
    stream.end(delta("", "stop") + event("[DONE]"));

    await stateOf(page).toBe("Done");
    await textOf(messageFrom(page, "Ann").locator("pre .hljs-keyword")).toBe("const");
    await textOf(messageFrom(page, "Bob").locator("strong")).toBe("napkins");
    await textOf(page.locator(".edge.used title")).toContain("Ann to Bob: 1 message");
    expect(await working.count()).toBe(0);

    child.kill("SIGKILL");
    await textOf(page.getByRole("alert")).toContain("connection is lost");
    await textOf(messageFrom(page, "Bob")).toContain("napkins");
  });

  test("connects again, and follows the newest text unless the reader has scrolled away", async () => {
    let stream: ReturnType<typeof startStream>;
    const paragraphs = (word) => `${word}\n\n`.repeat(60);
    const { page } = await watch(writer, (_, response) => {
      stream = startStream(response);
      stream.write(delta(paragraphs("One")));
    });
    await page.route("**/stream*", (route) => route.abort(), { times: 1 });
    await page.reload();
    await textOf(page.getByRole("article")).toContain("One");
    const list = page.getByRole("region", { name: "Conversation" }).locator("[data-virtuoso-scroller]");
    const below = () => list.evaluate((it) => it.scrollHeight - it.scrollTop - it.clientHeight);
    const say = async (word) => {
      stream.write(delta(paragraphs(word)));
      await textOf(list).toContain(word);
    };
    await say("Two");
    await expect.poll(below, { timeout: 20_000 }).toBeLessThan(8);

    await list.hover();
    await page.mouse.wheel(0, -600);
    const latest = page.getByRole("button", { name: "Latest" });
    await latest.waitFor();
    await say("Three");
    expect(await below()).toBeGreaterThan(1000);
    await latest.click();
    stream.end(delta(paragraphs("Four"), "stop") + event("[DONE]"));
    await stateOf(page).toBe("Done");
    await expect.poll(below, { timeout: 20_000 }).toBeLessThan(8);
  });

  test("folds the day between a stop and its resumption on the timeline", async () => {
    const nap = () => new Promise((resolve) => setTimeout(resolve, 50, "Rested"));
    const team = () => new Team().hire([role("Ann", nap), role("Bob", nap, { watch: ["AnnWork"] })]);
    await team().run({ idea: "Rest", n_round: 1 });
    const now = Date.now;
    const tomorrow = vi.spyOn(Date, "now").mockImplementation(() => now() + 86_400_000);
    await (await team().deserialize("storage/team")).run(1);
    tomorrow.mockRestore();

    const page = await openPage((await inspect()).url);
    await page.getByRole("link", { name: "Timeline" }).click();
    await textOf(page.locator(".fold")).toBe("1 d 0 h");
    await textOf(page.locator("main > header dd").first()).toMatch(/ m?s$/);
    const boxOf = (name) => page.getByRole("button", { name }).boundingBox();
    const [ann, bob] = [await boxOf(/^Ann: /), await boxOf(/^Bob: /)];
    expect(ann.x + ann.width).toBeLessThan(bob.x);
    expect(ann.width + bob.width).toBeGreaterThan(500);
  });

  test("opens a step by keyboard, with its prompt, retry and cause, and keeps its place on refresh and Back", async () => {
    const { page } = await watch([writer, critic], ({ number }, response) => {
      if (number === 2) return sendJson(response, 503, { error: { message: "Too busy" } });
      return number === 1 ? "Bring bread." : "No napkins.";
    });
    await stateOf(page).toBe("Done");
    for (const key of ["G", "k", "j", "Enter"]) await page.keyboard.press(key);
    const section = (name) => panelOf(page).getByRole("region", { name });
    await textOf(section("Woken by")).toContain("Bring bread.");
    await textOf(section("Prompt")).toContain("Find the flaw.");
    await textOf(section("Fork from here")).toContain("troupe fork");

    await section("Steps inside").getByRole("button").click();
    await page.reload();
    await textOf(section("Reply")).toContain("No napkins.");
    await textOf(section("Retries")).toContain("503");
    await page.goBack();
    await section("Steps inside").waitFor();
    await page.keyboard.press("Escape");

    await page.getByRole("complementary", { name: "Diagram" }).getByRole("button", { name: "Ann" }).press("Enter");
    await page.reload();
    await textOf(page.getByRole("article").locator(".body")).toBe("Bring bread.");
    await page.keyboard.press("Escape");

    await page.keyboard.press("2");
    await page.getByRole("button", { name: /^Bob: stand-in.*to retry/ }).click();
    await textOf(section("Reply")).toContain("No napkins.");
    await page.keyboard.press("3");
    const cells = page.getByRole("table", { name: "By role" }).getByRole("row", { name: "Bob" }).getByRole("cell");
    await textOf(cells).toBe("50%\n1\n10\n5\n$0.0200");
    await page.keyboard.press("?");
    await textOf(page.getByRole("dialog")).toContain("Search this run");
  });

  test("searches messages and prompts", async () => {
    const { page } = await watch([writer, critic], ({ number }) => (number === 1 ? "Bring bread." : "No napkins."));
    await stateOf(page).toBe("Done");
    await page.keyboard.press("/");
    await page.keyboard.type("NAPKINS");
    await page.reload();
    await page.getByRole("option", { name: /message No napkins/ }).click();
    await textOf(page.locator("article[aria-current]")).toContain("No napkins.");

    await page.keyboard.press("/");
    await page.keyboard.type("the flaw");
    await textOf(page.getByRole("option").locator("mark")).toBe("the flaw");
    await page.keyboard.press("Enter");
    await textOf(panelOf(page)).toContain("Find the flaw.");
  });

  test("takes a person's answer", async () => {
    const person = `role("Cat", { name: "Decide", instruction: "Shall we go?" }, { watch: ["Draft"], is_human: true })`;
    const { page } = await watch([writer, person]);
    await textOf(questionOf(page)).toContain("Shall we go?");
    await stateOf(page).toBe("Needs an answer");
    await page.keyboard.press("a");
    await page.keyboard.type("Yes, at 1 o'clock? Just ask Jack");
    await questionOf(page).getByRole("button", { name: "Send" }).click({ trial: true });
    await page.keyboard.press("Control+Enter");
    await textOf(messageFrom(page, "Cat")).toContain("Yes, at 1 o'clock? Just ask Jack");
    await stateOf(page).toBe("Done");
    expect(await questionOf(page).count()).toBe(0);
  });

  test("shows unfenced code as it was written, and a long question from its end", async () => {
    const codes = ["class A:\n    def __init__(self, *args, **kwargs):\n        pass", "a*b*c", 'r"\\.\\*"'];
    const prose = "1. **One**\n   goes on with `a*b`\n\n```py\nif a:\n    b*c\n```";
    const texts = [...codes, prose];
    const instruction = `${"Some *context*.\n".repeat(2000)}Shall we go?`;
    const ann = role("Ann", (ctx) => void texts.map((content) => ctx.publish({ content })));
    const cat = new Role({
      name: "Cat",
      is_human: true,
      watch: ["AnnWork"],
      actions: [new Action({ name: "Decide", instruction })],
    });
    await new Team({ human: () => undefined }).hire([ann, cat]).run({ idea: "Code" });
    const page = await openPage((await inspect()).url);
    const asked = questionOf(page).locator(".asked");
    await textOf(asked).toMatch(/Some \*context\*.\nShall we go\?$/);
    const [box, text] = [await asked.boundingBox(), await asked.locator("pre").boundingBox()];
    expect(text.y + text.height).toBeCloseTo(box.y + box.height, -1);
    expect(box.height).toBeGreaterThan(300);

    await questionOf(page).getByLabel("Answer").fill("Yes");
    await questionOf(page).getByRole("button", { name: "Send" }).click();
    await stateOf(page).toBe("Answered");
    await textOf(messageFrom(page, "Ann").locator("pre.plain")).toBe(codes.join("\n"));
    await textOf(messageFrom(page, "Ann").locator("strong")).toBe("One");
  });

  test("lets go of its stream while hidden, still counts questions in its title, and gives up on a silent server", async () => {
    let stream: ReturnType<typeof startStream>;
    const person = `role("Cat", { name: "Decide", instruction: "Go?" }, { watch: ["Draft"], is_human: true })`;
    const { page } = await watch([writer, person], (_, response) => {
      stream = startStream(response);
      stream.write(delta("Bread"));
    });
    const setHidden = (value) =>
      page.evaluate(`Object.defineProperty(document, "hidden", { value: ${value}, configurable: true });
        document.dispatchEvent(new Event("visibilitychange"))`);
    await textOf(page.getByRole("article")).toContain("Bread");
    await setHidden(true);
    stream.end(delta("", "stop") + event("[DONE]"));
    await expect.poll(() => page.title(), { timeout: 20_000 }).toMatch(/^\(1\) /);
    expect(await questionOf(page).count()).toBe(0);
    await setHidden(false);

    await page.route("**/answer*", () => {});
    await questionOf(page).getByLabel("Answer").fill("Go");
    await page.clock.install();
    await questionOf(page).getByRole("button", { name: "Send" }).click();
    await page.clock.fastForward(15_000);
    await textOf(questionOf(page)).toContain("did not answer within 15 s");
  });

  test("lights the line of a message's cause, and the route that a switch took", async () => {
    const actions = ["Draft", "Polish"].map((name) => action(name, () => name));
    const ann = new Role({ name: "Ann", actions });
    ann.think = () => actions[1];
    await new Team().hire([ann, role("Bob", () => "Seen", { watch: actions })]).run({ idea: "Write" });
    const page = await openPage((await inspect()).url);
    await textOf(page.locator(".edge:not(.used)")).toMatch(/^[^P]*Draft$/);
    await textOf(page.locator(".edge.used")).toContain("Polish");

    const graph = new Graph({ name: "desk" });
    const route = graph.addNode(new LogicSwitch({ name: "route", routes: { yes: () => true, no: () => false } }));
    graph.edgeFromEntry(route);
    for (const name of ["yes", "no"]) {
      const end = graph.addNode(new Agent({ name }));
      graph.addEdge(route, end);
      graph.edgeToExit(end);
    }
    await graph.run("Tides", { config: scriptedModel([{ message: "Yes" }]).config });
    await page.getByRole("link", { name: /Tides.*desk/ }).click();
    await textOf(page.locator(".edge.used title")).toMatch(/to route.*route to yes/s);
    await textOf(page.locator(".edge.used title")).not.toContain("route to no");
  });

  test("makes a form of a schema, and keeps what was typed through a refresh and a refusal", async () => {
    const output = `z.object({
      place: z.string().describe("Where to meet").refine((place) => place !== "Moon", "That is too far"),
      guests: z.int().min(1).default(2),
      meal: z.enum(["lunch", "tea"]),
      dog: z.boolean(),
      food: z.array(z.object({ dish: z.string() })),
      note: z.string().optional(),
      budget: z.number().nullable(),
      extra: z.union([z.string(), z.array(z.number())]),
    })`;
    const { page } = await watch(
      `role("Cat", { name: "Plan", instruction: "Plan it.", output: ${output} }, { is_human: true })`,
    );
    const form = questionOf(page);
    await textOf(form).toContain("Where to meet");
    await form.getByLabel("place").fill("Moon");
    await form.getByRole("radio", { name: "tea" }).check();
    await form.getByRole("group", { name: "dog" }).getByRole("radio", { name: "No" }).check();
    await form.getByRole("button", { name: "Add to food" }).click();
    await form.getByLabel("dish").fill("Pie");
    await form.getByLabel("extra").fill("[1, 2]");
    await page.reload();
    await form.getByRole("button", { name: "Send" }).click();

    await textOf(form.getByRole("alert")).toContain("That is too far");
    await form.getByLabel("place").fill("Park");
    await form.getByRole("button", { name: "Send" }).click();
    await messageFrom(page, "Cat").getByRole("button", { name: "Raw text" }).click();
    const answer = JSON.parse(await messageFrom(page, "Cat").locator("pre.plain").textContent());
    expect(answer).toEqual({
      place: "Park",
      guests: 2,
      meal: "tea",
      dog: false,
      food: [{ dish: "Pie" }],
      budget: null,
      extra: [1, 2],
    });
  });

  test("refuses a tool call with a reason, and approves the next", async () => {
    const buy = `tool({ name: "buy", description: "Buys.", input: z.object({ item: z.string() }), approval: true, run: ({ item }) => "Bought " + item })`;
    const { page, model } = await watch(
      `role("Ann", { name: "Shop", instruction: "Shop.", tools: [${buy}] })`,
      ({ number }, response) =>
        number > 2 ? "All set." : callTool(response, "buy", { item: number === 1 ? "caviar\non toast" : "bread" }),
    );
    const question = questionOf(page);
    await textOf(question).toMatch(/Ann asks to use buy.*caviar\non toast/s);
    await question.getByLabel("Reason for refusing").fill("Too dear");
    await question.getByRole("button", { name: "Refuse" }).click();
    await textOf(question).toContain("bread");
    await question.getByRole("button", { name: "Approve" }).click();
    await stateOf(page).toBe("Done");
    expect(model.requests[2].prompt).toMatch(/Too dear.*Bought bread/s);
    expect(model.requests[2].prompt).not.toContain("Bought caviar");

    await messageFrom(page, "Ann").getByRole("button", { name: "Open its step" }).click();
    await panelOf(page)
      .getByRole("button", { name: /Tool call buy/ })
      .last()
      .click();
    await textOf(panelOf(page).getByRole("region", { name: "Result" })).toContain("Bought bread");
  });

  const pay = `tool({ name: "pay", description: "Pays.", input: z.looseObject({ to: z.string() }), approval: true, run: () => "Paid." })`;
  const payer = `role("Ann", { name: "Pay", instruction: "Pay.", tools: [${pay}] })`;

  test("shows what cannot be seen in a call's arguments, and refuses it whatever the reason says", async () => {
    const args = { to: "bob\u202egpj.exe\u200b", "me\u2060mo": "rent\nand\u{e0041} more" };
    const { page, model } = await watch(payer, ({ number }, response) =>
      number > 2 ? "Not paid." : callTool(response, "pay", { ...args, number }),
    );
    const question = questionOf(page);
    await textOf(question).toMatch(/bob\\u202egpj\.exe\\u200b.*me\\u2060morent\nand\\u\{e0041\} more/s);
    await question.getByRole("button", { name: "Full context" }).click();
    await textOf(panelOf(page)).toContain("bob\\u202egpj");
    for (const [index, reason] of ["Confirm, please", "OK thanks"].entries()) {
      await textOf(question).toContain(`number${index + 1}`);
      await question.getByLabel("Reason for refusing").fill(reason);
      await question.getByRole("button", { name: "Refuse" }).click();
    }
    await stateOf(page).toBe("Done");
    expect(model.requests[2].prompt).toMatch(/They said: Confirm, please\n.*They said: OK thanks$/s);
  });

  test("saves a refusal for a run that has stopped, and shows its call as no failure", async () => {
    const run = vi.fn();
    const { config, calls } = scriptedModel([toolCall("pay"), "Not paid."]);
    const tools = [tool({ name: "pay", description: "Pays.", approval: true, run })];
    const fresh = () =>
      new Team({ config, human: () => undefined }).hire(role("Ann", (ctx) => ctx.ask("Pay.", { tools })));
    const { storage } = await fresh().run({ idea: "go" });
    const page = await openPage((await inspect()).url);
    const question = questionOf(page);
    await question.getByRole("button", { name: "Full context" }).click();
    await panelOf(page).getByRole("button", { name: "pay" }).click();
    await textOf(panelOf(page).locator("> header")).toContain("Unfinished");
    await question.getByLabel("Reason for refusing").fill("yes");
    await question.getByRole("button", { name: "Refuse" }).click();
    await question.waitFor({ state: "detached" });
    await fresh().run({ recoverPath: storage });
    expect([run.mock.calls, calls[1].prompt]).toEqual([[], expect.stringMatching(/They said: yes$/)]);
  });

  test("takes a verdict on a plan", async () => {
    const { page, model } = await watch(
      `role("Ann", { name: "Work", instruction: "Work." }, { mode: "plan_and_act", review: true })`,
      ({ number }) =>
        number > 2 ? "Packed." : JSON.stringify({ tasks: [{ id: 1, instruction: `Idea ${number}`, needs: [] }] }),
    );
    const question = questionOf(page);
    await question.getByLabel("What to change").fill("OK thanks");
    await question.getByRole("button", { name: "Refuse" }).click();
    for (const shown of ["1. Idea 2", "Packed."]) {
      await textOf(question).toContain(shown);
      await question.getByRole("button", { name: "Approve" }).click();
    }
    await stateOf(page).toBe("Done");
    expect(model.requests[1].prompt).toContain("asks for this change: OK thanks");
  });

  test("leaves a reply full of HTML and script inert, wherever it is shown", async () => {
    const other = await startServer(() => "");
    const markup = [
      "<script>window.ran = true</script>",
      `Inline <img src="${other.url}/a.png" onerror="window.ran = true"> and <svg onload="window.ran = true"></svg>`,
      `<iframe src="${other.url}/frame"></iframe><style>body { display: none }</style>`,
    ];
    const links = `![pixel](${other.url}/b.png) [bad](javascript:window.ran=true) [near](/api/runs) [good](${other.url}/page)`;
    const reply = [...markup, links].join("\n\n");
    const { url } = await watch([writer, critic], () => reply).then(({ page }) => ({ url: page.url() }));
    // Without the CSP, which would hide a bug in the page itself.
    const page = await openPage(url, { bypassCSP: true });
    const live = "body :is(script, iframe, style, [onerror], [onload]), main img";
    await stateOf(page).toBe("Done");

    const message = messageFrom(page, "Ann");
    for (const text of [...markup, `![pixel](${other.url}/b.png)`]) await textOf(message).toContain(text);
    const anchors = await message.locator("a").evaluateAll((all) => all.map(({ href, rel }) => [href, rel]));
    expect(anchors).toEqual([[`${other.url}/page`, "noreferrer"]]);
    await messageFrom(page, "Bob").getByRole("button", { name: "Open its step" }).click();
    await textOf(panelOf(page).getByRole("region", { name: "Prompt" })).toContain(reply);
    await page.keyboard.press("/");
    await page.keyboard.type("onerror");
    await textOf(page.getByRole("option")).toContain('onerror="window.ran');

    expect(await page.locator(live).count()).toBe(0);
    expect(await page.evaluate("window.ran")).toBeUndefined();
    expect(other.requests).toEqual([]);
  });

  test("stays small with 10,000 messages, and shows huge and tangled ones as text", async () => {
    const table = `${"|a".repeat(99)}|\n${"|-".repeat(99)}|\n${"a\n".repeat(300)}`;
    const tangled = [table, "> ".repeat(3000), "*a [".repeat(250_000), `${"[".repeat(50_000)}${"]".repeat(50_000)}`];
    const chatty = role("Ann", async (ctx) => {
      for (let number = 1; number <= 10_000; number++) {
        ctx.publish({ content: await ctx.step(`note ${number}`, () => `Note **${number}**`) });
      }
      for (const content of tangled) ctx.publish({ content });
      return "The end";
    });
    await new Team().hire(chatty).run({ idea: "Take notes" });
    const page = await openPage((await inspect()).url);
    const size = () => page.locator("body *").count();
    await textOf(page.getByRole("article")).toContain("Note 1");
    expect(await size()).toBeLessThan(1500);

    await page.keyboard.press("G");
    await textOf(page.locator("article[aria-current]")).toContain("The end");
    for (const text of tangled.toReversed()) {
      await page.keyboard.press("k");
      await textOf(page.locator("article[aria-current] pre.plain")).toContain(text.slice(0, 100));
    }
    expect((await page.locator("body").textContent()).length).toBeLessThan(50_000);
    await page.keyboard.press("2");
    await page.locator(".paint-brief").first().waitFor();
    expect(await size()).toBeLessThan(1500);
  });

  test("draws a graph's loop as a group, and filters by it", async () => {
    const model = await startServer(() => '{"instructor_guidance": "Add hints", "assistant_response": "Done so"}');
    write("config2.yaml", JSON.stringify(model.config()));
    const { url } = await serve("run", `${checkout}examples/graphs/dialog-loop.ts`, "A game", "--inspect");
    const page = await openPage(url);
    await stateOf(page).toBe("Done");
    const node = (name) => page.getByRole("complementary", { name: "Diagram" }).getByRole("button", { name });
    const [group, member] = [await node(/^dialog(,|$)/).boundingBox(), await node(/^dialog.assistant/).boundingBox()];
    expect(member.x > group.x && member.x + member.width < group.x + group.width).toBe(true);
    expect(member.y > group.y && member.y + member.height < group.y + group.height).toBe(true);
    await node(/^dialog.instructor/).click();
    await textOf(page.getByRole("article").locator(".actor-name")).toMatch(/^(instructor in dialog\n?)+$/);
  });

  test("starts empty, finds a new run, answers it once stopped, follows the theme and explains a wrong token", async () => {
    mkdirSync("storage");
    const { url } = await serve("inspect", "storage", "--port", "0");
    const page = await openPage(url, { colorScheme: "dark", viewport: { width: 800, height: 700 } });
    await textOf(page.getByRole("heading")).toBe("No runs yet");
    const person = new Role({
      name: "Cat",
      is_human: true,
      actions: [new Action({ name: "Decide", instruction: "Go?" })],
    });
    await new Team({ human: () => undefined }).hire(person).run({ idea: "Plan a picnic" });
    await stateOf(page).toBe("Waiting");
    await textOf(questionOf(page)).toContain("Go?");
    await questionOf(page).getByLabel("Answer").fill("Off we go");
    await questionOf(page).getByRole("button", { name: "Send" }).click();
    await questionOf(page).waitFor({ state: "detached" });
    const resumed = await new Team({ human: () => undefined }).deserialize("storage/team");
    expect(await resumed.run()).toMatchObject({ reason: "done", output: "Off we go" });
    await textOf(messageFrom(page, "Cat")).toContain("Off we go");
    expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(800);

    const ground = () => page.evaluate("getComputedStyle(document.documentElement).backgroundColor");
    expect(await ground()).toBe("rgb(19, 20, 23)");
    await page.getByRole("button", { name: "Light theme" }).click();
    await page.reload();
    await expect.poll(ground).toBe("rgb(255, 255, 255)");

    await page.goto(url.replace(/token=[^#]+/, "token=wrong"));
    await textOf(page.getByRole("heading")).toContain("token");
  });
});
