import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { hasBrowser, openPage, textOf } from "../support/browser.js";
import { troupe } from "../support/cli.js";
import { sendJson, startServer } from "../support/server.js";
import { studioCommand } from "../support/studio.js";

const flow = `# A haiku, translated.
vars:
  TONGUE: French
graph:
  start: [Writer]
  nodes:
    - id: Writer # goes first
      type: agent
      config:
        role: Write a haiku.
    - id: Translator
      type: agent
      config:
        role: Translate it into \${TONGUE}.
  edges:
    - { from: Writer, to: Translator }
`;

async function edit(text = flow, options = {}) {
  writeFileSync("flow.yaml", text);
  const page = await openPage(`${(await studioCommand()).url}#/edit?file=flow.yaml`, options);
  await page.getByRole("heading", { name: "flow.yaml" }).waitFor();
  return page;
}

const button = (page, name) => page.getByRole("button", { name, exact: true });
const field = (page, name) => page.getByLabel(name, { exact: true });
const box = (page, name) => page.getByRole("group", { name: new RegExp(`^Node ${name}(,|$)`) });
const line = (page, from, to) => field(page, `Edge from ${from} to ${to}`);
const problems = (page) => textOf(page.getByRole("region", { name: "Problems" }));
const state = (page) => textOf(page.getByRole("status"));
const yamlOf = (page) =>
  expect.poll(async () => (await page.locator(".cm-line").allTextContents()).join("\n"), { timeout: 20_000 });
const saved = (file = "flow.yaml") => readFileSync(file, "utf8");

async function save(page) {
  await button(page, "Save").click();
  await state(page).toBe("Saved");
}

async function typeAtEnd(page, lineText, typed) {
  await page.locator(".cm-line", { hasText: lineText }).first().click();
  await page.keyboard.press("End");
  await page.keyboard.type(typed);
}

describe.skipIf(!hasBrowser)("the workflow editor", () => {
  test("adds, connects, renames and deletes nodes, and saves only what has changed", async () => {
    const asOnWindows = (text) => `\ufeff${text.replaceAll("\n", "\r\n")}`;
    const page = await edit(asOnWindows(flow));
    await button(page, "Add node").click();
    await button(page, "Add human").click();
    await field(page, "id").fill("Writer");
    await field(page, "id").press("Enter");
    await textOf(page.getByRole("alert")).toContain('Another node has the id "Writer"');
    await field(page, "id").fill("Reader");
    await field(page, "id").press("Enter");
    await box(page, "Translator")
      .getByTitle("Drag to another node to connect")
      .dragTo(box(page, "Reader"), { force: true });
    await yamlOf(page).toContain("- { from: Translator, to: Reader }");

    await box(page, "Writer").click();
    await field(page, "id").fill("Poet");
    await field(page, "role").click();
    await page.keyboard.press("ControlOrMeta+End");
    await page.keyboard.type(" Be brief.");
    await save(page);
    const expected = `${flow.replaceAll("Writer", "Poet").replace("a haiku.", "a haiku. Be brief.").replace("  edges:", "    - id: Reader\n      type: human\n      config: {}\n  edges:")}    - { from: Translator, to: Reader }\n`;
    expect(saved()).toBe(asOnWindows(expected));

    await line(page, "Translator", "Reader").press("Enter");
    await button(page, "Delete the edge").click();
    await yamlOf(page).not.toContain("to: Reader");
    await box(page, "Poet").click();
    await page.keyboard.press("Delete");
    await yamlOf(page).not.toContain("Poet");
    await problems(page).toContain("the graph has no start");
    await field(page, "task")
      .getByTitle("Drag to another node to connect")
      .dragTo(box(page, "Translator"), { force: true });
    await yamlOf(page).toContain("start: [Translator]");
    await box(page, "Reader").click();
    await field(page, "Gives the result").check();
    await yamlOf(page).toContain("end: [Reader]");
    await line(page, "Reader", "result").press("Enter");
    await page.keyboard.press("Delete");
    await yamlOf(page).not.toContain("end:");
    await save(page);

    const before = await box(page, "Reader").boundingBox();
    await box(page, "Reader").dragTo(field(page, "Graph").first(), {
      targetPosition: { x: 200, y: 700 },
      force: true,
      steps: 3,
    });
    await expect.poll(async () => (await box(page, "Reader").boundingBox()).y).toBeGreaterThan(before.y + 50);
    await button(page, "Zoom out").click();
    await expect.poll(async () => (await box(page, "Reader").boundingBox()).width).toBeLessThan(before.width - 5);
    await state(page).toBe("Saved");
    await page.evaluate(() => location.assign("#/edit?file=../other.yaml"));
    await textOf(page.getByRole("main")).toMatch(/could not be opened.*is not a file below/);
  });

  test("has forms that share one history with the YAML, and shows mistakes in place", async () => {
    const page = await edit();
    await field(page, "vars.TONGUE").fill("Dutch");
    await field(page, "New key of vars").fill("MAX");
    await page.keyboard.press("Enter");
    await field(page, "vars.MAX").fill("50");
    await yamlOf(page).toContain("vars:\n  TONGUE: Dutch\n  MAX: 50\n");

    await line(page, "Writer", "Translator").press("Enter");
    await field(page, "trigger").uncheck();
    await button(page, "condition by keyword").click();
    await button(page, "Add to condition.any").click();
    await field(page, "condition.any 1").fill("yes");
    await yamlOf(page).toContain(
      'to: Translator, trigger: false, condition: { type: keyword, config: { any: ["yes"] } } }',
    );
    await button(page, "Remove condition").click();
    await button(page, "Remove trigger").click();
    await yamlOf(page).toContain("to: Translator }");

    // Brackets are shortcuts elsewhere on the page.
    await typeAtEnd(page, "Write a haiku.", " [Now?]");
    await expect.poll(() => field(page, "role").inputValue()).toBe("Write a haiku. [Now?]");
    await field(page, "type").selectOption("literal");
    await yamlOf(page).toContain("type: literal\n      config: {}\n");
    await page.keyboard.press("ControlOrMeta+z");
    await yamlOf(page).toContain("Write a haiku. [Now?]");
    while (await button(page, "Undo").isEnabled()) await button(page, "Undo").click();
    await yamlOf(page).toBe(flow);
    await state(page).toBe("Saved");
    await button(page, "Redo").click();
    await yamlOf(page).toBe(flow.replace("French", "Dutch"));
    await button(page, "Undo").click();

    // A mistake shows on its node, its field and its line. The graph stays while the YAML is broken.
    await problems(page).toBe("No mistakes found");
    await box(page, "Translator").click();
    await button(page, "Add params").click();
    await button(page, "Add params.max_tokens").click();
    await field(page, "params.max_tokens").fill("many");
    await page.getByRole("group", { name: "Node Translator, 1 problem" }).waitFor();
    await textOf(
      page
        .getByRole("group")
        .filter({ has: field(page, "params.max_tokens") })
        .last(),
    ).toContain("must be a number");
    await textOf(page.locator(".cm-lintRange-error")).toMatch(/^max_tokens\s*: many$/);
    await box(page, "Writer").click();
    await page.getByRole("button", { name: /must be a number/ }).click();
    await field(page, "params.max_tokens").fill("");
    await yamlOf(page).toBe(flow);

    await typeAtEnd(page, "start: [Writer]", "]");
    await problems(page).toContain("this is not valid YAML");
    expect([await box(page, "Writer").isVisible(), await field(page, "role").isDisabled()]).toEqual([true, true]);
    await page.keyboard.press("Backspace");
    await problems(page).toBe("No mistakes found");
  });

  test("keeps unsaved work, and never writes over a change made elsewhere", async () => {
    const page = await edit();
    const changeElsewhere = (from, to) => writeFileSync("flow.yaml", saved().replace(from, to));
    const lookAgain = () => page.evaluate(() => dispatchEvent(new Event("focus")));
    changeElsewhere("A haiku,", "A poem,");
    await lookAgain();
    await yamlOf(page).toBe(saved());

    await field(page, "vars.TONGUE").fill("Dutch");
    await page.getByRole("link", { name: "Files" }).click();
    await page.getByRole("link", { name: "Edit flow.yaml" }).click();
    await yamlOf(page).toContain("Dutch");
    await page.reload();
    await yamlOf(page).toContain("Dutch");

    changeElsewhere("Write a haiku", "Write an ode");
    await page.keyboard.press("ControlOrMeta+s");
    await textOf(page.getByRole("alert")).toContain("changed elsewhere");
    expect(saved()).not.toContain("Dutch");
    await button(page, "Merge both").click();
    await save(page);
    expect(saved()).toMatch(/Dutch.*Write an ode/s);

    await field(page, "vars.TONGUE").fill("Danish");
    changeElsewhere("Dutch", "Greek");
    await page.reload();
    await textOf(page.getByRole("alert")).toContain("Both change the same lines");
    await button(page, "Save mine as a copy").click();
    await button(page, "Create").click();
    await page.getByRole("heading", { name: "flow-copy.yaml" }).waitFor();
    expect([saved().includes("Greek"), saved("flow-copy.yaml").includes("Danish")]).toEqual([true, true]);

    await field(page, "vars.TONGUE").fill("Welsh");
    writeFileSync("flow-copy.yaml", flow);
    await lookAgain();
    await button(page, "Discard mine").click();
    await yamlOf(page).toBe(flow);
    rmSync("flow-copy.yaml");
    await lookAgain();
    await state(page).toBe("Deleted on disk");
    await save(page);
    expect(saved("flow-copy.yaml")).toBe(flow);
  });

  test("makes a new workflow with a subgraph, on a phone", async () => {
    const page = await edit(flow, { viewport: { width: 390, height: 800 } });
    await page.getByRole("link", { name: "Files" }).click();
    await button(page, "New workflow").click();
    await field(page, "File name").fill("flow");
    await button(page, "Create").click();
    await textOf(page.getByRole("alert")).toContain("flow.yaml exists already");
    await field(page, "File name").fill("new/outer");
    await button(page, "Create").click();
    await problems(page).toBe("No mistakes found");

    await button(page, "Add node").click();
    await button(page, "Add subgraph").click();
    await page.getByRole("combobox").filter({ hasText: "fileconfig" }).selectOption("config");
    await button(page, "Open the subgraph").click();
    await button(page, "Add node").click();
    await button(page, "Add literal").click();
    await textOf(page.getByRole("region", { name: "Node" })).toContain("config.content is missing");
    await field(page, "content").fill("Hello");
    await button(page, "Main graph").click();
    await box(page, "Assistant").click();
    await field(page, "Connect to").selectOption("Subgraph");
    await problems(page).toBe("No mistakes found");
    await save(page);
    await button(page, "YAML").click();
    expect(await page.getByRole("textbox", { name: "YAML" }).isVisible()).toBe(true);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(390);

    await button(page, "Form").click();
    await box(page, "Subgraph").click();
    await page.getByRole("combobox").filter({ hasText: "fileconfig" }).selectOption("file");
    writeFileSync("part.yaml", "start: Translator\nnodes:\n  - { id: Translator, type: passthrough }\n");
    await field(page, "path").fill("../part.yaml");
    await page.getByRole("link", { name: "Open the subgraph" }).click();
    await box(page, "Translator").click();
    await field(page, "Gives the result").check();
    await problems(page).toBe("No mistakes found");
    await save(page);
    expect([saved("part.yaml"), await button(page, "Run").count()]).toEqual([expect.stringMatching(/^end:/m), 0]);
    expect(saved("new/outer.yaml")).toMatch(/content: Hello\n {2}edges:\n {4}- from: Assistant\n {6}to: Subgraph\n$/);
  });

  test("saves and runs a workflow, and marks its nodes as the run goes", async () => {
    let fail: () => void;
    const mayFail = new Promise((resolve) => {
      fail = resolve;
    });
    const model = await startServer(async ({ number }, response) => {
      if (number === 1) return "An old pond.";
      await mayFail;
      sendJson(response, 400, { error: { message: "No French today." } });
    });
    writeFileSync("config2.yaml", JSON.stringify(model.config()));
    const page = await edit();
    await field(page, "vars.TONGUE").fill("Dutch");
    await button(page, "Save and run").click();
    await field(page, "Task").fill("Frogs");
    await button(page, "Start").click();
    await page.getByRole("group", { name: "Node Writer, done" }).waitFor();
    await page.getByRole("group", { name: "Node Translator, running" }).waitFor();
    fail();
    await page.getByRole("group", { name: "Node Translator, failed" }).waitFor();
    await textOf(page.getByRole("region", { name: "Run" })).toContain("No French today.");
    await page.getByRole("link", { name: "Open the run" }).click();
    await page.getByText("An old pond.").first().waitFor();
    await page.getByRole("link", { name: "Open in the editor" }).click();
    await page.getByRole("group", { name: "Node Writer, done" }).waitFor();
    expect(model.requests.map(({ prompt }) => /into (\w+)/.exec(prompt)?.[1])).toEqual([undefined, "Dutch"]);
    await field(page, "vars.TONGUE").fill("Greek");
    await page.getByText("The run does not have your unsaved changes.").waitFor();
    await button(page, "Stop showing the run").click();
    await page.getByRole("group", { name: "Node Writer", exact: true }).waitFor();
    await page.evaluate(() => location.assign("#/start?file=flow.yaml"));
    await page.getByText("The editor has unsaved changes to flow.yaml.").waitFor();
    await page.getByRole("link", { name: "Open in the editor" }).click();
    await button(page, "Save and run").click();
    // Not the value from before the save, even while the file is loaded again.
    expect(await field(page.getByRole("dialog"), "TONGUE").getAttribute("placeholder")).not.toBe("Dutch");
    expect(saved()).toContain("Greek");
  });
});

const planReading = (source) =>
  JSON.stringify({
    name: "Poem",
    steps: [
      { id: "Ideas", kind: "agent", reads: [], prompt: "List ideas." },
      { id: "Poet", kind: "agent", reads: [source], prompt: "Write a poem." },
    ],
    max_rounds: 3,
  });

describe("drafting", () => {
  test.skipIf(!hasBrowser)(
    "on the page: shows each attempt, opens the new file, and can be stopped or fail",
    async () => {
      const model = await startServer(({ number, prompt }) =>
        prompt.includes("Never") ? undefined : planReading(number === 2 ? "input" : "Muse"),
      );
      writeFileSync("config2.yaml", JSON.stringify(model.config()));
      const page = await openPage((await studioCommand()).url.href);
      await page.getByRole("link", { name: "Draft a workflow" }).click();
      const latest = textOf(page.getByRole("region", { name: "Latest draft" }));
      const draft = async (sentence) => {
        await field(page, "What the workflow should do").fill(sentence);
        await button(page, "Draft").click();
      };
      await draft("Write a poem");
      await latest.toMatch(/Attempt 1: 1 mistake.*reads "Muse".*Attempt 2: no mistakes/);
      await page.getByRole("link", { name: "Open workflows/poem.yaml" }).click();
      await box(page, "Poet").waitFor();
      expect(model.requests).toHaveLength(2);

      await page.goBack();
      await draft("Never answer");
      await state(page).toBe("Drafting");
      await page.reload();
      await button(page, "Stop").click();
      await state(page).toBe("Cancelled");
      await field(page, "Max attempts").fill("1");
      await draft("Write another");
      await latest.toContain("still has mistakes after 1 attempt");
      expect(readdirSync("workflows")).toEqual(["poem.yaml"]);
    },
  );

  test("troupe draft stops at its budget, is resumed, prints the new file, and replaces none", async () => {
    const model = await startServer(({ number }) => planReading(number === 1 ? "Muse" : "input"));
    writeFileSync("config2.yaml", JSON.stringify(model.config()));
    const stopped = await troupe(["draft", "Write a poem", "--output", "mine.yaml", "--max-calls", "1"]);
    expect([stopped.code, existsSync("mine.yaml")]).toEqual([3, false]);
    const resumed = await troupe(/To resume: troupe (.*)/.exec(stopped.stderr)[1].split(" "));
    expect(resumed).toMatchObject({ code: 0, stdout: "mine.yaml\n" });
    expect(saved("mine.yaml")).toContain("role: Write a poem.");
    const again = await troupe(["draft", "Write a poem", "--output", "mine.yaml"]);
    expect([again.code, again.stderr, model.requests.length]).toEqual([
      2,
      expect.stringContaining("mine.yaml exists"),
      2,
    ]);
  });
});
