/** How to reduce a list, a few items at a time. */
export interface Reducer<Item, State> {
  /** Stands for all that the result depends on besides the items. */
  readonly key?: string;
  initial(): State;
  /** `state` may be used again, so it must stay valid. `offset` is the index of the first of `items`. */
  next(state: State, items: readonly Item[], offset: number): State;
  /** False for a cached state that is out of date. */
  isValid?(state: State): boolean;
}

/**
 * How many items two lists begin with alike. It is the only work that is done for every item at every call, so each
 * kind of item has its own loop, which V8 can optimise for it.
 */
type CommonLength<Item> = (cached: Item[], items: readonly Item[]) => number;

interface CachedList<Item, State> {
  readonly key: string | undefined;
  readonly items: Item[];
  /** The state before the first item, and after each chunk. */
  readonly states: State[];
}

const chunkSize = 8;
/** A shorter list is quick to reduce, and would only evict a longer one. */
const minCachedLength = 32;
const maxLists = 128;
/** Beyond this many lists, `maxItems` applies too. So a thousand roles do not each keep a copy of the history. */
const minLists = 32;
const maxItems = 250_000;

/**
 * Reduces lists that mostly begin as a recent one did, as the prompts of a conversation do. The common prefix is
 * only compared, and the work goes on from the state that was cached for it.
 */
export class PrefixCache<Item, State> {
  /** The most recently used comes first. */
  readonly #lists: CachedList<Item, State>[] = [];
  readonly #commonLength: CommonLength<Item>;
  readonly #copy: ((item: Item) => Item) | undefined;

  /** Give `copy` if an item may be changed later. */
  constructor(commonLength: CommonLength<Item>, copy?: (item: Item) => Item) {
    this.#commonLength = commonLength;
    this.#copy = copy;
  }

  reduce(items: readonly Item[], reducer: Reducer<Item, State>): State {
    if (items.length < minCachedLength) return reducer.next(reducer.initial(), items, 0);
    const list = this.#takePrefix(items, reducer) ?? { key: reducer.key, items: [], states: [reducer.initial()] };
    this.#lists.unshift(list);
    for (;;) {
      const offset = list.items.length;
      const chunk = items.slice(offset, offset + chunkSize);
      const state = reducer.next(list.states.at(-1) as State, chunk, offset);
      if (chunk.length < chunkSize) {
        this.#evict();
        return state;
      }
      list.items.push(...(this.#copy ? chunk.map(this.#copy) : chunk));
      list.states.push(state);
    }
  }

  /** Removes the cached list that `items` continues, and gives it cut back to the chunks that they have in common. */
  #takePrefix(items: readonly Item[], { key, isValid }: Reducer<Item, State>): CachedList<Item, State> | undefined {
    for (const [index, list] of this.#lists.entries()) {
      if (list.key !== key) continue;
      let chunks = Math.floor(this.#commonLength(list.items, items) / chunkSize);
      while (chunks > 0 && isValid?.(list.states[chunks] as State) === false) chunks--;
      // With less than half in common it is another conversation, which may be continued too.
      if (chunks * chunkSize * 2 < list.items.length) continue;
      list.items.length = chunks * chunkSize;
      list.states.length = chunks + 1;
      return this.#lists.splice(index, 1)[0];
    }
    return undefined;
  }

  #evict(): void {
    let total = 0;
    const firstEvicted = this.#lists.findIndex(({ items }, index) => {
      total += items.length;
      return index >= maxLists || (index >= minLists && total > maxItems);
    });
    if (firstEvicted >= 0) this.#lists.length = firstEvicted;
  }
}
