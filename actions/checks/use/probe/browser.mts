import { type ChildProcess, spawn } from "node:child_process";
import { EventEmitter } from "node:events";
import { existsSync, mkdtempSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import type { Readable, Writable } from "node:stream";

// Binaries come first: Debian's wrapper script on PATH reads a folder of /etc that the sandbox hides.
const browserPaths = [
  "/usr/lib/chromium/chromium",
  "/usr/lib64/chromium-browser/chromium-browser",
  "/opt/google/chrome/chrome",
  "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
  ...["chromium", "chromium-browser", "google-chrome", "chrome"].flatMap((name) =>
    (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, name)),
  ),
];
const flags = [
  "--headless",
  "--remote-debugging-pipe",
  // Chromium's own sandbox needs user namespaces, which our sandbox disables.
  "--no-sandbox",
  "--no-zygote",
  "--no-first-run",
  "--disable-gpu",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-extensions",
  "--disable-sync",
  "--password-store=basic",
  "--use-mock-keychain",
  "--mute-audio",
  "--window-size=1280,900",
];
const timeToReply = 30_000;

interface Message {
  readonly id?: number;
  readonly method?: string;
  readonly params?: unknown;
  readonly result?: unknown;
  readonly error?: { readonly message: string };
}

/** No reply will come: the page is stuck, or the browser has ended. */
export class NoReply extends Error {}

/** One tab of headless Chromium, over the DevTools protocol. It emits the protocol's events by their names. */
export class Browser extends EventEmitter {
  /** The end of what it has written to standard error. */
  log = "";
  hasEnded = false;
  readonly #process: ChildProcess;
  readonly #waiting = new Map<number, (reply: Message | undefined) => void>();
  #lastId = 0;
  #sessionId: string | undefined;

  private constructor(path: string) {
    super();
    const profile = `--user-data-dir=${mkdtempSync(join(homedir(), "browser-"))}`;
    this.#process = spawn(path, [...flags, profile], { stdio: ["ignore", "ignore", "pipe", "pipe", "pipe"] });
    const [, , stderr, commands, replies] = this.#process.stdio as [null, null, Readable, Writable, Readable];
    const note = (text: unknown): void => {
      this.log = `${this.log}${text}`.slice(-600);
    };
    stderr.on("data", note);
    for (const source of [this.#process, commands, replies]) source.on("error", () => {});
    this.#process.once("error", note).once("close", () => {
      this.hasEnded = true;
      for (const settle of this.#waiting.values()) settle(undefined);
    });
    let rest = "";
    replies.setEncoding("utf8").on("data", (piece: string) => {
      const texts = (rest + piece).split("\0");
      rest = texts.pop() as string;
      for (const message of texts.map((text): Message => JSON.parse(text))) {
        if (message.id !== undefined) this.#waiting.get(message.id)?.(message);
        else this.emit(message.method as string, message.params);
      }
    });
  }

  /** Resolves to a browser with an empty tab, or to its error output. That is empty if no browser is installed. */
  static async open(): Promise<Browser | string> {
    const path = browserPaths.find(existsSync);
    if (!path) return "";
    const browser = new Browser(path);
    try {
      const { targetId } = await browser.send<{ targetId: string }>("Target.createTarget", { url: "about:blank" });
      const session = await browser.send<{ sessionId: string }>("Target.attachToTarget", { targetId, flatten: true });
      browser.#sessionId = session.sessionId;
      for (const domain of ["Page", "Runtime", "Network", "Log"]) await browser.send(`${domain}.enable`);
      return browser;
    } catch (error) {
      return `${path}: ${browser.log.trim() || (error as Error).message}`;
    }
  }

  send<Result>(method: string, params: object = {}): Promise<Result> {
    const id = ++this.#lastId;
    return new Promise((resolve, reject) => {
      const settle = (reply?: Message): void => {
        clearTimeout(timer);
        this.#waiting.delete(id);
        if (!reply) reject(new NoReply(`no reply in ${timeToReply / 1000} s`));
        else if (reply.error) reject(new Error(reply.error.message));
        else resolve(reply.result as Result);
      };
      const timer = setTimeout(settle, this.hasEnded ? 0 : timeToReply);
      this.#waiting.set(id, settle);
      (this.#process.stdio[3] as Writable).write(
        `${JSON.stringify({ id, method, params, sessionId: this.#sessionId })}\0`,
      );
    });
  }

  /** Evaluates an expression in the page. Undefined if it throws, or if the page navigates away. */
  async evaluate<Value>(expression: string): Promise<Value | undefined> {
    try {
      const params = { expression, returnByValue: true };
      const reply = await this.send<{ result: { value?: Value }; exceptionDetails?: object }>(
        "Runtime.evaluate",
        params,
      );
      return reply.exceptionDetails ? undefined : reply.result.value;
    } catch (error) {
      if (error instanceof NoReply) throw error;
      return undefined;
    }
  }

  close(): void {
    this.removeAllListeners();
    this.#process.kill("SIGKILL");
  }
}
