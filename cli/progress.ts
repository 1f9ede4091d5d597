import { sanitizeForTerminal } from "../src/human/terminal.js";
import { visible } from "../src/human/visible.js";
import type { Message, RunEvent, Usage } from "../src/index.js";
import type { Place } from "../src/run/reporting/events.js";
import { tryJson } from "../src/util/json.js";
import { describeUsage, paint, say } from "./print.js";

/** A call's share of the screen. Calls take the screen one after another, and the rest wait with their text. */
interface Panel {
  readonly title: string;
  waiting: string;
  text: string;
  ended: boolean;
  /** A line that waits for its place among the calls, and has no blank line before it. */
  readonly isNote?: boolean;
}

export interface Progress {
  onEvent(event: RunEvent): void;
  onMessage(message: Message): void;
}

/** Shows a run on standard error: streamed on a terminal, in plain lines otherwise. */
export function showProgress(people: readonly string[] = []): Progress {
  return process.stderr.isTTY ? new TerminalView(people) : new PlainView();
}

function titleOf({ role, action, node }: Place): string {
  if (node !== undefined && action === undefined) return node;
  return `${node === undefined ? "" : `${node}: `}${role || "User"} (${action ?? "choosing an action"})`;
}

function remarkOn(event: RunEvent): string | undefined {
  if (event.type === "warning") return `warning: ${event.message}`;
  if (event.type === "retry")
    return `${event.role}: trying again in ${(event.wait / 1000).toFixed(1)} s. ${event.reason}`;
  return event.type === "notice" ? event.message : undefined;
}

/** What a role does besides talking, on one line for each thing. */
function doingOf(event: RunEvent): string | undefined {
  const brief = (text: string): string =>
    (/^.{0,2000}/su.exec(text)?.[0] ?? "")
      .trim()
      .replace(/\s+/g, " ")
      .replace(/(?<=^.{160}).+/su, "…");
  if (event.type === "toolStart") {
    const { code, command } = ["exec", "python"].includes(event.tool) ? Object(tryJson(event.arguments)) : Object();
    if (typeof code === "string") return `${event.role} runs ${code.trim().split("\n").length} lines of code`;
    return `${event.role} ${command ? `runs ${brief([command].flat().join(" "))}` : `calls ${event.tool} ${brief(visible(event.arguments))}`}`;
  }
  if (event.type === "toolEnd" && event.result !== "")
    return `  ${event.tool} ${event.failed ? "failed" : "gave"}: ${brief(event.failed ? (event.result.trim().split("\n").at(-1) ?? "") : event.result)}`;
  if (event.type === "recall" && event.memories.length > 0)
    return event.memories.map((memory) => `${event.role} recalls: ${brief(memory)}`).join("\n");
  if (event.type !== "plan") return undefined;
  const marks: Record<string, string> = { done: "x", failed: "!", review: "?" };
  return [
    `${event.role}'s plan:`,
    ...event.tasks.map((task) => `  [${marks[task.status] ?? " "}] ${task.id}. ${brief(task.instruction)}`),
  ].join("\n");
}

class PlainView {
  #lastRemark = "";

  onEvent(event: RunEvent): void {
    const title = titleOf(event);
    const round = event.round === undefined ? "" : `[round ${event.round}] `;
    if (event.type === "callStart") say(`${round}${title} asks ${event.model}`);
    if (event.type === "callEnd" && event.usage)
      say(`${round}${title} was answered. So far: ${describeUsage(event.total)}`);
    const doing = doingOf(event);
    if (doing) say(doing);
    const progress =
      event.type === "notice" && event.progress !== undefined ? ` ${Math.floor(event.progress * 4) * 25}%` : "";
    const remark = remarkOn(event)?.concat(progress);
    if (remark && remark !== this.#lastRemark) say(remark);
    this.#lastRemark = remark ?? this.#lastRemark;
  }

  onMessage({ sent_from, cause_by, content }: Message): void {
    say(`${titleOf({ role: sent_from, action: cause_by })}:\n${content.trimEnd().replace(/^/gm, "  ")}`);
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
  #doings = 0;

  constructor(people: readonly string[]) {
    this.#people = people;
  }

  onEvent(event: RunEvent): void {
    const panel = this.#panels.get(event.call ?? "");
    const doing = doingOf(event);
    if (event.type === "callStart") {
      const title = `${paint("bold", sanitizeForTerminal(titleOf(event)))} ${paint("dim", sanitizeForTerminal(`${event.round === undefined ? "" : `round ${event.round}, `}${event.model}`))}`;
      this.#panels.set(event.call ?? "", { title, waiting: "", text: "", ended: false });
    } else if (panel && event.type === "token") {
      panel.waiting += sanitizeForTerminal(event.text);
      panel.text += event.text;
    } else if (panel && event.type === "reasoning") {
      panel.waiting += paint("dim", sanitizeForTerminal(event.text));
    } else if (panel && event.type === "reset") {
      panel.waiting = panel === this.#onScreen ? `\n${paint("dim", "(that is not the answer)")}\n` : "";
      panel.text = "";
    } else if (panel && event.type === "callEnd") {
      panel.ended = true;
      this.#usage = event.total;
      this.#streamed.set(event.role ?? "", panel.text);
    } else if (doing) {
      this.#panels.set(`doing ${this.#doings++}`, {
        title: paint("cyan", sanitizeForTerminal(doing)),
        waiting: "",
        text: "",
        ended: true,
        isNote: true,
      });
    } else this.#remark(event);
    this.#flush();
  }

  onMessage({ id, sent_from, cause_by, content }: Message): void {
    const squeezed = (text = ""): string => text.replace(/\s+/g, "");
    const isPersons = this.#people.includes(sent_from);
    if (isPersons || squeezed(this.#streamed.get(sent_from)).includes(squeezed(content))) return;
    const title = paint("bold", sanitizeForTerminal(titleOf({ role: sent_from, action: cause_by })));
    this.#panels.set(id, { title, waiting: sanitizeForTerminal(content), text: "", ended: true });
    this.#flush();
  }

  #remark(event: RunEvent): void {
    const remark = remarkOn(event);
    if (remark === undefined) return;
    const progress = event.type === "notice" ? event.progress : undefined;
    if (progress === undefined || remark !== this.#lastNotice) this.#line(paint("yellow", sanitizeForTerminal(remark)));
    this.#lastNotice = remark;
    if (progress === undefined) return;
    process.stderr.write(`\r[${"#".repeat(Math.floor(progress * 30)).padEnd(30, ".")}] ${Math.floor(progress * 100)}%`);
    this.#barIsShown = true;
  }

  #flush(): void {
    for (const [key, panel] of this.#panels) {
      if (panel !== this.#onScreen) this.#line(`${panel.isNote ? "" : "\n"}${panel.title}`);
      this.#onScreen = panel;
      this.#write(panel.waiting);
      panel.waiting = "";
      if (!panel.ended) return;
      this.#panels.delete(key);
      const others = [...this.#panels.values()].filter(({ ended }) => !ended).length;
      const tally = `${this.#usage && describeUsage(this.#usage)} so far${others > 0 ? `; ${others} more at work` : ""}`;
      if (panel.text !== "") this.#line(paint("dim", tally));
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
