import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { type Browser, chromium } from "playwright-core";
import { afterAll, expect, onTestFinished } from "vitest";

const executablePath = (process.env.PATH ?? "")
  .split(delimiter)
  .map((folder) => join(folder, "chromium"))
  .find(existsSync);

/** CI must have one, so that these tests are never skipped there. */
export const hasBrowser = Boolean(process.env.TROUPE_REQUIRE_BROWSER) || executablePath !== undefined;

// Each test has a home that is removed, and the browser outlives them.
const env = { ...process.env };
let browser: Promise<Browser> | undefined;
afterAll(async () => (await browser)?.close());

/** Opens a page. The test fails if it throws, breaks its CSP, opens a dialog or asks anything of another origin. */
export async function openPage(url, options = {}) {
  if (!executablePath) throw new Error("These tests need `chromium` on PATH.");
  browser ??= chromium.launch({ executablePath, env, args: ["--disable-gpu", "--disable-quic"] });
  const context = await (await browser).newContext({ viewport: { width: 1400, height: 900 }, ...options });
  context.setDefaultTimeout(20_000);
  const page = await context.newPage();
  const problems = [];
  const { origin } = new URL(url);
  context.on("request", (request) => new URL(request.url()).origin === origin || problems.push(request.url()));
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("console", (line) => /Content Security Policy/.test(line.text()) && problems.push(line.text()));
  page.on("dialog", (dialog) => problems.push(`dialog: ${dialog.message()}`) && dialog.dismiss());
  onTestFinished(async () => {
    await context.close();
    expect(problems).toEqual([]);
  });
  await page.goto(url);
  return page;
}

/** Expects the text of all that a locator finds, and gives the page time to catch up. */
export const textOf = (locator) =>
  expect.poll(async () => (await locator.allTextContents()).join("\n"), { timeout: 20_000 });
