import { z } from "zod";
import { fileSchema } from "../file/schema.js";

/** What the editor shows for a value of the format. */
export type FormField = { readonly description?: string; readonly isRequired?: boolean; readonly default?: unknown } & (
  | { readonly kind: "text" | "number" | "boolean" | "any" | "graph" }
  | { readonly kind: "choice"; readonly choices: readonly string[] }
  | { readonly kind: "list"; readonly element: FormField }
  /** With `others`, it takes further keys. */
  | { readonly kind: "map"; readonly fields: FormFields; readonly others?: FormField }
  /** Its `type` selects its fields. */
  | { readonly kind: "variants"; readonly variants: Readonly<Record<string, FormVariant>> }
  /** A text, or a map. */
  | { readonly kind: "either"; readonly long: FormField }
);
export type FormFields = Readonly<Record<string, FormField>>;

export interface FormVariant {
  readonly description?: string;
  readonly fields: FormFields;
}

function fieldsOf({ shape }: z.ZodObject): FormFields {
  const fields = Object.entries<z.ZodType>(shape).filter(([, field]) => !(field instanceof z.ZodLiteral));
  return Object.fromEntries(
    fields.map(([key, field]) => [key, { ...toForm(field), isRequired: field._zod.optin === undefined }]),
  );
}

function toForm(schema: z.core.$ZodType): FormField {
  const { description } = schema as z.ZodType;
  return { ...withoutDescription(schema), ...(description && { description }) };
}

function withoutDescription(schema: z.core.$ZodType): FormField {
  if (schema instanceof z.ZodDefault) return { ...toForm(schema.unwrap()), default: schema.def.defaultValue };
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodNullable || schema instanceof z.ZodPrefault)
    return toForm(schema.unwrap());
  // The only lazy schema is that of a graph inside a node.
  if (schema instanceof z.ZodLazy) return { kind: "graph" };
  if (schema instanceof z.ZodDiscriminatedUnion) {
    const variants = (schema.options as z.ZodObject[]).map((option) => {
      const { value, description } = option.shape.type as z.ZodLiteral<string>;
      return [value, { description, fields: fieldsOf(option) }];
    });
    return { kind: "variants", variants: Object.fromEntries(variants) };
  }
  if (schema instanceof z.ZodUnion) {
    const [short, long] = schema.options as [z.ZodType, z.ZodType];
    return { kind: "either", description: short.description, long: toForm(long) };
  }
  if (schema instanceof z.ZodObject)
    return { kind: "map", fields: fieldsOf(schema), others: schema.def.catchall && toForm(schema.def.catchall) };
  if (schema instanceof z.ZodRecord) return { kind: "map", fields: {}, others: toForm(schema.valueType) };
  if (schema instanceof z.ZodArray) return { kind: "list", element: toForm(schema.element) };
  if (schema instanceof z.ZodEnum) return { kind: "choice", choices: schema.options.map(String) };
  if (schema instanceof z.ZodString) return { kind: "text" };
  return { kind: schema instanceof z.ZodNumber ? "number" : schema instanceof z.ZodBoolean ? "boolean" : "any" };
}

/** The forms of a whole file, as JSON. */
export const workflowForm = (): FormFields => fieldsOf(fileSchema);
