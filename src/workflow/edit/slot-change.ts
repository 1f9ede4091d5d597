import { isAlias, isMap, isScalar, isSeq, type Node, type YAMLMap } from "yaml";
import { TypedScalar } from "../file/item.js";
import type { Path, Place } from "./place.js";
import { nodeIn, type Slot, type SlotChange } from "./splice.js";
import { AliasValue, type Value, valueOfItem } from "./value.js";

/** Sets a value, with any maps and lists on the way to it. With no value, it removes the one that is there. */
export interface Edit {
  readonly path: Path;
  readonly value?: Value;
}

const childOf = (place: Place, key: string | number): Place =>
  typeof key === "string" ? place.entry(key) : (place.elements[key] ?? place.next);
const indexOfKey = ({ items }: YAMLMap, name: string): number =>
  items.findLastIndex(({ key }) => isScalar(key) && key.source === name);

/** The entry of the document that an edit must change. Undefined if it has that value already. */
export function toSlotChange(document: YAMLMap, root: Place, { path, value }: Edit): SlotChange | undefined {
  if (hasValue(path.reduce(childOf, root), value)) return undefined;
  const slots: Slot[] = [];
  let node: Node | undefined = document;
  let place = root;
  const replace = (by: Value, slot = slots.at(-1) as Slot): SlotChange => ({ ...slot, value: by });

  for (const [depth, key] of path.entries()) {
    const child = childOf(place, key);
    // A single value that stands for a list of one.
    if (key === 0 && child.item && child.item === place.item) continue;
    const changed = (): Value => withValue(valueOfItem(child.item), path.slice(depth + 1), value) ?? null;
    // What is shared through an alias is overridden here, so that its other users keep it.
    if (isAlias(node) && place.isMap && typeof key === "string")
      return replace(
        new Map<string, Value>([
          ["<<", new AliasValue(node.source)],
          [key, changed()],
        ]),
      );
    const isOwn = typeof key === "string" ? isMap(node) : isSeq(node);
    if (!isOwn || !(isMap(node) || isSeq(node)) || (node.items.length === 0 && slots.length > 0))
      return replace(withValue(valueOfItem(place.item), path.slice(depth), value) ?? null);
    const index: number = isMap(node) ? indexOfKey(node, key as string) : (key as number);
    if (index < 0 || index >= node.items.length)
      return { parent: node, index: node.items.length, key: isMap(node) ? String(key) : undefined, value: changed() };
    slots.push({ parent: node, index });
    [node, place] = [nodeIn({ parent: node, index }), child];
  }

  const [slot, outer] = [slots.at(-1) as Slot, slots.at(-2)];
  if (value !== undefined) return replace(value);
  // Without the key, the value of the merged map would count.
  if (isMap(slot.parent) && indexOfKey(slot.parent, "<<") >= 0) return replace(null);
  if (slot.parent.items.length === 1 && outer) return replace(isMap(slot.parent) ? new Map() : [], outer);
  return { ...slot, value: undefined };
}

function hasValue({ item, text }: Place, value: Value | undefined): boolean {
  if (value === undefined || !item) return value === undefined && !item;
  if (value instanceof TypedScalar) return item.value instanceof TypedScalar && text === value.source;
  return item.value === value || (item.value instanceof TypedScalar && text === value);
}

/** A copy of `old` with a value set or removed. */
function withValue(old: Value | undefined, [key, ...rest]: Path, value: Value | undefined): Value | undefined {
  if (key === undefined) return value;
  if (typeof key === "number") {
    const list = Array.isArray(old) ? old : old ? [old] : [];
    const element = withValue(list[key], rest, value);
    return element === undefined ? list.toSpliced(key, 1) : list.toSpliced(key, 1, element);
  }
  const map = new Map(old instanceof Map ? old : []);
  const field = withValue(map.get(key), rest, value);
  if (field === undefined) map.delete(key);
  else map.set(key, field);
  return map;
}
