import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { evaluate, exact } from "troupe/evals";
import { describe, expect, test } from "vitest";
import { hasBrowser, openPage, textOf } from "../support/browser.js";
import { delta, event, sendStream, startStream } from "../support/server.js";
import { sharedStudio } from "../support/shared-studio.js";
import { role } from "../support/teams.js";

const imports = `import { Action, Role, Team, Threads, tool } from "troupe"; import { z } from "zod";\n`;
const plot = `<svg xmlns="http://www.w3.org/2000/svg" width="320" height="160"><script>alert(1)</script><path d="M20 140 100 90 180 110 300 20" fill="none" stroke="teal" stroke-width="3"/></svg>`;
const files = {
  "team.mjs": `${imports}import { writeFileSync } from "node:fs";
    class Save extends Action {
      async run(ctx) {
        const text = ctx.news.at(-1).content;
        const made = { "plan.txt": "The plan\\n" + text + "\\nThe end\\n", "plot.svg": ${JSON.stringify(plot)}, "page.html": "<script>alert(1)</script>", "big.log": "é line\\n".repeat(500000) };
        for (const [name, content] of Object.entries(made)) writeFileSync(ctx.workspace + "/" + name, content);
        return "Saved: " + text;
      }
    }
    export default () => new Team({ storage: false }).hire([
      new Role({ name: "Ann", actions: [new Action({ name: "Plan", instruction: "Plan it." })] }),
      new Role({ name: "Bob", actions: [new Action({ name: "Check", instruction: "Check it." })], watch: ["Plan"] }),
      new Role({ name: "Cy", actions: [new Save({ name: "Save" })], watch: ["Check"] }),
    ]);`,
  "graph.ts": `import { StateGraph } from "troupe/graph"; import { z } from "zod"; import { word } from "./_word.ts";
    export default new StateGraph({ name: "greet", state: z.object({ who: z.string().describe("Whom to greet"), times: z.number().int().default(2), text: z.string().optional() }) })
      .addNode("greet", ({ who, times }) => ({ text: (word + " " + who + "! ").repeat(times) }))
      .addNode("shout", ({ text }) => ({ text: text.toUpperCase() }))
      .setEntry("greet").addEdge("greet", "shout");`,
  "_word.ts": `export const word: string = "Hello";`,
  "flow.yaml": `vars:\n  TONE: calm\ngraph:\n  id: flow\n  initial_instruction: Name a topic.\n  start: [Writer]\n  nodes:\n    - id: Writer\n      type: agent\n      config:\n        role: Write in \${LANGUAGE_NAME}, in a \${TONE} tone.\n  edges: []\n`,
  "desk.mjs": `${imports}const refund = tool({ name: "refund", description: "Refunds.", input: z.object({ order: z.string() }), approval: true, run: ({ order }) => "Refunded " + order });
    class Reply extends Action {
      async run(ctx) {
        return ctx.news.at(-1).content === "Ask me." ? "You chose " + await ctx.askPerson("Which colour?") : super.run(ctx);
      }
    }
    export default new Threads(() => new Role({ name: "Sam", actions: [new Reply({ name: "Reply", instruction: "Help.", tools: [refund] })] }));`,
  "exits.mjs": `console.error("no database"); process.exit(7);`,
};

let isHolding = false;
const studio = sharedStudio(files, ({ body, prompt }, response) => {
  const last = body.messages.at(-1);
  if (isHolding && prompt.includes("Check it.")) return startStream(response).write(delta("Still thinking"));
  if (last.role === "tool") return sendStream(response, `Done. ${last.content}`);
  if (body.tools && /refund order/.test(last.content)) {
    const call = { index: 0, id: "c1", type: "function", function: { name: "refund", arguments: '{"order":"42"}' } };
    const chunk = { choices: [{ delta: { tool_calls: [call] }, finish_reason: "tool_calls" }] };
    return startStream(response).end(event(chunk) + event("[DONE]"));
  }
  const database = /Use (\w+) for it/.exec(prompt)?.[1];
  sendStream(response, database ? `I agree: ${database} is good.` : "Use Postgres for it.");
});

const open = (hash = "") => openPage(`${studio.url.href}#/${hash}`);
const button = (page, name) => page.getByRole("button", { name, exact: true });
const link = (page, name) => page.getByRole("link", { name, exact: true });
const status = (page) => textOf(page.locator(".run-header [role=status], .exchange [role=status]"));
const conversation = (page) => textOf(page.locator(".conversation"));
const attach = (page, name, text) =>
  page.locator("input[type=file]").setInputFiles({ name, mimeType: "text/plain", buffer: Buffer.from(text) });
async function download(page, name) {
  const [file] = await Promise.all([page.waitForEvent("download"), link(page, name).click()]);
  return file.path();
}

describe.runIf(hasBrowser)("the studio's page", { timeout: 180_000 }, () => {
  test("starts a team once, stops and resumes it, shows its files, forks it and compares the two", async () => {
    isHolding = true;
    const page = await open("home");
    await textOf(page.getByRole("alert")).toMatch(/exit code 7.*no database/s);
    await link(page, "Run team.mjs").click();
    expect(await page.getByLabel("Budget in dollars").inputValue()).toBe("1");
    await page.getByLabel("Idea").fill("Build a shop");
    await attach(page, "notes.txt", "It sells kettles.");
    await button(page, "Start").dblclick();
    await conversation(page).toContain("Still thinking");
    expect(studio.prompts[0]).toContain("It sells kettles.");
    await button(page, "Stop").click();
    await status(page).toBe("Cancelled");
    isHolding = false;
    await button(page, "Resume").click();
    await button(page.getByRole("dialog"), "Resume").click();
    await status(page).toBe("Done");
    expect(studio.prompts.filter((prompt) => prompt.includes("Plan it."))).toHaveLength(1);
    const runs = await studio.get("runs");
    expect(runs).toHaveLength(1);
    expect(JSON.parse(readFileSync(join(studio.folder, runs[0].location, "team.json"), "utf8")).run.budget).toEqual({
      dollars: 1,
    });

    symlinkSync(join(studio.folder, "config2.yaml"), join(studio.folder, "workspace/keys.yaml"));
    await link(page, "Workspace").click();
    await expect.poll(() => page.getByAltText("plot.svg").evaluate((image) => image.naturalWidth)).toBe(320);
    const preview = () => textOf(page.locator(".preview"));
    await page.getByTitle("page.html").click();
    await preview().toContain("<script>alert(1)</script>");
    await page.getByTitle("keys.yaml").click();
    await preview().toContain("does not lead to a place in the workspace");
    await page.getByTitle("big.log").click();
    await preview().toContain("Only its start is shown");
    expect(readFileSync(await download(page, "Download big.log"))).toHaveLength(4_000_000);
    execFileSync("tar", ["-xzf", await download(page, "Download all")]);
    expect(readFileSync("workspace/plan.txt", "utf8")).toBe("The plan\nI agree: Postgres is good.\nThe end\n");
    expect(existsSync("workspace/keys.yaml")).toBe(false);

    await page.getByRole("link", { name: /^Conversation/ }).click();
    await button(page.getByLabel("Message from Ann"), "Edit and fork").click();
    expect(await page.getByLabel("New text").inputValue()).toBe("Use Postgres for it.");
    await page.getByLabel("New text").fill("Use SQLite for it.");
    await button(page, "Fork").dblclick();
    await status(page).toBe("Forked");
    await button(page, "Run the fork").click();
    await button(page.getByRole("dialog"), "Resume").click();
    await status(page).toBe("Done");
    expect(await studio.get("runs")).toHaveLength(2);
    await link(page, "Compare with the original").click();
    await textOf(page.locator(".toolbar")).toContain("3 of 4 messages differ");
    await textOf(page.locator(".plain ins")).toBe("SQLite\nSQLite\nSQLite");
    await page.getByLabel("Only differences").check();
    expect(await page.locator(".messages").count()).toBe(3);
    await link(page.getByLabel("Views"), "Files").click();
    await textOf(page.locator(".diff :is(.removed, .added)")).toBe(
      "-I agree: Postgres is good.\n+I agree: SQLite is good.",
    );
  });

  test("makes a form of a graph's schema, follows a file that it imports, and edits a node's output", async () => {
    const page = await open("start?file=graph.ts");
    await page.getByLabel("who").fill("Ada");
    expect(await page.getByLabel("times").inputValue()).toBe("2");
    studio.write("_word.ts", 'throw new Error("no word today"); export const word = "";');
    await textOf(page.getByRole("alert")).toMatch(/no word today\n.*_word.ts:1/);
    expect(await button(page, "Start").isDisabled()).toBe(true);
    studio.write("_word.ts", 'export const word: string = "Welcome";');
    await button(page, "Start").click();
    await conversation(page).toContain("WELCOME ADA! WELCOME ADA!");
    await button(page.getByLabel("Message from greet"), "Edit and fork").click();
    expect(await page.getByLabel("New text").inputValue()).toBe("Welcome Ada! Welcome Ada! ");
    await page.getByLabel("New text").fill("Bye");
    await button(page, "Fork").click();
    await status(page).toBe("Forked");
    await conversation(page).toMatch(/Bye$/);
  });

  test("asks for a workflow's variables, and resumes with them once its budget is spent", async () => {
    const page = await open("start?file=flow.yaml");
    await page.getByLabel("Task").fill("Kettles");
    await textOf(page.locator("form")).toContain("Name a topic.");
    await page.getByLabel("An empty folder of its own").check();
    await page.getByLabel("LANGUAGE_NAME").fill("Dutch");
    await expect.poll(() => page.getByLabel("TONE").getAttribute("placeholder"), { timeout: 20_000 }).toBe("calm");
    await attach(page, "facts.txt", "They boil water.");
    await page.getByLabel("Budget in dollars").fill("0");
    await button(page, "Start").click();
    await status(page).toBe("Out of budget");
    await button(page, "Resume").click();
    expect(await page.getByLabel("LANGUAGE_NAME").inputValue()).toBe("Dutch");
    await button(page.getByRole("dialog"), "Resume").click();
    await status(page).toBe("Done");
    expect(studio.prompts.at(-1)).toMatch(/Write in Dutch, in a calm tone.*They boil water/s);
    await link(page, "Workspace").click();
    await textOf(page.locator(".workspace")).toMatch(
      /workspace-run-\w+ 1 file.*attachments\/facts.txt.*They boil water/s,
    );
  });

  test("chats with a thread, which remembers, and takes an approval after a stop, and switches threads", async () => {
    const page = await open("chat?file=desk.mjs");
    const say = async (text) => {
      await page.getByLabel("Message", { exact: true }).fill(text);
      await page.keyboard.press("Enter");
    };
    await attach(page, "order.txt", "Two kettles.");
    await say("My name is Ada.");
    await textOf(page.getByLabel("Message from Sam")).toContain("Use Postgres");
    await status(page).toBe("Done");
    await say("Please refund order 42.");
    await textOf(page.getByLabel("Open question")).toContain("Sam asks to use refund");
    expect(studio.prompts.at(-1)).toMatch(/My name is Ada.*Two kettles/s);
    await button(page, "Stop").click();
    await status(page).toBe("Cancelled");
    await button(page, "Resume").click();
    await status(page).toBe("Needs an answer");
    await button(page, "Approve").click();
    await textOf(page.getByLabel("Message from Sam")).toContain("Done. Refunded 42");
    await link(page, "Steps and cost").click();
    await link(page, "Open its chat").click();
    const own = textOf(page.getByLabel("Message from you"));
    await own.toBe("My name is Ada.Attached: order.txt\nPlease refund order 42.");

    const first = await page.getByLabel("Thread").inputValue();
    await link(page, "New").click();
    await own.toBe("");
    await say("Ask me.");
    await textOf(page.getByLabel("Open question")).toContain("Which colour?");
    await page.getByLabel("Open question").getByRole("textbox").fill("Teal");
    await button(page.getByLabel("Open question"), "Send").click();
    await textOf(page.getByLabel("Message from Sam")).toBe("SamYou chose Teal");
    await page.getByLabel("Thread").selectOption(first);
    await own.toMatch(/^My name is Ada.*order 42.$/s);
  });

  test("shows an eval beside its baseline, and opens a row's runs", async () => {
    const cases = ["Oslo", "Lima", "Rome"].map((city) => ({ id: city, input: `Spell ${city}`, expected: city }));
    const broken = () => Promise.reject(new Error("No judge today."));
    const picky = ({ expected }) => (expected === "Oslo" ? broken() : 1);
    const run = (name, wrong, baseline) =>
      evaluate(() => role("Quinn", ({ news }) => news[0].content.slice(6).replace(wrong, "Paris")), {
        cases,
        scorers: { exact: exact(), ...(baseline && { picky, broken }) },
        storage: join(studio.folder, "storage/evals", name),
        baseline,
      });
    await run("after", "Lima", (await run("before", "Rome")).storage);
    const page = await open("evals");
    await link(page, "after").click();
    await textOf(page.getByLabel("Scores")).toContain("1 better, 1 worse");
    await textOf(page.getByLabel("Scores")).toMatch(/picky1 .*It failed on 1 row, which the mean leaves out$/);
    await textOf(page.getByRole("alert")).toContain("The scorer broken failed on 3 of 3 runs");
    await page.getByRole("link", { name: "Failed" }).click();
    await textOf(page.locator("[aria-current] .count")).toBe("3");
    await page.getByRole("link", { name: "Worse" }).click();
    await textOf(page.locator("tbody td")).toMatch(
      /^exact 1 .*Lima\nexact 0 ↓.*broken: no score.*ParisThe scorer broken failed: No judge today.$/,
    );
    await link(page, "Open run").last().click();
    await conversation(page).toMatch(/Spell Lima.*Paris/s);
    await page.goBack();
    await link(page.getByRole("table"), "Compare").click();
    await textOf(page.locator(".plain :is(del, ins)")).toBe("Lima\nParis");
  });
});
