import { setTimeout as sleep } from "node:timers/promises";
import type { Visit } from "../probe.js";
import type { Gestures } from "../trial.js";
import { Browser, NoReply } from "./browser.mjs";
import { click, press } from "./gestures.mjs";

const timeToLoad = 20_000;
/** For timers and animation frames. */
const timeToSettle = 300;
const maxButtons = 6;
const maxListed = 10;

// The parts of the protocol's events that are read here.
interface Value {
  readonly value?: unknown;
  readonly description?: string;
}
interface Thrown {
  readonly exceptionDetails: { text: string; url?: string; lineNumber: number; exception?: Value };
}
interface Traffic {
  readonly requestId: string;
  readonly type?: string;
  readonly request: { url: string };
  readonly response: { url: string; status: number };
  readonly errorText: string;
  readonly canceled?: boolean;
}

/** Opens each page, interacts with it, and records the errors. */
export async function visit(origin: string, paths: readonly string[], { keys, clicks }: Gestures): Promise<Visit> {
  const seen: Visit = { errors: [], missing: [], outside: [], loaded: [], keys: 0, clicks: 0 };
  const browser = await Browser.open();
  if (typeof browser === "string") return { ...seen, noBrowser: browser };
  const pending = watch(browser, origin, seen);
  const settle = async (time: number): Promise<void> => {
    await sleep(time);
    for (const end = Date.now() + timeToLoad; Date.now() < end; await sleep(50))
      if (await browser.evaluate('document.readyState === "complete"')) break;
    // Wait only briefly, since a page may keep a request open.
    for (let tries = 0; pending.size > 0 && tries < 20; tries++) await sleep(50);
  };
  const count = async (what: "keys" | "clicks", gesture: Promise<boolean>): Promise<boolean> => {
    if (!(await gesture)) return false;
    seen[what]++;
    await settle(20);
    return true;
  };
  try {
    for (const path of paths) {
      await browser.send("Page.navigate", { url: origin + path });
      await settle(timeToSettle);
      // A game may wait for a click, and a click may end it, so the keys come both before and after.
      for (const key of keys) await count("keys", press(browser, key));
      const before = seen.clicks;
      for (const selector of clicks) await count("clicks", click(browser, selector));
      if (seen.clicks === before)
        for (let index = 0; index < maxButtons; index++) await count("clicks", click(browser, undefined, index));
      if (seen.clicks > before) for (const key of keys) await count("keys", press(browser, key));
      await settle(timeToSettle);
    }
  } catch (error) {
    if (error instanceof NoReply && !browser.hasEnded) seen.errors.push("The page stopped responding.");
    else seen.noBrowser = browser.hasEnded ? `It ended: ${browser.log.trim()}` : (error as Error).message;
  }
  browser.close();
  return seen;
}

/** Records the browser's events in `seen`. Returns the pending requests. */
function watch(browser: Browser, origin: string, seen: Visit): ReadonlyMap<string, string> {
  const pending = new Map<string, string>();
  const add = (list: string[], text: string, max = maxListed): void => {
    const short = text.replaceAll(origin, "").slice(0, 500);
    if (list.length < max && !list.includes(short)) list.push(short);
  };
  const textOf = ({ value, description }: Value = {}): string => description ?? String(value);
  const failed = (url: string, type: string | undefined, why: string): void => {
    if (!/^https?:/.test(url) || /\/favicon\.\w+$/.test(url)) return;
    const isCode = !/^(Image|Font|Stylesheet|Media)$/.test(type ?? "");
    if (url.startsWith(`${origin}/`)) add(seen.missing, `${url}: ${why}`);
    else if (seen.outside.length < maxListed) seen.outside.push({ url: url.slice(0, 200), isCode });
  };

  browser.on("Runtime.exceptionThrown", ({ exceptionDetails: { text, url, lineNumber, exception } }: Thrown) => {
    const what = exception ? `Uncaught ${textOf(exception)}` : text;
    add(seen.errors, url && !what.includes(origin) ? `${what}\n    at ${url}:${lineNumber + 1}` : what);
  });
  browser.on("Runtime.consoleAPICalled", ({ type, args }: { type: string; args: Value[] }) => {
    if (type === "error" || type === "assert") add(seen.errors, `console.${type}: ${args.map(textOf).join(" ")}`);
  });
  browser.on(
    "Log.entryAdded",
    ({ entry }: { entry: { source: string; level: string; text: string; url?: string } }) => {
      if (entry.level === "error" && /^(javascript|security|worker)$/.test(entry.source))
        add(seen.errors, `${entry.text} ${entry.url ?? ""}`.trim());
    },
  );
  browser.on("Page.javascriptDialogOpening", () => {
    browser.send("Page.handleJavaScriptDialog", { accept: true, promptText: "12" }).catch(() => {});
  });
  browser.on("Network.requestWillBeSent", ({ requestId, request }: Traffic) => pending.set(requestId, request.url));
  browser.on("Network.responseReceived", ({ type, response: { url, status } }: Traffic) => {
    // Any other 4xx is the server's response to the typed input.
    if (status === 404 || status >= 500) failed(url, type, String(status));
    else if (url.startsWith(`${origin}/`)) add(seen.loaded, new URL(url).pathname, 300);
  });
  browser.on("Network.loadingFinished", ({ requestId }: Traffic) => pending.delete(requestId));
  browser.on("Network.loadingFailed", ({ requestId, type, errorText, canceled }: Traffic) => {
    if (!canceled) failed(pending.get(requestId) ?? "", type, errorText);
    pending.delete(requestId);
  });
  return pending;
}
