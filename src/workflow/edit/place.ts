import type { Finding } from "../../util/finding.js";
import { normalizeName } from "../../util/validate.js";
import { entriesOf, type Item, isEmpty, pointerTo, sourceText } from "../file/item.js";

/** Keys as they are spelled in the file, and indexes. */
export type Path = readonly (string | number)[];

/** A finding with the `pointer` of its place. */
export type PlacedFinding = Finding & { readonly pointer?: string };

/** A place in a workflow, which may have no value yet. It reads through aliases and `<<`, as a run does. */
export class Place {
  readonly item: Item | undefined;
  readonly path: Path;
  /** Where its value is written. Behind an alias, that is under the anchor. */
  readonly pointer: string;
  readonly parent: Place | undefined;

  constructor(item: Item | undefined, parent?: Place, key: string | number = "") {
    this.item = item;
    this.parent = parent;
    this.path = parent ? [...parent.path, key] : [];
    this.pointer = item?.pointer ?? (parent ? pointerTo(parent.pointer, key) : "");
  }

  get isEmpty(): boolean {
    return isEmpty(this.item);
  }

  get isMap(): boolean {
    return this.item?.value instanceof Map;
  }

  /** Empty unless it is one value. */
  get text(): string {
    return (this.item && sourceText(this.item)) ?? "";
  }

  get keys(): string[] {
    return [...entriesOf(this.item).keys()];
  }

  /** Its elements. A single value stands for a list of one. */
  get elements(): Place[] {
    if (!this.item || this.isEmpty) return [];
    const items: readonly Item[] = Array.isArray(this.item.value) ? this.item.value : [this.item];
    return items.map((item, index) => new Place(item, this, index));
  }

  /** The place after its last element. */
  get next(): Place {
    return new Place(undefined, this, this.elements.length);
  }

  /** A field of the format, which the file may spell in any case. */
  field(name: string): Place {
    if (entriesOf(this.item).has(name)) return this.entry(name);
    const normal = normalizeName(name);
    return this.entry(this.keys.find((key) => normalizeName(key) === normal) ?? name);
  }

  /** The entry with exactly this key. */
  entry(key: string): Place {
    return new Place(entriesOf(this.item).get(key), this, key);
  }

  /** Whether a pointer is this place's, or that of one inside it. */
  contains(pointer: string | undefined): boolean {
    return pointer !== undefined && `${pointer}/`.startsWith(`${this.pointer}/`);
  }
}
