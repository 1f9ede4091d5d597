import { type Claim, parseOutcome } from "./claims.js";
import { outputAt } from "./doctest.js";
import type { ParsedLines } from "./mention.js";
import type { Request } from "./request.js";
import { maxCodeChars } from "./syntax.js";

const maxCommands = 20;
/** Commands that set up or describe the author's machine, need the network, or run tests. They are not examples. */
const notExample =
  /^(?:sudo|cd|ls|git|curl|wget|ssh|docker|rm|apt(?:-get)?|brew|uname|which|source|pip3?|pipx|uv|poetry|yarn|pnpm|pytest|make|npm (?:i|install|ci|link|test|run (?:build|test))|python3? -m (?:pip|venv|pytest|unittest)|(?:python3?|node|npm) (?:--version|-[vV]))(?: |$)|<\w[\w -]*>|\.\.\.|\[[-A-Z]|&$/;

function shellQuote(text: string): string {
  return `'${text.replaceAll("'", "'\\''")}'`;
}

/** Parses a `$ command` line and its output. `earlier` has the previous commands, and this one is appended to it. */
export function commandAt(request: Request, at: number, earlier: string[]): ParsedLines | undefined {
  const { text, language } = request;
  const [lead, margin = ""] = /^([ \t]*)\$ (?=[\w./])/.exec(text.slice(at, at + 60)) ?? [];
  if (lead === undefined) return undefined;
  const start = at + lead.length;
  const code = /^(?:.*\\\n)*.*/.exec(text.slice(start, start + maxCodeChars))?.[0] ?? "";
  const { output, next } = outputAt(text, start + code.length + 1, margin);
  const taken = { mentions: [], next };
  if (notExample.test(code) || earlier.length >= maxCommands) return taken;
  const file = /^cat ([\w.][\w./-]*)$/.exec(code)?.[1];
  // A file that is shown before any command creates it is an input for the next commands.
  if (file && !earlier.some((command) => command.includes(file))) {
    earlier.push(`[ -e ${file} ] || printf '%s\\n' ${shellQuote(output)} > ${file}`);
    return taken;
  }
  // A command that is shown again, under "Expected", starts from the same state.
  const again = request.kind === "report" ? earlier.indexOf(code) : -1;
  const setup = again < 0 ? [...earlier] : earlier.slice(0, again);
  if (again < 0) earlier.push(code);
  const outcome = parseOutcome(output, language);
  const isCrash = outcome.expects === "error" && request.kind === "report";
  const isNumber = /^-?[\d.]+$/.test(output);
  const shown: Claim = {
    stance: "stated",
    sign: "$",
    ...(isCrash || isNumber ? outcome : { expects: "output", expected: output }),
  };
  return { mentions: [{ code, setup, start, end: next - 1, form: "shell", ...(output !== "" && { shown }) }], next };
}
