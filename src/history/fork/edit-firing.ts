import { z } from "zod";
import { type Diagram, exitId } from "../../diagram/diagram.js";
import type { Fields } from "../../graph/keys.js";
import { outputPatch, patchesSchema } from "../../graph/node-patches.js";
import { expandResult, isPatched } from "../../graph/result-patcher.js";
import { isRecord, isSameJson, tryJson } from "../../util/json.js";
import { applyPatch, newPartOf, type Patch } from "../../util/json-patch.js";
import { didYouMean, listOf } from "../../util/validate.js";
import { editedFields, editedValue, givenFields } from "./edit-value.js";
import { refusal, type SavedStep } from "./steps.js";

type Patches = Record<string, Patch>;
type Note = { readonly role: string; readonly text: string };

export interface Surroundings {
  /** The results that differ in the fork, by the numbers of their entries. An edit adds to them. */
  readonly values: Map<number, unknown>;
  readonly diagram: Diagram | undefined;
  note(text: string): void;
}

const updateSchema = z.strictObject({ update: patchesSchema, next: z.string().optional() });
const routedSchema = z.strictObject({ update: z.unknown().optional(), next: z.string().nullable() });
const notesSchema = z.array(z.looseObject({ role: z.string(), text: z.string() }));
/** The key under which an agent keeps its answer as it was said. */
const said = "";

/** Gives a firing another result. Each kind of node records its own shape. */
export function editFiring(step: SavedStep, text: string, around: Surroundings): void {
  const { path, result } = step;
  if (result?.kind !== "node") throw refusal(`${path} did not finish, so it has no output to edit.`);
  const value = wholeResult(step, around.values);
  const what = `The output of ${path}`;
  const kind = around.diagram?.nodes.find(({ id }) => id === step.node)?.kind;
  const isCounted = /#\d+$/.test(path);
  const set = (edited: unknown): void => void around.values.set(result.n, edited);

  if (value === undefined || typeof value === "number")
    throw refusal(
      `${what} is worked out from the workflow's file, and is not saved. Edit a node before it, or the file.`,
    );
  if (isCounted && notesSchema.safeParse(value).success) set(editedNotes(value as Note[], text, what));
  else if (isCounted && updateSchema.safeParse(value).success) set(editedUpdate(step, text, what, around));
  else if (!isCounted && (kind ?? "code") === "code" && patchesSchema.safeParse(value).success)
    editPatches(step, text, what, around.values);
  else if (isRecord(value) && said in value) set(editedAnswer(value, text, what));
  else {
    const edited = editedValue(value, text, what);
    if (kind === "switch" && Array.isArray(edited)) for (const to of edited) assertRoute(step, to, around.diagram);
    set(edited);
  }
}

/** A large result may be saved as a patch to the one before. So the next one is saved whole, to stay as it is. */
function wholeResult(step: SavedStep, values: Surroundings["values"]): unknown {
  const results = (step.parent as SavedStep).children
    .flatMap(({ node, result }) => (node === step.node && result?.kind === "node" ? result : []))
    .sort((a, b) => a.n - b.n);
  if (!results.some(({ value }) => isPatched(value))) return step.result?.value;
  const index = results.findIndex((result) => result === step.result);
  const whole = results.slice(0, index + 1).reduce<unknown>((base, { value }) => expandResult(base, value), undefined);
  const next = results[index + 1];
  if (next && !values.has(next.n)) values.set(next.n, expandResult(whole, next.value));
  return whole;
}

/** A workflow's messages. */
function editedNotes(notes: Note[], text: string, what: string): Note[] {
  const old = notes.map((note) => note.text);
  const texts = notes.length > 1 ? (editedValue(old, text, what) as unknown[]) : [text];
  return texts.map((each, index) => ({ role: "assistant", ...(notes[index] ?? notes.at(-1)), text: String(each) }));
}

function editedAnswer({ [said]: _, ...fields }: Fields, text: string, what: string): Fields {
  if (Object.keys(fields).length === 0) return { [said]: text };
  const edited = editedFields(fields, text, what);
  const [only, ...others] = Object.values(edited);
  return { ...edited, [said]: typeof only === "string" && others.length === 0 ? only : JSON.stringify(edited) };
}

/** A function's output is saved as a change to its last one, so its later outputs are saved anew, to stay as they are. */
function editPatches(step: SavedStep, text: string, what: string, values: Surroundings["values"]): void {
  const [recorded, forked] = [new Map<string, unknown>(), new Map<string, unknown>()];
  const results = (step.parent as SavedStep).children.flatMap(({ node, result }) =>
    node === step.node && result?.kind === "node" ? result : [],
  );
  for (const result of results.sort((a, b) => a.n - b.n)) {
    const patches = Object.entries((values.get(result.n) ?? result.value) as Patches);
    let output: Fields = Object.fromEntries(patches.map(([key, patch]) => [key, applyPatch(recorded.get(key), patch)]));
    for (const [key, value] of Object.entries(output)) recorded.set(key, value);
    if (result === step.result) output = editedFields(output, text, what);
    const fields = Object.entries(output);
    values.set(result.n, Object.fromEntries(fields.map(([key, to]) => [key, outputPatch(forked.get(key), to, key)])));
    for (const [key, value] of fields) forked.set(key, value);
  }
}

/** A StateGraph's firing. A key that is given takes that value whole. */
function editedUpdate(step: SavedStep, text: string, what: string, { diagram, note }: Surroundings): unknown {
  const { update, next } = updateSchema.parse(step.result?.value);
  const routed = routedSchema.safeParse(tryJson(text)).data;
  const shown = Object.fromEntries(Object.entries(update).map(([key, patch]) => [key, valueIn(patch)]));
  const given = routed ? routed.update !== undefined && JSON.stringify(routed.update) : text;
  const fields = Object.entries(given === false ? {} : givenFields(shown, given, what));
  const changes = fields.map(([key, value]) => [key, { set: value }]);
  const edited = { ...update, ...Object.fromEntries(changes) };
  if (routed) {
    if (routed.next === "exit" && !diagram?.nodes.some(({ label, kind }) => label === "exit" && kind !== "port"))
      throw refusal(`To end after ${step.node}, give "next": null.`);
    if (routed.next !== null) assertRoute(step, routed.next, diagram);
    return { update: edited, next: routed.next ?? undefined };
  }
  const remedy = `Give {"update": {...}, "next": ${JSON.stringify(next ?? null)}}, with the node to go on to, or null to end.`;
  if (diagram?.edges.some(({ from, style }) => from === step.node && style === "weak"))
    throw refusal(`The edges from ${step.node} have conditions, which only the graph's code can judge. ${remedy}`);
  if (!diagram) note(`The way on from ${step.path} stays as it was, whatever its conditions now say. ${remedy}`);
  return { update: edited, next };
}

/**
 * A StateGraph's patch may refer to positions in the value before it, and would damage an edited one.
 * `inputKeys` are the edited keys of the state that the firings among `steps` start from.
 */
export function assertUpdatesFit(
  steps: readonly SavedStep[],
  inputKeys: readonly string[],
  { values, dropped }: { values: ReadonlyMap<number, unknown>; dropped: ReadonlySet<number> },
): void {
  const edited = new Set(inputKeys);
  for (const { path, result } of steps.toSorted((a, b) => a.first - b.first)) {
    if (result?.kind !== "node" || dropped.has(result.n) || !/#\d+$/.test(path)) continue;
    const recorded = updateSchema.safeParse(result.value).data?.update;
    const forked = updateSchema.safeParse(values.get(result.n)).data?.update;
    for (const [key, patch] of Object.entries(recorded ?? {})) {
      if (forked && !isSameJson(patch, forked[key])) edited.add(key);
      else if (edited.has(key) && usesPositions(patch))
        throw refusal(
          `${path} changes "${key}" after your edit of it, and the fork keeps that node. Edit "${key}" there, or leave out --node.`,
        );
      else if ("set" in patch) edited.delete(key);
    }
  }
}

function usesPositions(patch: Patch): boolean {
  if (!("fields" in patch)) return "items" in patch || "text" in patch;
  return patch.order !== undefined || Object.values(patch.fields).some(usesPositions);
}

/** As much of a new value as its patch holds, which tells its type. */
function valueIn(patch: Patch): unknown {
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
