import { commonEnds } from "../util/json-match.js";
import { editFields, fillForm, type Prompter } from "./form.js";
import { LineReader } from "./line-reader.js";
import type { HumanAnswer, Question } from "./question.js";
import { bufferOutput, sanitizeForTerminal } from "./terminal.js";

const help = 'Enter sends. For several lines, end each with \\ or put them between lines of """. "exit" stops the run.';
const editHelp = '"edit" changes the arguments, and then allows the call.';
const fence = '"""';
const exited = Symbol("the person left");

// There is one console, however many runs and roles use it.
const lines = new LineReader();
let queue: Promise<unknown> = Promise.resolve();
let last = { run: "", left: false, shown: new Map<string, string>() };

/** The default `human`: asks on standard error and reads standard input, one question at a time. */
export function askAtConsole(question: Question): Promise<HumanAnswer | undefined> {
  const answer = queue.then(() => (question.signal.aborted || last.left ? undefined : askQuestion(question)));
  const mine = answer.catch(() => {});
  queue = mine;
  // "exit" also dismisses the questions queued behind it, but not those of a later run.
  void mine.then(() => {
    if (queue === mine) last.left = false;
  });
  return answer;
}

async function askQuestion(question: Question): Promise<HumanAnswer | undefined> {
  const { write, release } = bufferOutput();
  const prompter: Prompter = {
    say: (text) => write(`${sanitizeForTerminal(text)}\n`),
    read: () => readAnswer(question.signal),
  };
  lines.open(write);
  try {
    prompter.say(`\n== ${question.role}${question.action ? ` (${question.action})` : ""}: your turn ==`);
    prompter.say(question.problem ? `That answer does not fit: ${question.problem}` : unseenText(question));
    const { approval, parameters } = question;
    if (approval && question.problem) prompter.say(question.prompt);
    prompter.say(`\n${approval && parameters ? `${editHelp}\n` : ""}${help}`);
    if (question.schema) return JSON.stringify(await fillForm(question.schema, prompter));
    for (;;) {
      const text = await prompter.read();
      if (approval && parameters && /^\s*edit\s*$/i.test(text))
        return { approved: true, arguments: await editFields(parameters, Object(approval.arguments), prompter) };
      if (text.trim() !== "") return text;
    }
  } catch (error) {
    if (error !== exited) throw error;
    last.left = !question.signal.aborted;
    return undefined;
  } finally {
    lines.close();
    release();
  }
}

/** Leaves out the start of the conversation, which the person has already seen. */
function unseenText({ run, role, messages, prompt }: Question): string {
  if (last.run !== run) last = { run, left: false, shown: new Map() };
  const labels = { system: "", user: "", assistant: "You:\n" };
  const whole = messages.map((message) => labels[message.role] + message.content).join("\n\n");
  const [same] = commonEnds(last.shown.get(role) ?? "", whole);
  last.shown.set(role, whole);
  const start = whole.lastIndexOf("\n\n", Math.min(same, whole.length - prompt.length));
  return same === 0 || start <= 0 ? whole : `[...]${whole.slice(start + 1)}`;
}

async function readAnswer(signal: AbortSignal): Promise<string> {
  const first = await lines.next("> ", signal);
  if (first === undefined || /^\s*(exit|quit)\s*$/i.test(first)) throw exited;
  const more = async (): Promise<string> => {
    const line = await lines.next(". ", signal);
    if (line === undefined) throw exited;
    return line;
  };

  const typed: string[] = [];
  if (first.trim() === fence) {
    for (let line = await more(); line.trim() !== fence; line = await more()) typed.push(line);
    return typed.join("\n");
  }
  for (let line = first; ; line = await more()) {
    const isPasted = await lines.isPasting(signal);
    typed.push(isPasted ? line : line.replace(/\s*\\$/, ""));
    if (!isPasted && !line.endsWith("\\")) return typed.join("\n");
  }
}
