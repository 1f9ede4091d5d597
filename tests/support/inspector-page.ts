import { onTestFinished, vi } from "vitest";
import { FolderSource } from "../../src/inspector/folder-source.js";
import { LiveRun } from "../../src/inspector/live.js";
import { serveInspector } from "../../src/inspector/server.js";
import { openPage, textOf } from "./browser.js";

// The server looks for its page beside its own file, and only dist/ has the built one.
vi.mock("node:url", async (original) => {
  const url = await original();
  const fileURLToPath = (given) => url.fileURLToPath(String(given).replace(/\/src\/inspector\/page$/, "/dist$&"));
  return { ...url, fileURLToPath };
});

/** Serves the inspector in this process, which costs much less than the command does. */
export async function inspect(source = new FolderSource(["storage"])) {
  const commandLine = (args) => ["troupe", ...args].join(" ");
  const { url, close } = await serveInspector(0, { source, commandLine });
  onTestFinished(close);
  return { url };
}

export const openRuns = async (options) => openPage((await inspect()).url, options);

/** Does in this process what `--inspect` does. `start` is given the options for the run. */
export async function openLive(start, options) {
  const [live, stop] = [new LiveRun(), new AbortController()];
  const result = start({ human: live.ask, onEvent: live.onEvent, signal: stop.signal });
  await vi.waitUntil(() => live.run, { timeout: 20_000, interval: 10 });
  const page = await openPage((await inspect(new FolderSource(["storage"], new Map([[live.run, live]])))).url, options);
  onTestFinished(async () => {
    stop.abort();
    await result;
  });
  return { page, result, live };
}

export const messageFrom = (page, name) => page.getByRole("article", { name: `Message from ${name}` });
export const stateOf = (page) => textOf(page.locator("main > header").getByRole("status"));
export const panelOf = (page) => page.getByRole("complementary", { name: "Step" });
export const questionOf = (page) => page.getByRole("region", { name: "Open question" });
export const buttonOf = (within, name) => within.getByRole("button", { name, exact: true });

/** Whether the middle of an element is on the screen, with nothing over it. */
export const isInView = (locator) =>
  locator.evaluate((element) => {
    const { x, y, width, height } = element.getClientRects()[0];
    return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
  });
