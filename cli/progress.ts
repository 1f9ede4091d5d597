import { sanitizeForTerminal } from "../src/human/terminal.js";
import { escapeInvisible } from "../src/human/visible.js";
import type { Message, RunEvent, Usage } from "../src/index.js";
import type { Place } from "../src/run/reporting/events.js";
import { tryJson } from "../src/util/json.js";
import { colorize, describeUsage, say } from "./print.js";

/** The output of one call. Calls are shown one after another, and the others buffer their text meanwhile. */
interface Panel {
  readonly title: string;
  buffered: string;
  text: string;
  ended: boolean;
  /** Set for a line of activity, which is queued among the calls and has no empty line before it. */
  readonly isActivity?: boolean;
}

export interface Progress {
  onEvent(event: RunEvent): void;
  onMessage(message: Message): void;
}

/** Shows a run on standard error: streamed on a terminal, in plain lines otherwise. */
export function showProgress(people: readonly string[] = []): Progress {
  return process.stderr.isTTY ? new TerminalView(people) : new PlainView();
}

function formatTitle({ role, action, node }: Place): string {
  if (node !== undefined && action === undefined) return node;
  return `${node === undefined ? "" : `${node}: `}${role || "User"} (${action ?? "choosing an action"})`;
}

function describeNotice(event: RunEvent): string | undefined {
  if (event.type === "warning") return `warning: ${event.message}`;
  if (event.type === "retry")
    return `${event.role}: trying again in ${(event.wait / 1000).toFixed(1)} s. ${event.reason}`;
  return event.type === "notice" ? event.message : undefined;
}

/** Tool calls, recalled memories and plans, with one line for each. */
function describeActivity(event: RunEvent): string | undefined {
  const shorten = (text: string): string =>
    (/^.{0,2000}/su.exec(text)?.[0] ?? "")
      .trim()
      .replace(/\s+/g, " ")
      .replace(/(?<=^.{160}).+/su, "…");
  if (event.type === "toolStart") {
    const { code, command } = ["exec", "python"].includes(event.tool) ? Object(tryJson(event.arguments)) : Object();
    if (typeof code === "string") return `${event.role} runs ${code.trim().split("\n").length} lines of code`;
    return `${event.role} ${command ? `runs ${shorten([command].flat().join(" "))}` : `calls ${event.tool} ${shorten(escapeInvisible(event.arguments))}`}`;
  }
  if (event.type === "toolEnd" && event.result !== "")
    return `  ${event.tool} ${event.failed ? "failed" : "gave"}: ${shorten(event.failed ? (event.result.trim().split("\n").at(-1) ?? "") : event.result)}`;
  if (event.type === "recall" && event.memories.length > 0)
    return event.memories.map((memory) => `${event.role} recalls: ${shorten(memory)}`).join("\n");
  if (event.type !== "plan") return undefined;
  const marks: Record<string, string> = { done: "x", failed: "!", review: "?" };
  return [
    `${event.role}'s plan:`,
    ...event.tasks.map((task) => `  [${marks[task.status] ?? " "}] ${task.id}. ${shorten(task.instruction)}`),
  ].join("\n");
}

class PlainView {
  #lastNotice = "";

  onEvent(event: RunEvent): void {
    const title = formatTitle(event);
    const round = event.round === undefined ? "" : `[round ${event.round}] `;
    if (event.type === "callStart") say(`${round}${title} asks ${event.model}`);
    if (event.type === "callEnd" && event.usage)
      say(`${round}${title} was answered. So far: ${describeUsage(event.total)}`);
    const activity = describeActivity(event);
    if (activity) say(activity);
    const progress =
      event.type === "notice" && event.progress !== undefined ? ` ${Math.floor(event.progress * 4) * 25}%` : "";
    const notice = describeNotice(event)?.concat(progress);
    if (notice && notice !== this.#lastNotice) say(notice);
    this.#lastNotice = notice ?? this.#lastNotice;
  }

  onMessage({ sent_from, cause_by, content }: Message): void {
    say(`${formatTitle({ role: sent_from, action: cause_by })}:\n${content.trimEnd().replace(/^/gm, "  ")}`);
  }
}

class TerminalView {
  readonly #people: readonly string[];
  #usage: Usage | undefined;
  readonly #panels = new Map<string, Panel>();
  /** What each role streamed last, so that its message is not shown a second time. */
  readonly #streamed = new Map<string, string>();
  #onScreen: Panel | undefined;
  #atLineStart = true;
  #lastNotice = "";
  #barIsShown = false;
  #activityCount = 0;

  constructor(people: readonly string[]) {
    this.#people = people;
  }

  onEvent(event: RunEvent): void {
    const panel = this.#panels.get(event.call ?? "");
    const activity = describeActivity(event);
    if (event.type === "callStart") {
      const title = `${colorize("bold", sanitizeForTerminal(formatTitle(event)))} ${colorize("dim", sanitizeForTerminal(`${event.round === undefined ? "" : `round ${event.round}, `}${event.model}`))}`;
      this.#panels.set(event.call ?? "", { title, buffered: "", text: "", ended: false });
    } else if (panel && event.type === "token") {
      panel.buffered += sanitizeForTerminal(event.text);
      panel.text += event.text;
    } else if (panel && event.type === "reasoning") {
      panel.buffered += colorize("dim", sanitizeForTerminal(event.text));
    } else if (panel && event.type === "reset") {
      panel.buffered =
        panel === this.#onScreen ? `\n${colorize("dim", "(the text above is not part of the final answer)")}\n` : "";
      panel.text = "";
    } else if (panel && event.type === "callEnd") {
      panel.ended = true;
      this.#usage = event.total;
      this.#streamed.set(event.role ?? "", panel.text);
    } else if (activity) {
      this.#panels.set(`activity ${this.#activityCount++}`, {
        title: colorize("cyan", sanitizeForTerminal(activity)),
        buffered: "",
        text: "",
        ended: true,
        isActivity: true,
      });
    } else this.#showNotice(event);
    this.#flush();
  }

  onMessage({ id, sent_from, cause_by, content }: Message): void {
    const withoutSpaces = (text = ""): string => text.replace(/\s+/g, "");
    const isFromPerson = this.#people.includes(sent_from);
    if (isFromPerson || withoutSpaces(this.#streamed.get(sent_from)).includes(withoutSpaces(content))) return;
    const title = colorize("bold", sanitizeForTerminal(formatTitle({ role: sent_from, action: cause_by })));
    this.#panels.set(id, { title, buffered: sanitizeForTerminal(content), text: "", ended: true });
    this.#flush();
  }

  #showNotice(event: RunEvent): void {
    const notice = describeNotice(event);
    if (notice === undefined) return;
    const progress = event.type === "notice" ? event.progress : undefined;
    if (progress === undefined || notice !== this.#lastNotice)
      this.#line(colorize("yellow", sanitizeForTerminal(notice)));
    this.#lastNotice = notice;
    if (progress === undefined) return;
    process.stderr.write(`\r[${"#".repeat(Math.floor(progress * 30)).padEnd(30, ".")}] ${Math.floor(progress * 100)}%`);
    this.#barIsShown = true;
  }

  #flush(): void {
    for (const [key, panel] of this.#panels) {
      if (panel !== this.#onScreen) this.#line(`${panel.isActivity ? "" : "\n"}${panel.title}`);
      this.#onScreen = panel;
      this.#write(panel.buffered);
      panel.buffered = "";
      if (!panel.ended) return;
      this.#panels.delete(key);
      const others = [...this.#panels.values()].filter(({ ended }) => !ended).length;
      const summary = `${this.#usage && describeUsage(this.#usage)} so far${others > 0 ? `; ${others} more at work` : ""}`;
      if (panel.text !== "") this.#line(colorize("dim", summary));
      else this.#write(this.#atLineStart ? "" : "\n");
    }
  }

  #line(text: string): void {
    this.#write(`${this.#atLineStart ? "" : "\n"}${text}\n`);
  }

  #write(text: string): void {
    if (text === "") return;
    process.stderr.write(this.#barIsShown ? `\r\x1b[K${text}` : text);
    this.#barIsShown = false;
    this.#atLineStart = text.endsWith("\n");
  }
}
