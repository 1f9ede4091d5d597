// What the page says of a run must be so.
import { cpSync } from "node:fs";
import { ServerResponse } from "node:http";
import { Action, Role, registerProvider, Team } from "troupe";
import { Agent, Graph } from "troupe/graph";
import { scriptedModel } from "troupe/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { fork } from "../../src/history/fork/fork.js";
import { valkeySource } from "../../src/inspector/valkey-source.js";
import { hasBrowser, openPage, textOf } from "../support/browser.js";
import { troupe } from "../support/cli.js";
import { deferred } from "../support/graphs.js";
import { buttonOf, inspect, isInView, messageFrom, openRuns, panelOf, stateOf } from "../support/inspector-page.js";
import { startServer } from "../support/server.js";
import { action, role, write } from "../support/teams.js";
import { hasValkey, useValkey } from "../support/valkey.js";

function chain(name, ...names) {
  const graph = new Graph({ name });
  const nodes = names.map((name) => graph.addNode(new Agent({ name })));
  graph.edgeFromEntry(nodes[0]);
  for (const [index, node] of nodes.slice(1).entries()) graph.addEdge(nodes[index], node);
  graph.edgeToExit(nodes.at(-1));
  return graph;
}

const saying = (...texts) =>
  new Team().hire(role("Ann", (ctx) => void texts.map((content) => ctx.publish({ content })))).run({ idea: "Say" });
const nodeOf = (page, name) => page.getByRole("complementary", { name: "Diagram" }).getByRole("button", { name });
const openRun = (page, idea) =>
  page.getByRole("navigation", { name: "Runs" }).getByRole("link", { name: idea }).click();
const expectInView = (locator) => expect.poll(() => isInView(locator), { timeout: 20_000 }).toBe(true);

describe.skipIf(!hasBrowser)("the inspector's page", () => {
  test("marks the action or node that was under way at a kill", async () => {
    /** Keeps the files as they are during a call by `caller`, which is what a kill leaves. */
    async function killDuring(caller, runnable, input) {
      const storage = `running/${caller}`;
      const { config } = scriptedModel(({ role }) => {
        if (role === caller)
          cpSync(storage, `storage/${caller}`, { recursive: true, filter: (at) => !/\.lock$/.test(at) });
        return { message: "Fine" };
      });
      await (runnable instanceof Team
        ? runnable.run({ idea: input, config, storage })
        : runnable.run(input, { config, storage }));
    }
    const actions = ["Draft", "Polish"].map((name) => new Action({ name, instruction: "Go." }));
    const ann = Object.assign(new Role({ name: "Ann", actions }), { think: () => actions[1] });
    await killDuring("Ann", new Team().hire(ann), "By a role");
    const nesting = role("Bob", async (ctx) => void (await ctx.run(chain("inner", "plan", "check"), "Go")));
    await killDuring("check", new Team().hire(nesting), "By a nested node");
    await killDuring("edit", chain("desk", "write", "edit", "print"), "By a node");

    const page = await openRuns();
    const halted = page.getByRole("article", { name: "was under way when the run was killed" });
    for (const [idea, shown, node] of [
      ["By a role", "AAnnPolishUnfinished", "Ann"],
      ["By a nested node", "BBob.checkUnfinished", "Bob"],
      ["By a node", "EeditUnfinished", "edit"],
    ]) {
      await openRun(page, idea);
      await textOf(halted).toBe(`${shown}It was under way when the run was killed.Open its step`);
      await stateOf(page).toBe("Killed");
      await nodeOf(page, new RegExp(`^${node},.*unfinished`)).waitFor();
    }
  });

  test("puts cost under its owner, with nested work, and shows it in the list", async () => {
    const usage = { inputTokens: 1000, outputTokens: 0 };
    const config = { llm: { api_type: "priced", model: "m", input_price: 10, output_price: 0 } };
    registerProvider("priced", {
      async complete(_, call) {
        call.text('{"message":"Fine"}');
        return { usage };
      },
    });
    const withGraph = (name) => role(name, async (ctx) => void (await ctx.run(chain("own", "draft", "check"), name)));
    const part = (number) => action(`Part${number}`, (ctx) => ctx.ask(`Part ${number}`));
    const fanOut = role("Cy", async (ctx) => {
      await Promise.all([ctx.ask("Own"), ...[1, 2, 3].map((number) => ctx.run(part(number)))]);
      await new Team({ config, storage: false }).hire(role("Dee", (ctx) => ctx.ask("Apart"))).run({ idea: "Apart" });
      return "All parts";
    });
    await new Team({ config }).hire([withGraph("Ann"), withGraph("Bob"), fanOut]).run({ idea: "Pay" });

    const page = await openRuns();
    await textOf(page.locator(".runs .spent")).toBe("$0.0900");
    await buttonOf(messageFrom(page, "Cy"), "Open its step").click();
    await textOf(panelOf(page).locator(".figures")).toMatch(/Tokens in4,000.*Cost\$0\.0400/);
    await buttonOf(page, "Close the step").click();
    await page.keyboard.press("3");
    const cells = page.getByRole("table", { name: "By role" }).locator("tbody :is(.actor-name, td:last-child)");
    const graphOf = (name) => `${name} $0.0200 ${name}.draft $0.0100 ${name}.check $0.0100`;
    await textOf(cells).toBe(`Cy $0.0400 ${graphOf("Ann")} ${graphOf("Bob")} $0.0100`.replaceAll(" ", "\n"));
  });

  test("keeps each character that is not plainly a mark of Markdown, and copies a long block whole", async () => {
    const kept = [
      "需要3~5天，测试7~9天",
      "3~~5天，7~~9天",
      "长*宽*高, 2**n + 3**m and src/**/a/**/b",
      "_private_ and __FILE__ in C:\\_old",
      "&lt;b&gt; is &#53;",
      "it`s 5 o`clock",
      "a[0](5) <a:b> me@example.org ![a](b 'c')",
      "> 5 items",
      ">= 3",
      "# of users: 5",
      "Total\n=",
      "See [1] and [^7].\n\n[1]: first\n[^7]: second",
      "3. three\n7. seven\n7. again",
      "2024. A year\n\n007) Bond",
      "+ 5\n- 3\n* 2",
      "| a |\n|---|\n| 1 | 2 |",
    ];
    const code = Array.from({ length: 700 }, (_, line) => `let a${line} = 1234567;\n`.padStart(20)).join("");
    await saying(
      `\`\`\`js\n${code}\`\`\`\nDone.`,
      kept.join("\n\nAnd\n\n"),
      "## Plan\n\n这是**重点**内容, *soft*, ~~old~~\n\n> Said\n\n1. One\n   - Inner\n10. Ten\n\n```py title=a.py\nx\n```",
    );
    const permissions = ["clipboard-read", "clipboard-write"];
    const page = await openRuns({ permissions, viewport: { width: 1400, height: 6000 } });
    const [long, literal, formatted] = [0, 1, 2].map((at) => messageFrom(page, "Ann").nth(at).locator(".prose"));
    const compact = (text) => text.replace(/\s+/g, " ").trim();
    await literal.locator("li").first().waitFor();
    expect(compact(await literal.innerText())).toBe(compact(kept.join(" And ")));
    await textOf(formatted.locator("h2, strong, em, del, blockquote p")).toBe("Plan\n重点\nsoft\nold\nSaid");
    await textOf(formatted).toContain("py title=a.py");

    await textOf(long).toContain("Show more");
    await buttonOf(long, "Copy the code").click();
    await buttonOf(long, "Copied").waitFor();
    expect(await page.evaluate("navigator.clipboard.readText()")).toBe(code);
  });

  test("gives a command that resumes with the same limits and variables", async () => {
    write(
      "team.mjs",
      `import { Action, Role, Team } from "troupe";
       class Echo extends Action { run(ctx) { return "Round " + ctx.round; } }
       export default new Team().hire(["Ann", "Bob"].map((name) => new Role({ name, actions: [Echo], watch: ["UserRequirement", Echo] })));`,
    );
    const nodes = [{ id: "Ask", type: "human", config: { description: `Well, \${WHO}?` } }];
    const key = "sk-made-up-1234567890abcdef";
    const { url } = await startServer(() => "Fine");
    nodes.push({ id: "Use", type: "agent", config: { name: "stand-in", base_url: url, api_key: `\${MINE}` } });
    const edges = [{ from: "Ask", to: "Use" }];
    write("ask.yaml", JSON.stringify({ graph: { id: "ask", start: ["Ask"], nodes, edges } }));
    await Promise.all([
      troupe(["run", "team.mjs", "Rounds", "--n-round", "2", "--investment", "5"]),
      troupe([
        "run",
        "ask.yaml",
        "Variables",
        "--var",
        "WHO=Ann",
        "--var",
        "DB_PASSWORD=hunter2",
        "--var",
        `MINE=${key}`,
      ]),
    ]);
    const ask = (ctx) => ctx.ask("One").then(() => ctx.ask("Two"));
    const { config } = scriptedModel(() => "Fine");
    await new Team({ config })
      .hire(role("Ann", ask))
      .run({ idea: "Calls", budget: { calls: 1 }, storage: "storage/c" });
    await fork("storage/team", { round: 2, edits: [] }, "forks/one").then(({ command }) =>
      expect(command).toEqual(["run", "team.mjs", "--investment", "5"]),
    );

    const page = await openRuns();
    for (const [idea, command] of [
      ["Rounds", /troupe run team.mjs --recover-path \S+ --n-round 2 --investment 5$/],
      ["Variables", /troupe run ask.yaml --var WHO=Ann --var DB_PASSWORD=\.\.\. --var MINE=\.\.\. --recover-path \S+$/],
      ["Calls", /troupe run FILE --recover-path storage.c --max-calls 2$/],
    ]) {
      await openRun(page, idea);
      await textOf(page.locator(".notes li")).toMatch(command);
    }
    await openRun(page, "Rounds");
    await textOf(page.locator(".notes li")).toContain("team.mjs");
    await troupe((await page.locator(".notes li").textContent()).split(" ").slice(3));
    await textOf(page.locator(".tabs .count")).toBe("9");
  });

  test("shows where a fork came from, and only its own time", async () => {
    const team = () => new Team().hire([role("Ann", () => "One"), role("Bob", () => "Two", { watch: ["AnnWork"] })]);
    await team().run({ idea: "Count" });
    const now = Date.now;
    const later = vi.spyOn(Date, "now").mockImplementation(() => now() + 600_000);
    onTestFinished(() => later.mockRestore());
    const { storage } = await fork("storage/team", { round: 2, edits: [] });
    later.mockRestore();

    const page = await openRuns();
    const time = page.locator("main > header dd").first();
    await stateOf(page).toBe("Forked");
    await textOf(page.locator(".runs .badge")).toBe("Forked\nDone");
    await textOf(page.locator(".origin")).toMatch(/Forked from run \w+ at round 2/);
    await textOf(time).toBe("0 ms");
    await team().run({ recoverPath: storage });
    await stateOf(page).toBe("Done");
    await textOf(time).toMatch(/^[\d.]+ m?s$/);
    await page.locator(".origin a").click();
    await textOf(page.locator(".runs [aria-current] .name")).not.toContain("fork");
  });

  test("opens a search hit in view, and links a failure to its step", async () => {
    const filler = "The tide comes in and the tide goes out.\n".repeat(400);
    const { config } = scriptedModel(({ role }) => {
      if (role === "Bob") throw new Error("The quota of kelp is used up");
      return "Fine";
    });
    const ann = role("Ann", async (ctx) => {
      for (const animal of ["otters", "seals"])
        await ctx.ask(`${filler}Now count the ${animal} of the bay.\n${filler}`);
      for (let note = 0; note < 30; note++) ctx.publish({ content: `Note ${note}` });
      return `${filler}A **walrus** at last.\n${filler}`;
    });
    const bob = role("Bob", (ctx) => ctx.ask("Go"), { watch: ["AnnWork"] });
    await expect(new Team({ config }).hire([ann, bob]).run({ idea: "Count" })).rejects.toThrow("quota");

    const page = await openRuns();
    await nodeOf(page, /^Bob,.*failed/).click();
    await textOf(panelOf(page).locator(".callout.bad")).toContain("quota of kelp");
    await page.keyboard.press("Escape");
    await buttonOf(page, "Latest").click();
    const failure = page.getByRole("article", { name: "Bob failed" });
    await textOf(failure).toContain("quota of kelp");
    await buttonOf(failure, "Open its step").click();
    await textOf(panelOf(page).locator("> header")).toMatch(/BobWork.*Failed/);

    for (const [words, where] of [
      ["count the seals of", "prompt"],
      ["quota of kelp", "error"],
      ["Note 2", "message"],
      ["walrus", "message"],
    ]) {
      await page.keyboard.press("/");
      await page.getByRole("combobox").fill(words);
      await page
        .getByRole("option", { name: new RegExp(`${where} .*${words}`) })
        .first()
        .click();
      await textOf(page.locator("mark.found")).toBe(words);
      await expectInView(page.locator("mark.found"));
    }

    await buttonOf(page, "Show the diagram").click();
    await page.reload();
    await stateOf(page).toBe("Failed");
    expect(await nodeOf(page, "Bob").count()).toBe(0);
    await page.keyboard.press("d");
    await nodeOf(page, "Bob").waitFor();
  });

  test("notices a stream that has died silently, and connects again", async () => {
    const held = deferred();
    onTestFinished(() => held.resolve("Late"));
    const running = new Team().hire(role("Ann", () => held.promise)).run({ idea: "Wait" });
    const written = vi.spyOn(ServerResponse.prototype, "write");
    onTestFinished(() => written.mockRestore());
    const page = await openRuns();
    await page.clock.install();
    await page.reload();
    await stateOf(page).toBe("Running");
    await vi.waitFor(() => expect(written).toHaveBeenCalledWith(expect.stringContaining("event: ping")), 20_000);

    written.mockImplementation(() => true);
    held.resolve("Missed");
    await running;
    await vi.waitFor(() => expect(written).toHaveBeenCalledWith(expect.stringContaining("Missed")), 20_000);
    await page.clock.fastForward(7000);
    await textOf(page.getByRole("alert")).toContain("connection is lost");
    written.mockRestore();
    await page.clock.fastForward(30_000);
    await textOf(messageFrom(page, "Ann")).toContain("Missed");
    expect(await page.getByRole("alert").count()).toBe(0);
  });

  describe.skipIf(!hasValkey)("on Valkey", () => {
    const valkey = useValkey();

    test("says at once that the server is down or silent, keeps the run, and goes on when it is back", async () => {
      const worker = await valkey.serve(() => new Team().hire(role("Ann", () => "Kept")));
      const cluster = valkey.client();
      await cluster.result((await cluster.submit({ idea: "Go" })).id);
      await worker.close();
      const page = await openPage((await inspect(valkeySource(cluster, []))).url);
      const notice = page.getByRole("alert");
      await stateOf(page).toBe("Done");

      valkey.signal("SIGSTOP");
      await textOf(notice).toContain("does not answer");
      await valkey.kill();
      await textOf(notice).toMatch(/Valkey at \S+ cannot be reached/);
      await textOf(messageFrom(page, "Ann")).toContain("Kept");
      await valkey.start();
      await notice.waitFor({ state: "detached" });
      await stateOf(page).toBe("Done");
    });
  });
});
