import { type RefObject, useEffect, useEffectEvent, useLayoutEffect, useState } from "react";

/** Shortcuts. They are off while a field has the focus or a dialog is open, and Enter is left to a focused control. */
export function useKeys(keys: Record<string, () => void>): void {
  const onKey = useEffectEvent((event: KeyboardEvent) => {
    const act = keys[event.key];
    if (!act || event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
    const target = event.target as HTMLElement;
    if (target.closest("input, textarea, select")) return event.key === "Escape" ? target.blur() : undefined;
    if (event.key === "Enter" && target.closest("a, button, summary, [role=button]")) return;
    event.preventDefault();
    act();
  });
  useEffect(() => {
    const listener = (event: KeyboardEvent): void => onKey(event);
    addEventListener("keydown", listener);
    return () => removeEventListener("keydown", listener);
  }, []);
}

/** The time, kept fresh while `isTicking`. */
export function useNow(isTicking: boolean, every = 1000): number {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    if (!isTicking) return;
    setNow(Date.now());
    const timer = setInterval(() => setNow(Date.now()), every);
    return () => clearInterval(timer);
  }, [isTicking, every]);
  return now;
}

export function useSize(ref: RefObject<Element | null>): { width: number; height: number } {
  const [size, setSize] = useState({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) => entry && setSize(entry.contentRect));
    if (ref.current) observer.observe(ref.current);
    return () => observer.disconnect();
  }, [ref]);
  return size;
}

/** Drags and turns of the wheel. The click that ends a drag is ignored. */
export function useGestures(
  ref: RefObject<HTMLElement | null>,
  gestures: { drag(dx: number, dy: number): void; wheel(event: WheelEvent): void },
): void {
  const drag = useEffectEvent(gestures.drag);
  const wheel = useEffectEvent(gestures.wheel);
  useEffect(() => {
    const element = ref.current;
    if (!element) return;
    const stop = new AbortController();
    const options = { signal: stop.signal, passive: false, capture: true };
    let last: PointerEvent | undefined;
    let isDragging = false;
    const press = (event: PointerEvent): void => {
      last = (event.target as Element).closest("input") ? undefined : event;
      isDragging = false;
    };
    const move = (event: PointerEvent): void => {
      if (event.buttons !== 1) last = undefined;
      if (!last) return;
      const [dx, dy] = [event.clientX - last.clientX, event.clientY - last.clientY];
      if (!isDragging && Math.hypot(dx, dy) < 4) return;
      [last, isDragging] = [event, true];
      drag(dx, dy);
    };
    element.addEventListener("pointerdown", press, options);
    addEventListener("pointermove", move, options);
    element.addEventListener("click", (event) => isDragging && event.detail > 0 && event.stopPropagation(), options);
    element.addEventListener("wheel", (event) => wheel(event), options);
    return () => stop.abort();
  }, [ref]);
}
