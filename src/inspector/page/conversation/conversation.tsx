import { ArrowDown, MessagesSquare } from "lucide-react";
import { type UIEvent, use, useEffect, useEffectEvent, useMemo, useRef, useState } from "react";
import { Virtuoso, type VirtuosoHandle } from "react-virtuoso";
import type { MessageView, StepView } from "../../view.js";
import { Empty } from "../parts/controls.js";
import { Found, revealFound } from "../parts/found.js";
import { useKeys, useSize } from "../parts/hooks.js";
import { findHalts } from "../state/halts.js";
import type { RunModel } from "../state/model.js";
import { go, useRoute } from "../state/route.js";
import { Halted, Message, Working } from "./message.js";
import "./conversation.css";

/** The indexes of the messages that the filter lets through. It only looks at those that are new. */
function useMessageIndexes(model: RunModel, actor: string | undefined): readonly number[] {
  const found = useMemo(() => ({ model, actor, indexes: [] as number[], next: 0 }), [model, actor]);
  for (; found.next < model.messages.length; found.next += 1) {
    if (actor === undefined || model.isWithin(model.messages[found.next]?.actor, actor)) found.indexes.push(found.next);
  }
  return found.indexes;
}

/** The innermost steps that are running. */
function runningSteps(model: RunModel, actor: string | undefined): StepView[] {
  if (model.run.state !== "running") return [];
  const open = [...model.open.values()];
  const outer = new Set(open.map(({ parent }) => parent));
  return open.filter((step) => !outer.has(step.id) && (actor === undefined || model.isWithin(step.actor, actor)));
}

export function Conversation({ model }: { model: RunModel }) {
  const route = useRoute();
  const indexes = useMessageIndexes(model, route.actor);
  const { actor } = route;
  const halts = findHalts(model).filter(
    (step) => actor === undefined || [...model.ancestors(step), step].some((each) => model.isWithin(each.actor, actor)),
  );
  const work = [...halts, ...runningSteps(model, actor)];
  const found = use(Found);
  const hit = found?.where === "message" && found.message === route.message ? found : undefined;
  const total = indexes.length + work.length;
  const messageAt = (index: number): MessageView | undefined => model.messages[indexes[index] ?? -1];
  const selected = route.message === undefined ? -1 : indexes.indexOf(model.messageIndexes.get(route.message) ?? -1);

  const list = useRef<VirtuosoHandle>(null);
  const section = useRef<HTMLElement>(null);
  const scrolled = useRef(0);
  const [isFollowing, setIsFollowing] = useState(selected < 0 && model.run.state === "running");
  const [isAtEnd, setIsAtEnd] = useState(true);
  const [start] = useState(isFollowing ? ({ index: "LAST", align: "end" } as const) : Math.max(0, selected));
  const toEnd = (): void => list.current?.scrollToIndex({ index: "LAST", align: "end" });
  const followEnd = (): void => void (isFollowing && toEnd());
  // A question that opens below takes room from the list.
  const { height } = useSize(section);
  const onResize = useEffectEvent(followEnd);
  useEffect(() => void (height > 0 && onResize()), [height]);
  const onScroll = ({ currentTarget: { scrollTop, scrollHeight, clientHeight } }: UIEvent): void => {
    if (scrollHeight - scrollTop - clientHeight < 8)
      setIsFollowing(selected < 0 && (isFollowing || model.run.state === "running"));
    else if (scrollTop < scrolled.current) setIsFollowing(false);
    scrolled.current = scrollTop;
  };
  useEffect(() => {
    if (selected < 0) return;
    setIsFollowing(false);
    list.current?.scrollIntoView({
      index: selected,
      done: hit && (() => requestAnimationFrame(revealFound)),
      calculateViewLocation: ({ itemTop, itemBottom, viewportTop, viewportBottom, locationParams }) => {
        if (itemTop >= viewportTop && itemBottom <= viewportBottom) return null;
        const isNextDown = itemTop > viewportTop && itemTop <= viewportBottom + 1;
        return {
          ...locationParams,
          align: isNextDown && itemBottom - itemTop < viewportBottom - viewportTop ? "end" : "start",
        };
      },
    });
  }, [selected, hit]);

  const select = (index: number): void => {
    const message = messageAt(index);
    if (!message) return;
    go({ message: message.id, step: route.step && (message.step ?? route.step) }, "replace");
    section.current?.focus();
  };
  const firstInView = (): number => {
    const top = section.current?.getBoundingClientRect().top ?? 0;
    const rows = [...(section.current?.querySelectorAll<HTMLElement>("[data-index]") ?? [])];
    const row = rows.find((each) => each.getBoundingClientRect().bottom > top + 1);
    return Math.min(Number(row?.dataset.index ?? 0), indexes.length - 1);
  };
  useKeys({
    j: () => select(selected < 0 ? firstInView() : selected + 1),
    k: () => select(selected < 0 ? firstInView() : selected - 1),
    g: () => select(0),
    G: () => select(indexes.length - 1),
    Enter: () => go({ step: messageAt(selected)?.step }),
  });

  const row = (index: number) => {
    const [message, step] = [messageAt(index), work[index - indexes.length]];
    if (message)
      return (
        <Found value={index === selected ? hit : undefined}>
          <Message model={model} message={message} isSelected={index === selected} />
        </Found>
      );
    const Row = index < indexes.length + halts.length ? Halted : Working;
    return step && <Row model={model} step={step} />;
  };
  const follow = (): void => {
    go({ message: undefined }, "replace");
    setIsFollowing(true);
    toEnd();
  };
  return (
    <section ref={section} className="conversation" aria-label="Conversation" tabIndex={-1}>
      {total === 0 ? (
        <Empty icon={MessagesSquare} title="No messages" />
      ) : (
        <Virtuoso
          ref={list}
          totalCount={total}
          initialTopMostItemIndex={start}
          increaseViewportBy={300}
          computeItemKey={(index) => messageAt(index)?.id ?? `step ${work[index - indexes.length]?.id ?? index}`}
          itemContent={row}
          onScroll={onScroll}
          atBottomThreshold={80}
          atBottomStateChange={setIsAtEnd}
          totalListHeightChanged={followEnd}
        />
      )}
      {!isAtEnd && !isFollowing && (
        <button type="button" className="button to-end" onClick={follow}>
          <ArrowDown size={14} /> Latest
        </button>
      )}
    </section>
  );
}
