import { z } from "zod";
import { align } from "../structured/align.js";
import { parseExactJson } from "../structured/big-integers.js";
import type { JsonSchema } from "../structured/json-schema.js";
import { isRecord } from "../util/json.js";
import { describeIssues } from "../util/validate.js";
import { escapeInvisible } from "./visible.js";

export interface Prompter {
  say(text: string): void;
  /** What the person typed, which may be empty. */
  read(): Promise<string>;
}

const yesOrNo = z.stringbool();

/** Asks for a structured answer field by field, and checks each as it is given. */
export async function fillForm(schema: JsonSchema, prompter: Prompter, name = "", optional = false): Promise<unknown> {
  const types = Array.isArray(schema.type) ? schema.type : [];
  const options = (schema.anyOf as JsonSchema[] | undefined) ?? types.map((type) => ({ ...schema, type }));
  const notNull = options.filter((option) => option.type !== "null");
  if (options.length === 2 && notNull.length === 1) {
    const value = await fillForm({ description: schema.description, ...notNull[0] }, prompter, name, true);
    return value ?? (optional ? undefined : null);
  }
  if (schema.type === "object" && isRecord(schema.properties)) return fillFields(schema, prompter, name, optional);
  if ("const" in schema) return schema.const;

  for (;;) {
    const isList = schema.type === "array" && isRecord(schema.items);
    const value = isList ? await fillList(schema, prompter, name) : await fillValue(schema, prompter, name, optional);
    if (optional && (value === undefined || (isList && (value as unknown[]).length === 0))) return undefined;
    const problem = findSchemaProblem(value, schema);
    if (!problem) return value;
    prompter.say(`That does not fit: ${problem}`);
  }
}

/** Asks for each field of an object. An empty answer keeps its current value. */
export async function editFields(
  schema: JsonSchema,
  current: Record<string, unknown>,
  prompter: Prompter,
): Promise<Record<string, unknown>> {
  const edited = new Map(Object.entries(current));
  prompter.say("An empty line keeps a value.");
  for (const [key, field] of Object.entries<JsonSchema>(Object(schema.properties))) {
    prompter.say(escapeInvisible(`${key} is ${JSON.stringify(edited.get(key)) ?? "not given"}.`));
    const value = "const" in field ? undefined : await fillForm(field, prompter, key, true);
    if (value !== undefined) edited.set(key, value);
  }
  return Object.fromEntries(edited);
}

async function fillFields(schema: JsonSchema, prompter: Prompter, name: string, optional: boolean): Promise<unknown> {
  if (optional && !(await confirm(prompter, `Fill in ${name}?`))) return undefined;
  const required = (schema.required as string[] | undefined) ?? [];
  const fields: [string, unknown][] = [];
  for (const [key, field] of Object.entries(schema.properties as Record<string, JsonSchema>)) {
    fields.push([key, await fillForm(field, prompter, name ? `${name}.${key}` : key, !required.includes(key))]);
  }
  return Object.fromEntries(fields);
}

async function fillList(schema: JsonSchema, prompter: Prompter, name: string): Promise<unknown[]> {
  const items: unknown[] = [];
  prompter.say(`${formatLabel(schema, name)} (a list; an empty line ends it)`);
  while (items.length < ((schema.maxItems as number | undefined) ?? Infinity)) {
    const item = await fillForm(schema.items as JsonSchema, prompter, `${name}[${items.length + 1}]`, true);
    if (item === undefined) break;
    items.push(item);
  }
  return items;
}

async function fillValue(schema: JsonSchema, prompter: Prompter, name: string, optional: boolean): Promise<unknown> {
  const choices = schema.enum as unknown[] | undefined;
  const kinds: Record<string, string> = {
    string: "text",
    number: "a number",
    integer: "a whole number",
    boolean: "yes or no",
  };
  const kind = choices?.join(" | ") ?? kinds[String(schema.type)] ?? "JSON";
  prompter.say(`${formatLabel(schema, name)} (${kind}${optional ? ", or empty" : ""})`);
  const typed = await prompter.read();
  const text = typed.trim();
  if (text === "" && optional) return undefined;
  if (choices) return choices.find((choice) => String(choice).toLowerCase() === text.toLowerCase()) ?? text;
  if (schema.type === "boolean") return yesOrNo.safeParse(text).data ?? text;
  return schema.type === "string" ? typed : (align(parseExactJson(text), schema) ?? text);
}

async function confirm(prompter: Prompter, question: string): Promise<boolean> {
  return (await fillForm({ type: "boolean" }, prompter, question, true)) === true;
}

function formatLabel({ description }: JsonSchema, name: string): string {
  return [name || "Answer", description].filter(Boolean).join(": ");
}

export function findSchemaProblem(value: unknown, schema: JsonSchema): string | undefined {
  // A subschema with a $ref cannot be checked alone. The whole answer is checked afterwards.
  if (JSON.stringify(schema).includes('"$ref"')) return undefined;
  const { error } = z.fromJSONSchema(schema).safeParse(value);
  return error && describeIssues(error);
}
