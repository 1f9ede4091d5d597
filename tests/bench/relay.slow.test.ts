import { existsSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { Config } from "troupe";
import { expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { RelayFolder } from "../../bench/eval/relay/folder.js";
import { serve } from "../../bench/eval/relay/server.js";
import { checkout, tsx } from "../support/cli.js";
import { askOnce, write } from "../support/teams.js";
import { adder } from "../support/tools.js";

const relay = (input, ...args) => tsx([join(checkout, "bench/eval/relay.ts"), ...args], { input });
const written = (name) => vi.waitFor(() => readFileSync(join("relay", name), "utf8"), 20_000);

async function started(llm = {}) {
  const { config, stop } = await serve(new RelayFolder(resolve("relay")));
  onTestFinished(() => void (existsSync("relay") && stop()));
  return { config: { llm: { ...Config.fromFile(config).llm, ...llm } }, stop };
}

test("a conversation with tools is answered with one command for each turn", async () => {
  const { config, stop } = await started();
  const asking = askOnce(config, { tools: [adder] }, { prompt: "What is 20 + 22?" });
  expect(await written("001.request.txt")).toMatch(/new conversation.*= tools =.*add.*= user =+\nWhat is 20/s);

  const broken = await relay('{"tool_calls": [{"name": "add", "args": {}}]}', "reply", "relay", "1");
  expect([broken.code, broken.stderr]).toEqual([2, expect.stringMatching(/Nothing was sent.*"args"/s)]);
  const { stdout } = await relay(
    '{"tool_calls": [{"name": "add", "arguments": {"a": 20, "b": 22}}]}',
    "reply",
    "relay",
    "1",
  );
  expect(stdout).toMatch(/^REQUEST 002. It continues 001.request.txt and your reply.*result of add =+\n42\n/s);
  expect(stdout).not.toMatch(/What is|= tools =/);

  const last = relay("It is 42.\n", "reply", "relay", "2");
  const { value, usage } = await asking;
  expect([value, usage.calls, usage.outputTokens]).toEqual(["It is 42.", 2, 5 + 3]);
  stop();
  expect((await last).stdout).toMatch(/^STOPPED/);
});

test("a schema and an image are shown, and a reply file is taken with no stream too", async () => {
  const { config } = await started({ stream: false });
  const images = [{ data: Buffer.from("picture"), type: "image/png" }];
  const asking = askOnce(config, { schema: z.object({ count: z.number() }), images });
  expect(await written("001.request.txt")).toMatch(/001.image-1.png.*schema of the answer.*"count"/s);
  expect(await written("001.image-1.png")).toBe("picture");
  write("relay/001.reply.txt", '\uFEFF{"count": 3}\r\n');
  expect((await asking).value).toEqual({ count: 3 });
});

test("a request whose client has left is no longer offered", async () => {
  const { config } = await started();
  const controller = new AbortController();
  const asking = askOnce(config, {}, { signal: controller.signal });
  await written("001.request.txt");
  controller.abort();
  await Promise.all([asking, written("001.cancelled")]);
  expect(new RelayFolder("relay").open).toEqual([]);
});
