// Behaviour that several views share.
import type { RefObject } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";

export function useSize(element: RefObject<HTMLElement | null>): { width: number; height: number } {
  const [size, setSize] = useState({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const target = element.current;
    if (!target) return;
    const measure = () => setSize({ width: target.clientWidth, height: target.clientHeight });
    const observer = new ResizeObserver(measure);
    observer.observe(target);
    measure();
    return () => observer.disconnect();
  }, [element]);
  return size;
}

const DIRECTIONS: Record<string, [x: number, y: number]> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

function centreOf(element: Element): [x: number, y: number] {
  const { x, y, width, height } = element.getBoundingClientRect();
  return [x + width / 2, y + height / 2];
}

function focusNearest(event: KeyboardEvent): void {
  const direction = DIRECTIONS[event.key];
  const from = event.currentTarget as HTMLElement;
  if (!direction || event.altKey || event.metaKey) return;
  event.preventDefault();
  const [x, y] = centreOf(from);
  let best: { stop: HTMLElement; cost: number } | null = null;
  for (const stop of from.closest("[data-stops]")?.querySelectorAll<HTMLElement>("[data-stop]") ?? []) {
    const [toX, toY] = centreOf(stop);
    const ahead = (toX - x) * direction[0] + (toY - y) * direction[1];
    const aside = Math.abs((toX - x) * direction[1] + (toY - y) * direction[0]);
    const cost = ahead + 2 * aside;
    if (ahead > 4 && (!best || cost < best.cost)) best = { stop, cost };
  }
  best?.stop.focus();
}

/**
 * Makes many things within a `data-stops` element one stop for the Tab key, with the arrow keys moving among them as
 * they lie on the screen. Returns what gives each its attributes.
 */
export function useArrowKeys<Key>(keys: Key[]) {
  const [focused, setFocused] = useState<Key | null>(null);
  const entry = focused !== null && keys.includes(focused) ? focused : keys[0];
  return (key: Key) => ({
    "data-stop": true,
    tabIndex: key === entry ? 0 : -1,
    onFocus: () => setFocused(key),
    onKeyDown: focusNearest,
  });
}
