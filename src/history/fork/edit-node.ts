import { z } from "zod";
import { type Diagram, exitId } from "../../diagram/diagram.js";
import type { Fields } from "../../graph/keys.js";
import { outputPatch, patchesSchema } from "../../graph/node-patches.js";
import { expandResult, isPatched } from "../../graph/result-patcher.js";
import { TroupeError } from "../../util/errors.js";
import { isRecord, isSameJson, tryJson } from "../../util/json.js";
import { applyPatch, newPartOf, type Patch } from "../../util/json-patch.js";
import { didYouMean, listOf } from "../../util/validate.js";
import type { SavedStep } from "../saved-step.js";
import { editFields, editValue, parseFields, toEditText } from "./edit-value.js";
import { refusal } from "./refusal.js";

export interface EditContext {
  /** The results that differ in the fork, by the numbers of their entries. An edit adds to them. */
  readonly values: Map<number, unknown>;
  readonly diagram: Diagram | undefined;
  warn(text: string): void;
}

const updateSchema = z.strictObject({ update: patchesSchema, next: z.string().optional() });
const routedSchema = z.strictObject({ update: z.unknown().optional(), next: z.string().nullable() });
const messagesSchema = z.array(z.looseObject({ role: z.string(), text: z.string() }));
type WorkflowMessages = z.infer<typeof messagesSchema>;
/** The key under which an agent keeps the raw text of its answer. */
const rawText = "";

/** Gives a node run another result. Each kind of node records its own shape. */
export function editNodeRun(step: SavedStep, text: string, context: EditContext): void {
  const { path, result } = step;
  if (result?.kind !== "node") throw refusal(`${path} did not finish, so it has no output to edit.`);
  const value = wholeResult(step, context.values);
  const what = `The output of ${path}`;
  const kind = context.diagram?.nodes.find(({ id }) => id === step.node)?.kind;
  const isNumbered = /#\d+$/.test(path);
  const set = (edited: unknown): void => void context.values.set(result.n, edited);

  if (value === undefined || typeof value === "number")
    throw refusal(
      `${what} is computed from the workflow's file, and is not saved. Edit a node before it, or the file.`,
    );
  const messages = isNumbered ? messagesSchema.safeParse(value).data : undefined;
  if (messages) set(editMessages(messages, text, what));
  else if (isNumbered && updateSchema.safeParse(value).success) set(editUpdate(step, text, what, context));
  else if (!isNumbered && (kind ?? "code") === "code" && patchesSchema.safeParse(value).success)
    editPatches(step, text, what, context.values);
  else if (isRecord(value) && rawText in value) set(editAnswer(value, text, what));
  else {
    const edited = editValue(value, text, what);
    if (kind === "switch" && Array.isArray(edited)) for (const to of edited) assertRoute(step, to, context.diagram);
    set(edited);
  }
}

/** What a person starts from to edit a node run's output. A field that is saved only as a change is left out. */
export function nodeEditText(step: SavedStep, diagram: Diagram | undefined): string {
  const value = wholeResult(step, new Map());
  const setFields = (patches: Record<string, Patch>): Fields =>
    Object.fromEntries(Object.entries(patches).flatMap(([key, patch]) => ("set" in patch ? [[key, patch.set]] : [])));
  const texts = messagesSchema.safeParse(value).data?.map(({ text }) => text);
  if (texts) return toEditText(texts.length === 1 ? texts[0] : texts);
  const routed = updateSchema.safeParse(value).data;
  if (routed && hasConditions(step, diagram))
    return toEditText({ update: setFields(routed.update), next: routed.next ?? null });
  const patches = routed?.update ?? patchesSchema.safeParse(value).data;
  if (patches)
    return Object.keys(patches).length > 1
      ? JSON.stringify(setFields(patches), null, 2)
      : toEditText(setFields(patches));
  if (!isRecord(value)) return toEditText(value ?? "");
  const { [rawText]: raw, ...fields } = value;
  return toEditText(Object.keys(fields).length > 0 ? fields : (raw ?? ""));
}

function hasConditions({ node }: SavedStep, diagram: Diagram | undefined): boolean {
  return Boolean(diagram?.edges.some(({ from, style }) => from === node && style === "weak"));
}

/** A large result may be saved as a patch to the one before. So the next one is saved whole, to stay as it is. */
function wholeResult(step: SavedStep, values: EditContext["values"]): unknown {
  const results = (step.parent as SavedStep).children
    .flatMap(({ node, result }) => (node === step.node && result?.kind === "node" ? result : []))
    .sort((a, b) => a.n - b.n);
  if (!results.some(({ value }) => isPatched(value))) return step.result?.value;
  const index = results.findIndex(({ n }) => n === step.result?.n);
  const whole = results.slice(0, index + 1).reduce<unknown>((base, { value }) => expandResult(base, value), undefined);
  const next = results[index + 1];
  if (next && !values.has(next.n)) values.set(next.n, expandResult(whole, next.value));
  return whole;
}

function editMessages(messages: WorkflowMessages, text: string, what: string): WorkflowMessages {
  const old = messages.map((message) => message.text);
  const texts = messages.length > 1 ? [editValue(old, text, what)].flat() : [text];
  return texts.map((each, at) => ({ role: "assistant", ...(messages[at] ?? messages.at(-1)), text: String(each) }));
}

function editAnswer({ [rawText]: _, ...fields }: Fields, text: string, what: string): Fields {
  if (Object.keys(fields).length === 0) return { [rawText]: text };
  const edited = editFields(fields, text, what);
  const [only, ...others] = Object.values(edited);
  return { ...edited, [rawText]: typeof only === "string" && others.length === 0 ? only : JSON.stringify(edited) };
}

/** A function's output is saved as a change to its last one, so its later outputs need new patches to stay the same. */
function editPatches(step: SavedStep, text: string, what: string, values: EditContext["values"]): void {
  const [recorded, forked] = [new Map<string, unknown>(), new Map<string, unknown>()];
  const results = (step.parent?.children ?? []).flatMap(({ node, result }) =>
    node === step.node && result?.kind === "node" ? result : [],
  );
  for (const result of results.sort((a, b) => a.n - b.n)) {
    const patches = Object.entries(patchesSchema.parse(values.get(result.n) ?? result.value));
    let output: Fields = Object.fromEntries(patches.map(([key, patch]) => [key, applyPatch(recorded.get(key), patch)]));
    for (const [key, value] of Object.entries(output)) recorded.set(key, value);
    if (result === step.result) output = editFields(output, text, what);
    const fields = Object.entries(output);
    values.set(result.n, Object.fromEntries(fields.map(([key, to]) => [key, outputPatch(forked.get(key), to, key)])));
    for (const [key, value] of fields) forked.set(key, value);
  }
}

/** For a StateGraph's node. Each key that is given is set to its new value. */
function editUpdate(step: SavedStep, text: string, what: string, { diagram, warn }: EditContext): unknown {
  const { update, next } = updateSchema.parse(step.result?.value);
  const routed = routedSchema.safeParse(tryJson(text)).data;
  const current = Object.fromEntries(Object.entries(update).map(([key, patch]) => [key, partialValue(patch)]));
  const given = routed ? routed.update !== undefined && JSON.stringify(routed.update) : text;
  const fields = Object.entries(given === false ? {} : parseFields(current, given, what));
  const changes = fields.map(([key, value]) => [key, { set: value }]);
  const edited = { ...update, ...Object.fromEntries(changes) };
  if (routed) {
    if (routed.next === "exit" && !diagram?.nodes.some(({ label, kind }) => label === "exit" && kind !== "port"))
      throw refusal(`To end after ${step.node}, give "next": null.`);
    if (routed.next !== null) assertRoute(step, routed.next, diagram);
    return { update: edited, next: routed.next ?? undefined };
  }
  const remedy = `Give {"update": {...}, "next": ${JSON.stringify(next ?? null)}}, with the next node, or null to end.`;
  if (hasConditions(step, diagram))
    throw refusal(`The edges from ${step.node} have conditions, which only the graph's code can judge. ${remedy}`);
  if (!diagram) warn(`The next node after ${step.path} stays as it was, whatever its conditions now say. ${remedy}`);
  return { update: edited, next };
}

/**
 * A StateGraph saves patches, and a kept one may not fit an edited value, or may refer to positions in the old one.
 * `editedInput` has the edited keys of the state that the node runs among `steps` start from.
 */
export function assertUpdatesFit(
  steps: readonly SavedStep[],
  editedInput: readonly [key: string, value: unknown][],
  { values, dropped }: { values: ReadonlyMap<number, unknown>; dropped: ReadonlySet<number> },
): void {
  const edited = new Map(editedInput);
  for (const { path, result } of steps.toSorted((a, b) => a.firstEntry - b.firstEntry)) {
    if (result?.kind !== "node" || dropped.has(result.n) || !/#\d+$/.test(path)) continue;
    const recorded = updateSchema.safeParse(result.value).data?.update;
    const forked = updateSchema.safeParse(values.get(result.n)).data?.update;
    for (const [key, patch] of Object.entries(recorded ?? {})) {
      const edit = forked?.[key];
      if (edit && !isSameJson(patch, edit)) edited.set(key, applyPatch(undefined, edit));
      else if ("set" in patch) edited.delete(key);
      else if (edited.has(key)) edited.set(key, patchEditedValue(edited.get(key), patch, key, path));
    }
  }
}

function patchEditedValue(value: unknown, patch: Patch, key: string, path: string): unknown {
  try {
    if (!usesPositions(patch)) return applyPatch(value, patch);
  } catch (error) {
    if (!(error instanceof TroupeError)) throw error;
  }
  throw refusal(
    `${path} changes "${key}" after your edit of it, and the fork keeps that node. Edit "${key}" there, or leave out --node.`,
  );
}

function usesPositions(patch: Patch): boolean {
  if (!("fields" in patch)) return "items" in patch || "text" in patch;
  return patch.order !== undefined || Object.values(patch.fields).some(usesPositions);
}

/** The part of a new value that its patch holds. That is enough to tell its type. */
function partialValue(patch: Patch): unknown {
  return "fields" in patch ? {} : Object.keys(patch).length > 0 ? newPartOf(patch) : undefined;
}

function assertRoute({ node = "" }: SavedStep, to: unknown, diagram: Diagram | undefined): void {
  if (typeof to !== "string") throw refusal(`A route of ${node} is the name of a node, not ${JSON.stringify(to)}.`);
  const prefix = node.slice(0, node.lastIndexOf(".") + 1);
  const valid = diagram?.edges.flatMap((edge) => {
    const [name = ""] = edge.to.slice(prefix.length).split(".");
    return edge.from !== node || (name === exitId && edge.style === "weak") ? [] : name.replace(/^<(.*)>$/, "$1");
  });
  if (valid && !valid.includes(to))
    throw refusal(`No edge leads from ${node} to "${to}".${didYouMean(to, valid)} Its edges lead to ${listOf(valid)}.`);
}
