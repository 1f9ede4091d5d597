import { Search as SearchIcon } from "lucide-react";
import { type KeyboardEvent, useEffect, useId, useState } from "react";
import type { SearchHit, SearchResult } from "../view.js";
import { ActorName } from "./parts/actor.js";
import { Dialog } from "./parts/controls.js";
import { pluralize } from "./parts/format.js";
import { runPath, useApi } from "./state/api.js";
import type { RunModel } from "./state/model.js";
import { go } from "./state/route.js";
import "./search.css";

function describeResult({ hits, more }: SearchResult): string {
  if (hits.length === 0) return "Nothing matches.";
  return more
    ? `The first ${pluralize(hits.length, "result")}. Type more to narrow them.`
    : pluralize(hits.length, "result");
}

interface Props {
  model: RunModel;
  query: string;
  onOpen(hit: SearchHit): void;
}

export function Search({ model, query, onOpen }: Props) {
  const id = useId();
  const reply = useApi<SearchResult>(query ? runPath(model.run.key, "search", { q: query }) : undefined, 0, 120);
  const hits = reply?.value?.hits ?? [];
  const [selected, setSelected] = useState(0);
  useEffect(() => {
    document.getElementById(`${id}${selected}`)?.scrollIntoView({ block: "nearest" });
  }, [id, selected]);

  const open = (hit: SearchHit): void => {
    const { where, message, step } = hit;
    const target = where === "message" ? { view: undefined, actor: undefined, message, step: undefined } : { step };
    onOpen(hit);
    go({ ...target, search: undefined });
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    const by = { ArrowDown: 1, ArrowUp: -1, Enter: 0 }[event.key];
    const hit = hits[selected];
    if (by === undefined || !hit) return;
    event.preventDefault();
    if (by === 0) open(hit);
    else setSelected((selected + by + hits.length) % hits.length);
  };
  return (
    <Dialog label="Search" onClose={() => go({ search: undefined }, "replace")}>
      <div className="search">
        <label>
          <SearchIcon size={16} />
          <input
            role="combobox"
            aria-label="Search this run"
            aria-expanded={hits.length > 0}
            aria-controls={id}
            aria-activedescendant={hits[selected] && `${id}${selected}`}
            placeholder="Search messages, prompts, replies, tool calls and errors"
            value={query}
            onKeyDown={onKeyDown}
            onChange={({ target }) => {
              setSelected(0);
              go({ search: target.value }, "replace");
            }}
          />
        </label>
        <div id={id} role="listbox" aria-label="Results">
          {hits.map((hit, index) => (
            <button
              // biome-ignore lint/suspicious/noArrayIndexKey: a hit has no identity of its own
              key={index}
              id={`${id}${index}`}
              type="button"
              role="option"
              tabIndex={-1}
              aria-selected={index === selected}
              onClick={() => open(hit)}
            >
              <span>
                {(hit.step ?? hit.message) && <ActorName model={model} actor={hit.actor} />}{" "}
                <span className="chip">{hit.where}</span>
              </span>
              <span className="excerpt">
                {hit.excerpt[0]}
                <mark>{hit.excerpt[1]}</mark>
                {hit.excerpt[2]}
              </span>
            </button>
          ))}
        </div>
        <footer>
          <span role="status">{reply?.value ? describeResult(reply.value) : reply?.error}</span>
          <span>
            <kbd>↑</kbd> <kbd>↓</kbd> choose <kbd>Enter</kbd> open <kbd>Esc</kbd> close
          </span>
        </footer>
      </div>
    </Dialog>
  );
}
