// Line icons on a grid of 16. They always stand beside words, so screen readers skip them.

const RING = "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2Z";

const PATHS = {
  arrow: "M2.5 8h11M9.5 4l4 4-4 4",
  barred: `${RING}M3.8 12.2l8.4-8.4`,
  chart: "M2 2v12h12M5 10l2.5-3.5 2.5 2 3.5-4.5",
  clock: `${RING}M8 5v3.2l2 1.3`,
  cross: "M4 4l8 8M12 4l-8 8",
  diamond: "M8 2.5 13.5 8 8 13.5 2.5 8Z",
  dots: "M3 8h.5M7.75 8h.5M12.5 8h.5",
  file: "M4 2h5l3.5 3.5V14H4ZM9 2v3.5h3.5",
  folder: "M2 3.5h4L7.5 5H14v7.5H2Z",
  graph: "M1.5 6.5h3v3h-3ZM11.5 2.5h3v3h-3ZM11.5 10.5h3v3h-3ZM4.5 8H8M11.5 4H8v8h3.5",
  leave: "M6.5 2.5H3v11h3.5M6.5 8H14M11 5l3 3-3 3",
  list: "M6 4h8M6 8h8M6 12h8M2.3 4h.4M2.3 8h.4M2.3 12h.4",
  lock: "M3.5 7.5h9v6h-9ZM5.5 7.5V5a2.5 2.5 0 0 1 5 0v2.5",
  minus: "M3 8h10",
  moon: "M13.5 9.5a5.8 5.8 0 1 1-7-7 5 5 0 0 0 7 7Z",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  person: "M8 2.5a2.5 2.5 0 1 0 0 5 2.5 2.5 0 0 0 0-5ZM3 13.5c.3-2.4 2.2-3.7 5-3.7s4.7 1.3 5 3.7",
  play: "M5 3l8 5-8 5Z",
  plus: "M8 3v10M3 8h10",
  prompt: "M3 4.5 6.5 8 3 11.5M8.5 12H13",
  screen: "M2 3h12v8H2ZM5.5 14h5M8 11v3",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9ZM10.3 10.3 14 14",
  shares: `${RING}M8 2v6l4.5 4`,
  sun: "M8 5.3a2.7 2.7 0 1 0 0 5.4 2.7 2.7 0 0 0 0-5.4ZM8 1.5v1M8 13.5v1M1.5 8h1M13.5 8h1M3.4 3.4l.7.7M11.9 11.9l.7.7M3.4 12.6l.7-.7M11.9 4.1l.7-.7",
  tick: "M3 8.5 6.5 12 13 4.5",
  warning: "M8 2.2 14.5 13.5h-13ZM8 6.5v3M8 11.5v.1",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
