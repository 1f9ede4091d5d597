// Between a JSON Schema, what a form holds while it is filled in, and the answer.
import { isRecord, parseJson } from "../parts/format.js";

export type Schema = Readonly<Record<string, unknown>>;

/** What was typed, as text, or lists and records of that. Undefined is a part that is left out. */
export type Draft = string | undefined | null | Draft[] | { [field: string]: Draft };

export interface Shape {
  readonly kind: "object" | "list" | "choice" | "text" | "number" | "json";
  readonly schema: Schema;
  readonly isNullable: boolean;
  /** It may be left out or null. One that would then get a default may not, since the form would not show that. */
  readonly isOptional: boolean;
  readonly choices: readonly unknown[];
}

export function toShape(given: Schema, isOptional = false): Shape {
  const types = Array.isArray(given.type) ? given.type.map((type) => ({ type })) : [];
  const options = (given.anyOf ?? given.oneOf ?? types) as Schema[];
  const others = options.filter(({ type }) => type !== "null");
  const isNullable = others.length < options.length;
  const schema = others.length === 1 ? { ...given, ...others[0] } : given;
  const literals =
    others.length > 1 && others.every((option) => "const" in option) ? others.map((option) => option.const) : [];
  const choices =
    (schema.enum as unknown[] | undefined) ??
    ("const" in schema ? [schema.const] : schema.type === "boolean" ? [true, false] : literals);
  return {
    kind: choices.length > 0 ? "choice" : shapeKind(schema),
    schema,
    isNullable,
    isOptional: (isOptional && schema.default === undefined) || isNullable,
    choices,
  };
}

function shapeKind({ type, properties, items, prefixItems }: Schema): Shape["kind"] {
  if (type === "object" && isRecord(properties)) return "object";
  if (type === "array" && isRecord(items) && !prefixItems) return "list";
  if (type === "number" || type === "integer") return "number";
  return type === "string" ? "text" : "json";
}

export function fieldShapes({ schema }: Shape): [string, Shape][] {
  const required = (schema.required ?? []) as string[];
  const fields = Object.entries(schema.properties as Record<string, Schema>);
  return fields.map(([name, field]) => [name, toShape(field, !required.includes(name))]);
}

export const itemShape = ({ schema }: Shape): Shape => toShape(schema.items as Schema);

/** The initial content of the form, with its defaults. */
export function toDraft(shape: Shape, value: unknown = shape.schema.default): Draft {
  if ((value === undefined || value === null) && shape.isOptional) return undefined;
  if (shape.kind === "object") {
    const given = isRecord(value) ? value : {};
    return Object.fromEntries(fieldShapes(shape).map(([name, field]) => [name, toDraft(field, given[name])]));
  }
  if (shape.kind === "list") {
    const items = Array.isArray(value)
      ? value
      : Array.from({ length: Math.min(20, Number(shape.schema.minItems ?? 0)) });
    return items.map((item) => toDraft(itemShape(shape), item));
  }
  if (value === undefined) return shape.choices.length === 1 ? JSON.stringify(shape.choices[0]) : "";
  return shape.kind === "text" ? String(value) : JSON.stringify(value);
}

export function toAnswer(shape: Shape, draft: Draft): unknown {
  if (!draft && shape.isOptional) return shape.isNullable ? null : undefined;
  if (shape.kind === "object") {
    const given = (draft ?? {}) as Record<string, Draft>;
    return Object.fromEntries(fieldShapes(shape).map(([name, field]) => [name, toAnswer(field, given[name])]));
  }
  if (shape.kind === "list") return ((draft ?? []) as Draft[]).map((item) => toAnswer(itemShape(shape), item));
  if (shape.kind === "number") return Number(draft);
  return shape.kind === "text" ? (draft ?? "") : parseJson(String(draft));
}

/** The form for the arguments of a tool call. Without a schema of fields, it is one box of JSON. */
export function argumentsShape(parameters: Schema = {}): Shape {
  const shape = toShape(parameters);
  return shape.kind === "object" ? shape : toShape({});
}

/** The arguments with the fields that the person has changed. A form does not hold every value exactly, so the rest are kept. */
export function editedArguments(shape: Shape, given: unknown, draft: Draft): unknown {
  const answer = toAnswer(shape, draft);
  if (shape.kind !== "object") return answer;
  const [before, after] = [toDraft(shape, given), draft] as Record<string, Draft>[];
  const changed = Object.entries(answer as object).filter(
    ([name]) => JSON.stringify(before?.[name]) !== JSON.stringify(after?.[name]),
  );
  return { ...(given as object), ...Object.fromEntries(changed) };
}
