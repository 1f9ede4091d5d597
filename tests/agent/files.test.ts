import { cpSync, mkdirSync, readFileSync, rmSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { deflateSync } from "node:zlib";
import fc from "fast-check";
import { guard, registerProvider, Team } from "troupe";
import { replay, scriptedModel } from "troupe/testing";
import { loadWorkflow } from "troupe/workflow";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { createServedRun } from "../../src/cluster/servable.js";
import { RunHistory } from "../../src/history/run-history.js";
import { withHashes } from "../../src/llm/chat.js";
import { estimateTokens } from "../../src/llm/context-window.js";
import { runStore } from "../../src/store/select-store.js";
import { codeBlocks } from "../../src/util/markdown/code-blocks.js";
import { forked } from "../support/fork.js";
import { action, askOnce, messageOf, role, team, write } from "../support/teams.js";

const pdf = (words = "first", pages = 1) =>
  Buffer.from(`%PDF-1.4\n%\xe2\xe3\n${"<< /Type /Page >>\n".repeat(pages)}${`${words} `.repeat(1000)}%%EOF`, "latin1");
const sent = (name, bytes = pdf()) => ({ name, mediaType: "application/pdf", data: bytes.toString("base64") });
const utf16 = (text) => Buffer.from(`\ufeff${text}`, "utf16le");
const picture = "data:image/png;base64,AAAA";
const count = (path, text) => readFileSync(path, "utf8").split(text).length - 1;
const changes = [
  ["has changed", (path) => write(path, pdf("other"))],
  ["has gone", (path) => rmSync(path)],
];

/** The prompts of a saved run, as the inspector shows them. */
async function savedPrompts(folder) {
  const history = new RunHistory(await runStore(folder).peek());
  return history.entries.flatMap((entry) => {
    history.apply(entry);
    return entry.kind === "call" ? [history.prompts.request(entry).messages] : [];
  });
}
const hashed = ({ calls }) => calls.map(({ messages }) => messages.map(withHashes));

async function ask(files, options = {}) {
  const model = scriptedModel(() => "ok");
  const outcome = await askOnce(model.config, { files }, options);
  return { ...outcome, calls: model.calls, last: model.calls[0]?.messages.at(-1) };
}

describe("the files of ctx.ask", () => {
  test("are paths, bytes or data: URLs, and their kind comes from their content", async () => {
    const { last } = await ask([
      write("in/a.txt", pdf()),
      { name: "b", data: new Uint8Array(pdf()) },
      `data:text/plain;name=c%201.pdf;base64,${pdf().toString("base64")}`,
      write("d.pdf", "It starts with %PDF-1.4.\n"),
      "data:,caf%C3%A9",
    ]);
    expect(last).toEqual({
      role: "user",
      content: 'Hello\n\nFile "d.pdf":\n```\nIt starts with %PDF-1.4.\n```\n\nFile "file.txt":\n```\ncafé\n```',
      files: [sent("a.txt"), sent("b"), sent("c 1.pdf")],
    });
  });

  test.each([
    ["UTF-8 with a BOM", Buffer.from("\ufeffZoë 😀")],
    ["UTF-16LE", utf16("Zoë 😀")],
    ["UTF-16BE", utf16("Zoë 😀").swap16()],
  ])("may be %s", async (_, data) => {
    expect((await ask([{ name: "a", data }])).last.content).toBe('Hello\n\nFile "a":\n```\nZoë 😀\n```');
  });

  test("cannot end their block, by their text or their name", async () => {
    const text = fc.string({ unit: fc.constantFrom("`", "```", "~~~", "\n", "a", '"'), minLength: 1 });
    const property = fc.asyncProperty(text, text, async (name, body) => {
      const { last } = await ask([{ name, data: Buffer.from(`x${body}x`) }]);
      expect(codeBlocks(last.content).map(({ code }) => code.trimEnd())).toEqual([`x${body}x`]);
    });
    await fc.assert(property, { seed: 1, numRuns: 40 });
  });

  function oversized() {
    truncateSync(write("big.pdf", pdf()), 51 * 1024 ** 2);
    return "big.pdf";
  }
  test.each([
    [() => write("a.docx", "PK\x03\x04abc"), /a\.docx: it is an Office document.*Export it/],
    [() => write("a.pdf", Buffer.from("89504e470d0a", "hex")), /a\.pdf: it is an image\. Pass it in images/],
    [() => write("a.csv", Buffer.from("Zoë", "latin1")), /a\.csv: it is neither.*Save it as/],
    [() => write("a.csv", Buffer.from("Zoe", "utf16le")), /a\.csv: it is neither/],
    [() => write("a.txt", "\ufeff"), /a\.txt: it is empty/],
    [() => "none.txt", /none\.txt: there is no such file/],
    [() => mkdirSync("folder") ?? "folder", /folder: it is a folder/],
    [oversized, /big\.pdf: it is over the limit of 50 MB/],
    [() => "https://example.invalid/a.pdf", /does not fetch files\. Download it/],
    [() => "data:application/pdf;base64,%%%", /not a valid data: URL/],
    [() => ({ name: "a.pdf", mediaType: "application/pdf", data: "/etc/a.pdf" }), /a\.pdf: its data is not a PDF/],
    [() => ({ data: pdf() }), /files/],
  ])("are refused before any call: %#", async (make, message) => {
    const { error, calls } = await ask([make()]);
    expect(error).toMatchObject({ code: "INVALID_ARGUMENT", message: expect.stringMatching(message) });
    expect(calls).toEqual([]);
  });

  test("reach a provider without takesFiles only as text", async () => {
    const requests = [];
    registerProvider("textual", {
      async complete({ messages }, call) {
        requests.push(messages.at(-1));
        call.text("ok");
        return {};
      },
    });
    const config = { llm: { api_type: "textual", model: "m" } };
    const { error, usage } = await askOnce(config, { files: [write("a.pdf", pdf())] });
    expect(error).toMatchObject({ code: "MODEL_REFUSED", message: expect.stringMatching(/takes no PDF.*a\.pdf/) });
    expect([requests, usage.inputTokens]).toEqual([[], 0]);
    await askOnce(config, { files: [write("a.txt", "words")] });
    expect(requests).toEqual([{ role: "user", content: expect.stringContaining("words") }]);
  });

  test("pass through middleware, which may change them, and a guard sees their text", async () => {
    const files = [write("a.pdf", pdf()), write("a.txt", "forbidden")];
    const change = (how) => ({ use: [{ call: (r, next) => next({ ...r, messages: r.messages.map(how) }) }] });
    const reworded = change((message) => ({ ...message, content: "new" }));
    expect((await ask(files, reworded)).last).toEqual({ role: "user", content: "new", files: [sent("a.pdf")] });
    const dropped = change((message) => ({ ...message, files: undefined }));
    expect((await ask(files, dropped)).last.files).toBeUndefined();
    const { error, calls } = await ask(files, { use: [guard({ input: (text) => !text.includes("forbidden") })] });
    expect([error.code, calls]).toEqual(["BLOCKED", []]);
  });

  test.each(changes)("are stored once, and the same after a kill and in a replay, if one %s", async (_, change) => {
    const model = scriptedModel(({ messages }) => String(messages.at(-1).files[0].data === sent("").data));
    const look = async (ctx) =>
      `${await ctx.ask("x", { files: ["a.pdf"] })},${await ctx.ask("y", { files: ["a.pdf"] })}`;
    const fresh = (bob = look) =>
      new Team({ config: model.config, storage: "run" }).hire([
        role("Ann", look),
        role("Bob", (ctx) => bob(ctx), { watch: ["AnnWork"] }),
      ]);
    write("a.pdf", pdf());
    const first = fresh(async (ctx) => {
      const seen = await look(ctx);
      for (const file of ["team.json", "journal.jsonl"]) cpSync(join("run", file), join("killed", file));
      return seen;
    });
    await first.run({ idea: "go" });
    change("a.pdf");
    expect(await fresh().run({ recoverPath: "killed" })).toMatchObject({ output: "true,true", warnings: [] });
    expect((await replay(fresh(), "run")).output).toBe("true,true");
    expect(await savedPrompts("run")).toEqual(hashed(model));
    expect([model.calls.length, count("run/journal.jsonl", sent("").data)]).toEqual([4, 1]);
  });
});

describe("the attachments of a message", () => {
  const idea = { content: "Read it.", files: ["a.pdf", "a.txt"], images: [picture] };
  function talk(model, options = {}) {
    const say = (ctx) => ctx.ask(ctx.history);
    return new Team({ config: model.config, storage: "run", ...options }).hire([
      role("Ann", say, { watch: ["UserRequirement", "BobWork"] }),
      role("Bob", say, { watch: ["AnnWork"] }),
    ]);
  }
  const writeFiles = (text = "notes") => [write("a.pdf", pdf()), write("a.txt", text)];

  test("are in every prompt of those who remember it, and are stored once", async () => {
    writeFiles();
    const model = scriptedModel(() => "ok");
    await talk(model).run({ idea, n_round: 45 });
    expect(model.calls).toHaveLength(45);
    for (const { messages } of model.calls) {
      expect(messages[1]).toMatchObject({ files: [sent("a.pdf")], images: [picture] });
      expect(messages[1].content).toContain(
        'User:\nRead it.\n\nFile "a.pdf" is attached.\n\nFile "a.txt":\n```\nnotes\n```',
      );
    }
    expect(["run/journal.jsonl", "run/team.json"].map((file) => count(file, sent("").data))).toEqual([1, 1]);
    expect((await replay(talk(model), "run")).history).toHaveLength(46);
  });

  test.each(changes)("are the same when a script runs again with its idea, if a file %s", async (what, change) => {
    writeFiles();
    const model = scriptedModel(() => "ok");
    await talk(model).run({ idea, n_round: 4, budget: { calls: 2 } });
    change("a.pdf");
    const { history, warnings } = await talk(model).run({ idea, recoverPath: "run", budget: { calls: 9 } });
    expect([history.length, model.calls.length]).toEqual([5, 4]);
    expect(model.calls[3].messages[1].files).toEqual([sent("a.pdf")]);
    expect(warnings.some(({ message }) => message.includes("has changed"))).toBe(what === "has changed");
  });

  test("stay with it in a fork that edits its text, and are hashes in a saved prompt", async () => {
    writeFiles();
    const model = scriptedModel(() => "ok");
    await talk(model).run({ idea, n_round: 2 });
    rmSync("a.pdf");
    const { storage } = await forked("run", { edit: { 1: "Sum it up." } });
    const again = scriptedModel(() => "ok");
    await talk(again).run({ recoverPath: storage, n_round: 2 });
    expect(again.calls[0].messages[1]).toMatchObject({
      content: expect.stringContaining("Sum it up."),
      files: [sent("a.pdf")],
    });
    expect([await savedPrompts("run"), await savedPrompts(storage)]).toEqual([hashed(model), hashed(again)]);
  });

  test("tell two ideas with one text apart", async () => {
    const talking = talk(scriptedModel(() => "ok"));
    for (const folder of ["one", "two"])
      await talking.run({ idea: { files: [write(`${folder}/a.pdf`, pdf(folder))] }, n_round: 1 });
    const { history } = await talking.run({ n_round: 1 });
    expect(history.flatMap(({ files = [] }) => files)).toEqual([sent("a.pdf", pdf("one")), sent("a.pdf", pdf("two"))]);
  });

  test("tell two requests apart that differ only in a PDF", async () => {
    const model = scriptedModel(({ messages }) => messages.at(-1).files[0].data);
    const fresh = (words) =>
      team(
        role("Ann", async (ctx) => {
          const answer = await ctx.ask("x", { files: [{ name: "a.pdf", data: pdf(words) }] });
          if (words === "one") throw new Error("Stop.");
          return answer;
        }),
        { config: model.config, storage: "run" },
      );
    await expect(fresh("one").run({ idea: "go" })).rejects.toThrow("Stop.");
    expect((await fresh("two").run({ recoverPath: "run" })).output).toBe(sent("", pdf("two")).data);
  });

  test("come from ctx.attach in an action, and follow the role's own turn", async () => {
    writeFiles();
    const model = scriptedModel(() => "ok");
    const send = action("Send", async (ctx) => ({ content: "Here.", ...(await ctx.attach({ files: ["a.pdf"] })) }));
    const actions = [send, action("Check", (ctx) => ctx.ask(ctx.history))];
    await team(role("Ann", undefined, { actions, mode: "by_order" }), { config: model.config, storage: "run" }).run({
      idea: "go",
    });
    expect(count("run/journal.jsonl", sent("").data)).toBe(1);
    expect(await savedPrompts("run")).toEqual(hashed(model));
    expect(model.calls[0].messages.slice(2)).toEqual([
      { role: "assistant", content: 'Here.\n\nFile "a.pdf" is attached.' },
      { role: "user", content: "You attached these.", files: [sent("a.pdf")] },
    ]);
  });

  test("reach a role that runs alone, or inside an action", async () => {
    writeFiles();
    const { config } = scriptedModel(({ messages }) => messages[1].files[0].name);
    const reader = () => role("Bob", (ctx) => ctx.ask(ctx.history));
    const outer = role("Ann", async (ctx) => (await ctx.run(reader(), ctx.news[0])).content);
    expect((await reader().run(idea, { config })).content).toBe("a.pdf");
    expect((await outer.run(idea, { config, storage: "run" })).content).toBe("a.pdf");
  });

  test("are left out with a message that a guard has blocked", async () => {
    writeFiles("forbidden");
    const model = scriptedModel(() => "ok");
    const talking = talk(model, { use: [guard({ input: (text) => !text.includes("forbidden") })] });
    await expect(talking.run({ idea })).rejects.toMatchObject({ code: "BLOCKED" });
    await talking.run({ idea: "Hello.", n_round: 2 });
    expect(model.calls.length).toBeGreaterThan(0);
    for (const { messages } of model.calls) expect(JSON.stringify(messages)).not.toMatch(/forbidden|a\.pdf|image\/png/);
  });

  test("keep a key out of the saved run, and a resume repeats no call", async () => {
    const api_key = "sk-test-0123456789abcdef";
    const prompts = [];
    registerProvider("keyed", {
      async complete({ messages }, call) {
        prompts.push(messages[1].content);
        call.text("ok");
        return {};
      },
    });
    const body = async (ctx) => {
      for (const text of ["x", "y"]) await ctx.ask([...ctx.history, text], { files: ["b.txt"] });
    };
    const config = { llm: { api_type: "keyed", model: "m", api_key } };
    const fresh = () => team(role("Ann", body), { config, storage: "run" });
    write("b.txt", utf16(`b ${api_key}`));
    await fresh().run({ idea: { files: [write("a.txt", `a ${api_key}`)] }, budget: { calls: 1 } });
    expect(["run/journal.jsonl", "run/team.json"].map((file) => count(file, api_key))).toEqual([0, 0]);
    for (const file of ["a.txt", "b.txt"]) rmSync(file);
    await fresh().run({ recoverPath: "run", budget: { calls: 9 } });
    expect(prompts.map((prompt) => prompt.split(api_key).length - 1)).toEqual([2, 2]);
  });

  describe("are not read from a path", () => {
    const fields = { content: "Here.", files: ["a.txt"] };
    const schema = z.object({ content: z.string(), files: z.array(z.string()) });
    test.each([
      ["returned", (_, reply) => reply],
      ["published", (ctx, reply) => ctx.publish(reply)],
      ["remembered", (ctx, reply) => ctx.role.memory.add(reply)],
      ["given to an inner action", (ctx, reply) => ctx.run(action("Inner", String), reply)],
      ["put into a prompt", (ctx, reply) => ctx.ask([{ ...messageOf("x"), ...reply }])],
    ])("that a model wrote, and that is %s", async (_, use) => {
      writeFiles();
      const ann = role("Ann", async (ctx) => use(ctx, await ctx.ask("x", { schema })));
      const running = team(ann, { config: scriptedModel([fields]).config }).run({ idea: "go" });
      await expect(running).rejects.toThrow(/a\.txt: a path is read only.*ctx\.attach/);
    });

    test.each(["files", "images"])("in the %s of a saved message", async (field) => {
      writeFiles();
      const model = scriptedModel(() => "ok");
      await talk(model).run({ idea: "go", n_round: 1 });
      const saved = JSON.parse(readFileSync("run/team.json", "utf8"));
      saved.messages[0][field] = ["a.txt"];
      write("run/team.json", JSON.stringify(saved));
      await expect(talk(model).run({ recoverPath: "run" })).rejects.toMatchObject({ code: "INVALID_SAVE" });
    });

    test("in an idea that was submitted to a cluster", async () => {
      writeFiles();
      const served = await createServedRun(() => talk(scriptedModel([])));
      const input = (given) => served.launchInput({ input: { idea: given }, settings: {}, isFresh: true }, false);
      expect(() => input(fields)).toThrow(/a\.txt: a path is read only/);
      expect(input({ files: ["data:,notes"] }).idea.files[0].text).toBe("notes");
    });
  });
});

test("a PDF is estimated by its pages, and by its size only if those cannot be counted", () => {
  const tokens = (bytes) => estimateTokens([{ role: "user", content: "", files: [sent("a.pdf", bytes)] }]) - 4;
  const compressed = Buffer.concat([
    Buffer.from("%PDF-1.5\n<</Type/ObjStm/Filter/FlateDecode>>\nstream\n"),
    deflateSync("<</Type/Pages>><</Type/Page>><</Type/Page>>"),
    Buffer.from("\nendstream\n%%EOF"),
  ]);
  const large = "x".repeat(199);
  expect([pdf(large, 3), compressed, pdf(large, 0)].map(tokens)).toEqual([6000, 4000, 10_000]);
});

test("a workflow sends an attached PDF to a provider that takes it, and tells another its path", async () => {
  const file = write(
    "w.yaml",
    "graph:\n  id: w\n  start: [A]\n  nodes:\n    - { id: A, type: agent, config: { role: Read. } }\n  edges: []\n",
  );
  const attachments = [write("a.pdf", pdf())];
  const model = scriptedModel(["ok"]);
  const { warnings } = await (await loadWorkflow(file)).run("go", {
    attachments,
    config: model.config,
    storage: "run",
  });
  expect([model.calls[0].messages.at(-1).files, warnings]).toEqual([[sent("a.pdf")], []]);
  expect((await replay(await loadWorkflow(file), "run")).reason).toBe("done");

  registerProvider("echo", { complete: async ({ messages }, call) => call.text(messages.at(-1).content) ?? {} });
  const config = { llm: { api_type: "echo", model: "m" } };
  const result = await (await loadWorkflow(file)).run("go", { attachments, config, storage: false });
  expect(JSON.stringify(result.output)).toContain("attachments/a.pdf");
  expect(result.warnings.map(({ message }) => message).join()).toContain("told only its path");
});
