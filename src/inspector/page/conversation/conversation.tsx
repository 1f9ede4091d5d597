import { ArrowDown, MessagesSquare } from "lucide-react";
import { type UIEvent, useEffect, useEffectEvent, useMemo, useRef, useState } from "react";
import { Virtuoso, type VirtuosoHandle } from "react-virtuoso";
import type { MessageView, StepView } from "../../view.js";
import { Empty } from "../parts/controls.js";
import { useKeys, useSize } from "../parts/hooks.js";
import type { RunModel } from "../state/model.js";
import { go, useRoute } from "../state/route.js";
import { Message, Working } from "./message.js";
import "./conversation.css";

/** The places of the messages that the filter lets through. It only looks at those that are new. */
function usePlaces(model: RunModel, actor: string | undefined): readonly number[] {
  const found = useMemo(() => ({ model, actor, places: [] as number[], next: 0 }), [model, actor]);
  for (; found.next < model.messages.length; found.next += 1) {
    if (actor === undefined || model.isWithin(model.messages[found.next]?.actor, actor)) found.places.push(found.next);
  }
  return found.places;
}

/** The innermost steps that are under way. */
function workOf(model: RunModel, actor: string | undefined): StepView[] {
  if (model.run.state !== "running") return [];
  const open = [...model.open.values()];
  const outer = new Set(open.map(({ parent }) => parent));
  return open.filter((step) => !outer.has(step.id) && (actor === undefined || model.isWithin(step.actor, actor)));
}

export function Conversation({ model }: { model: RunModel }) {
  const route = useRoute();
  const places = usePlaces(model, route.actor);
  const work = workOf(model, route.actor);
  const total = places.length + work.length;
  const messageAt = (index: number): MessageView | undefined => model.messages[places[index] ?? -1];
  const chosen = route.message === undefined ? -1 : places.indexOf(model.placeOf.get(route.message) ?? -1);

  const list = useRef<VirtuosoHandle>(null);
  const section = useRef<HTMLElement>(null);
  const scrolled = useRef(0);
  const [isFollowing, setIsFollowing] = useState(chosen < 0 && model.run.state === "running");
  const [isAtEnd, setIsAtEnd] = useState(true);
  const [start] = useState(isFollowing ? ({ index: "LAST", align: "end" } as const) : Math.max(0, chosen));
  const toEnd = (): void => list.current?.scrollToIndex({ index: "LAST", align: "end" });
  const keepUp = (): void => void (isFollowing && toEnd());
  // A question that opens below takes room from the list.
  const { height } = useSize(section);
  const onResize = useEffectEvent(keepUp);
  useEffect(() => void (height > 0 && onResize()), [height]);
  const onScroll = ({ currentTarget: { scrollTop, scrollHeight, clientHeight } }: UIEvent): void => {
    if (scrollHeight - scrollTop - clientHeight < 8)
      setIsFollowing(chosen < 0 && (isFollowing || model.run.state === "running"));
    else if (scrollTop < scrolled.current) setIsFollowing(false);
    scrolled.current = scrollTop;
  };
  useEffect(() => {
    if (chosen < 0) return;
    setIsFollowing(false);
    list.current?.scrollIntoView({
      index: chosen,
      calculateViewLocation: ({ itemTop, itemBottom, viewportTop, viewportBottom, locationParams }) => {
        if (itemTop >= viewportTop && itemBottom <= viewportBottom) return null;
        const isNextDown = itemTop > viewportTop && itemTop <= viewportBottom + 1;
        return {
          ...locationParams,
          align: isNextDown && itemBottom - itemTop < viewportBottom - viewportTop ? "end" : "start",
        };
      },
    });
  }, [chosen]);

  const choose = (index: number): void => {
    const message = messageAt(index);
    if (!message) return;
    go({ message: message.id, step: route.step && (message.step ?? route.step) }, "replace");
    section.current?.focus();
  };
  const firstInView = (): number => {
    const top = section.current?.getBoundingClientRect().top ?? 0;
    const rows = [...(section.current?.querySelectorAll<HTMLElement>("[data-index]") ?? [])];
    const row = rows.find((each) => each.getBoundingClientRect().bottom > top + 1);
    return Math.min(Number(row?.dataset.index ?? 0), places.length - 1);
  };
  useKeys({
    j: () => choose(chosen < 0 ? firstInView() : chosen + 1),
    k: () => choose(chosen < 0 ? firstInView() : chosen - 1),
    g: () => choose(0),
    G: () => choose(places.length - 1),
    Enter: () => go({ step: messageAt(chosen)?.step }),
  });

  const row = (index: number) => {
    const [message, step] = [messageAt(index), work[index - places.length]];
    if (message) return <Message model={model} message={message} isChosen={index === chosen} />;
    return step && <Working model={model} step={step} />;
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
          computeItemKey={(index) => messageAt(index)?.id ?? `step ${work[index - places.length]?.id ?? index}`}
          itemContent={row}
          onScroll={onScroll}
          atBottomThreshold={80}
          atBottomStateChange={setIsAtEnd}
          totalListHeightChanged={keepUp}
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
