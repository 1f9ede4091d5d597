import { createHash } from "node:crypto";
import fc from "fast-check";
import { Action, Memory, Role, registerProvider, tool } from "troupe";
import { afterEach, describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { logOf } from "../../src/agent/memory.js";
import { toMessage } from "../../src/agent/message.js";
import { createRenderCache, renderPrompt } from "../../src/agent/prompt/render.js";
import { hashRequest, requestKey } from "../../src/agent/request-key.js";
import { createRun } from "../../src/agent/services.js";
import { toChat } from "../../src/llm/chat.js";
import { Step } from "../../src/run/step.js";
import { shortHash } from "../../src/util/ids.js";
import { action, team } from "../support/teams.js";

const key = "sk-0123456789abcdefghijklmnopqrstuvwxyz";
const pick = fc.constantFrom;
const optional = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });
const rarely = (rare, weight, common) => fc.oneof({ arbitrary: rare, weight: 1 }, { arbitrary: common, weight });

describe("the incremental hash of a request", () => {
  const halves = [key.slice(0, 20), key.slice(20)];
  const pieces = ["a", '"', "\\", "\n\n", "\ud83d", "\ude00", "é", "[redacted]", "{0123456789abcdef}", key, ...halves];
  const text = fc.array(pick(...pieces), { maxLength: 2 }).map((list) => list.join(""));
  const calls = fc.array(fc.record({ id: text, name: text, arguments: text, result: text }), { maxLength: 1 });
  const part = fc.record({
    role: rarely(pick("system"), 80, pick("user", "user", "assistant")),
    content: text,
    cue: rarely(text, 4, pick(undefined)),
    images: rarely(fc.array(text, { maxLength: 2 }), 6, pick(undefined)),
    toolCalls: rarely(calls, 8, pick(undefined)),
    extra: rarely(fc.record({ signature: text }), 8, pick(undefined)),
  });
  const request = fc.record({
    removed: rarely(fc.nat(30), 3, fc.nat(2)),
    added: fc.array(part, { maxLength: 30, size: "max" }),
    isCopied: fc.boolean(),
    newSecret: rarely(pick(key, key, key, halves[0], halves.join("\n\n"), `${halves[0]}"},{"role`), 5, pick(undefined)),
    identity: fc.record({
      model: rarely(optional(text), 6, pick("m")),
      schema: optional(fc.record({ title: text })),
      rejected: optional(text),
      toolTrail: optional(text),
      sampling: optional(pick([{ temperature: 1 }])),
    }),
  });

  test("equals the hash of the whole JSON, with secrets redacted and without", () => {
    const requests = fc.array(request, { minLength: 4, maxLength: 8 });
    const property = fc.property(fc.array(text, { maxLength: 2 }), requests, (system, requests) => {
      const run = createRun();
      const [step, { hasher }] = [new Step(run), run.services];
      let prompt = system.map((content) => ({ role: "system", content }));
      for (const { removed, added, isCopied, newSecret, identity } of requests) {
        run.secrets.add(newSecret);
        prompt = [...prompt.slice(0, Math.max(prompt.length - removed, 0)), ...added];
        if (isCopied) prompt = prompt.map((each) => ({ ...each }));
        expect(hashRequest(step, { ...identity, prompt }, hasher)).toBe(hashRequest(step, { ...identity, prompt }));
        const json = JSON.stringify([identity.model, toChat(prompt), null]);
        expect(hasher.hash(identity.model, prompt, [null]).plain).toBe(shortHash(json, 64));
      }
    });
    fc.assert(property, { seed: 19, numRuns: 80 });
  });

  test("redacts a secret that spans two messages, wherever they stand", () => {
    const run = createRun();
    run.secrets.add(halves.join("\n\n"));
    const hash = (contents, hasher?) =>
      hashRequest(new Step(run), { prompt: contents.map((content) => ({ role: "user", content })) }, hasher);
    for (let count = 30; count < 50; count++) {
      const before = Array(count).fill("a");
      expect(hash([...before, ...halves], run.services.hasher)).toBe(hash([...before, "[redacted]"]));
    }
  });

  test("finds an answer that was saved under the other default model, or under a hash with the key in it", () => {
    const prompt = Array.from({ length: 50 }, (_, index) => ({ role: "user", content: `${index} ${key}` }) as const);
    const keyAfter = (saved: string): string => {
      const run = createRun();
      run.secrets.add(key);
      run.journal.setResult({ n: 1, kind: "call", path: `Ann#1.1/${saved}#2`, value: {} });
      const asked = { identity: { model: "m", prompt }, parts: prompt, otherModel: "other" };
      return requestKey(new Step(run, { path: "Ann#1.1" }), asked, run.services.hasher);
    };
    const hash = (model, shown) =>
      shortHash(JSON.stringify([model, toChat(prompt), null, null]).replaceAll(key, shown), 16);
    for (const saved of [hash("m", key), hash("other", key), hash("other", "[redacted]")])
      expect(keyAfter(saved)).toBe(saved);
    expect(keyAfter("unrelated")).toBe(hash("m", "[redacted]"));
  });
});

test("a prompt is rendered the same with a cache, whatever happens to memory and to plain messages", () => {
  const change = fc.record({
    kind: pick("hear", "hear", "say", "task", "plain", "text", "edit", "rollBack", "instruct"),
    count: fc.integer({ min: 1, max: 24 }),
    view: rarely(pick("filtered", "recent", "copied"), 3, pick("all")),
  });
  const views = {
    all: (items) => items,
    filtered: (items) => items.filter((_, index) => index % 5 > 0),
    recent: (items) => items.slice(-40),
    copied: (items) => items.map((item) => (typeof item === "string" ? item : { ...item })),
  };
  const property = fc.property(fc.array(change, { minLength: 8, maxLength: 16 }), (changes) => {
    const role = { name: "Ann", memory: new Memory(), actions: [{ name: "Say", instruction: "Speak." }] };
    const [cache, items, plain] = [createRenderCache(), [], []];
    const authors = { hear: { name: "Bob", action: "Ask" }, say: { name: "Ann", action: "Say" } };
    for (const { kind, count, view } of changes) {
      if (kind === "instruct") role.actions[0].instruction += "!";
      else if (kind === "edit") for (const item of plain.slice(-count)) item.content += "!";
      else if (kind === "rollBack") {
        // The messages stay in the prompt, and all but one come back to memory.
        const [, ...again] = role.memory.get(count);
        logOf(role.memory).truncate(Math.max(role.memory.size - count, 0));
        for (const message of again) role.memory.add(message);
      } else if (kind === "text") items.push(`text ${count}`);
      else if (kind === "plain") {
        plain.push({ role: ["user", "assistant", "system"][count % 3], content: "plain" });
        items.push(plain.at(-1));
      } else for (let n = 0; n < count; n++) items.push(role.memory.add(toMessage(`${items.length}`, authors[kind])));
      const prompt = views[view](items);
      const [cached, fresh] = [renderPrompt(prompt, role, cache), renderPrompt(prompt, role)];
      // An index must be right, but may be missing: the journal then stores the text.
      const withoutIndexes = ({ parts, hasSystem }) => JSON.stringify([hasSystem, parts], withoutIndex);
      expect(withoutIndexes(cached)).toBe(withoutIndexes(fresh));
      const memory = role.memory.get();
      const isRight = ({ remembered }, at) => remembered === undefined || memory[remembered]?.id === prompt[at].id;
      expect(cached.parts.every(isRight)).toBe(true);
    }
  });
  const withoutIndex = (name, value) => (name === "remembered" ? undefined : value);
  fc.assert(property, { seed: 19, numRuns: 80 });
});

describe("in a fixed window, the bytes that are hashed and measured grow linearly", () => {
  afterEach(() => vi.restoreAllMocks());
  let replies = 0;
  const reply = () => `${replies++} `.padEnd(200, "x");
  registerProvider("counted", {
    takesTools: true,
    async complete({ tools }, call) {
      if (tools) return { toolCalls: [{ id: "", name: "look", arguments: "{}" }] };
      call.text(reply());
      return {};
    },
  });
  const config = { llm: { api_type: "counted", api_key: key, context_length: 800 } };
  const pair = (run?) =>
    [
      ["A", "UserRequirement", "B"],
      ["B", "A"],
    ].map(
      ([name, ...watch]) =>
        new Role({ name, watch, actions: [run ? action(name, run) : new Action({ name, instruction: "Go on." })] }),
    );
  const talk = (roles, n_round) => team(roles, { config }).run({ idea: key, n_round });

  const shapes = {
    "default actions": (turns) => talk(pair(), turns),
    "a filtered history": (turns) =>
      talk(
        pair((ctx) => ctx.ask([...ctx.history.filter((_, index) => index % 3 !== 1), `Round ${ctx.round}`])),
        turns,
      ),
    "plain messages with a late system message": (turns) => {
      const plain = ({ content }) => ({ role: "user", content });
      return talk(
        pair((ctx) => ctx.ask([...ctx.history.map(plain), { role: "system", content: "Be brief." }])),
        turns,
      );
    },
    "a tool loop": (turns) => {
      const look = tool({ name: "look", description: "Looks.", input: z.object({}), run: reply });
      const loop = action("Look", (ctx) => ctx.ask("Look.", { tools: [look], maxToolRounds: turns }));
      return talk(new Role({ name: "A", actions: [loop] }), 1);
    },
    "many runs, each with a config": async (turns) => {
      const both = team(pair());
      for (let turn = 0; turn < turns; turn += 4) await both.run({ idea: `Task ${turn}`, n_round: 4, config });
    },
  };

  test.each(Object.keys(shapes))("%s", async (name) => {
    const spies = [vi.spyOn(Object.getPrototypeOf(createHash("sha256")), "update"), vi.spyOn(Buffer, "byteLength")];
    async function bytesFor(turns) {
      for (const spy of spies) spy.mockClear();
      await shapes[name](turns);
      return spies.map((spy) => spy.mock.calls.reduce((sum, [text]) => sum + text.length, 0));
    }
    const [few, many] = [await bytesFor(60), await bytesFor(240)];
    // The square would be 16.
    expect(Math.max(many[0] / few[0], many[1] / few[1])).toBeLessThan(5.5);
  });
});
