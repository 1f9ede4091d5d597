import { type MessageInput, outsideMessage } from "../agent/message.js";
import { flowKey, parseInput } from "../graph/definition.js";
import type { Flow } from "../graph/flow.js";
import { parseCommandInput } from "../graph/keys.js";
import { messageOf, TroupeError } from "../util/errors.js";
import { isRecord } from "../util/json.js";
import { normalizeName } from "../util/validate.js";
import type { CheckedCase } from "./cases/case.js";

const messageFields = ["content", "data", "images", "files"];

/** A case's input as the message for a team. An object with other fields than a message's is its `data`. */
export function teamInput(input: unknown): MessageInput {
  if (!isRecord(input)) return input as MessageInput;
  const fields = withNames(input, messageFields);
  if (Object.keys(fields).some((key) => !messageFields.includes(key))) return { data: input } as MessageInput;
  // The cell of a table has one path, or none.
  for (const key of ["images", "files"])
    if (typeof fields[key] === "string") fields[key] = fields[key] ? [fields[key]] : [];
  return fields as MessageInput;
}

/** A case's input for a graph. If that needs several fields, a text may be their JSON, as in the cell of a table. */
export function graphInput(graph: Flow, given: unknown): unknown {
  const { inputKeys, acceptedKeys } = graph[flowKey];
  const input = typeof given === "string" && inputKeys?.length !== 1 ? parseCommandInput(given) : given;
  return isRecord(input) ? withNames(input, acceptedKeys ?? inputKeys ?? []) : input;
}

/** Throws for the first input that the graph, or else a team, would refuse. Otherwise a mistake in a case would be scored as 0. */
export function checkInputs(cases: readonly CheckedCase[], graph: Flow | undefined): void {
  const remedy = graph ? " In a CSV file, name the columns input.NAME. Every cell there is text." : "";
  for (const { id, input } of cases) {
    try {
      if (graph) checkGraphInput(graph, graphInput(graph, input));
      else if (isRecord(input)) outsideMessage(teamInput(input));
    } catch (error) {
      throw new TroupeError("INVALID_ARGUMENT", `The case ${id}: ${messageOf(error).replace(/\.?$/, ".")}${remedy}`);
    }
  }
}

function checkGraphInput(graph: Flow, input: unknown): void {
  const fields = parseInput(graph, input);
  if (isRecord(input)) graph[flowKey].instantiate({ input: fields });
}

/** Renames the fields that differ from one of `names` only in letter case or separators. */
function withNames(fields: Record<string, unknown>, names: readonly string[]): Record<string, unknown> {
  const renamed = { ...fields };
  for (const name of names.filter((each) => !(each in fields))) {
    const key = Object.keys(renamed).find(
      (each) => !names.includes(each) && normalizeName(each) === normalizeName(name),
    );
    if (key === undefined) continue;
    renamed[name] = renamed[key];
    delete renamed[key];
  }
  return renamed;
}
