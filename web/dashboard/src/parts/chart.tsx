// Amounts over time, stacked. uPlot draws them; the legend is also the read-out, for the pointer and the arrow keys.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import { day, minuteOfDay, moment, number, secondOfDay, sum } from "../model/format";
import type { Tone } from "../model/states";
import { dark } from "../page";
import { useStore } from "../store";
import { useSize } from "./hooks";

export interface Layer {
  label: string;
  tone: Tone;
  /** Null where nothing is known. */
  values: (number | null)[];
}

interface Props {
  label: string;
  times: number[];
  /** From the bottom up. */
  layers: Layer[];
  height: number;
  /** A bar for each day, in place of areas. */
  daily?: boolean;
}

const DAY = 86400;

/** A canvas knows nothing of CSS variables. */
function resolved(host: HTMLElement, variable: string): string {
  host.style.color = `var(${variable})`;
  return getComputedStyle(host).color;
}

/** The same patterns as the `fill` class has. */
function fillOf(host: HTMLElement, tone: Tone): string | CanvasPattern {
  const tint = resolved(host, tone === "work" ? "--work-area" : `--${tone}-tint`);
  const tile = document.createElement("canvas");
  const pen = tile.getContext("2d");
  if (!pen || tone === "work" || tone === "wait") return tint;
  const size = Math.round(7 * devicePixelRatio);
  tile.width = tile.height = size;
  pen.fillStyle = tint;
  pen.fillRect(0, 0, size, size);
  pen.strokeStyle = resolved(host, `--${tone}`);
  pen.lineWidth = devicePixelRatio;
  const rises = tone === "owner";
  pen.moveTo(0, rises ? size : 0);
  pen.lineTo(size, rises ? 0 : size);
  pen.stroke();
  return pen.createPattern(tile, "repeat") ?? tint;
}

function timeLabel(time: number, step: number): string {
  if (step >= DAY || minuteOfDay(time) === minuteOfDay(new Date().setHours(0, 0, 0, 0) / 1000)) return day(time);
  return step < 60 ? secondOfDay(time) : minuteOfDay(time);
}

function optionsFor(host: HTMLElement, { layers, daily }: Props): Omit<uPlot.Options, "width" | "height"> {
  const axis: uPlot.Axis = {
    stroke: resolved(host, "--muted"),
    font: `11px ${getComputedStyle(host).fontFamily}`,
    ticks: { show: false },
    grid: { stroke: resolved(host, "--line"), width: 1 },
  };
  const paths = daily ? uPlot.paths.bars?.({ size: [0.7, 48] }) : uPlot.paths.stepped?.({ align: 1 });
  const margin = daily ? DAY / 2 : 0;
  return {
    legend: { show: false },
    padding: [8, 26, 0, 0],
    cursor: { y: false, drag: { x: false, y: false }, points: { show: false } },
    scales: {
      x: { range: (_, first, last) => [first - margin, last + margin] },
      y: { range: (_, __, most) => [0, most > 0 ? 1.06 * most : 1] },
    },
    axes: [
      {
        ...axis,
        grid: { show: false },
        size: 26,
        space: 84,
        ...(daily && { incrs: [1, 2, 7, 14].map((days) => days * DAY) }),
        values: (_, times, __, ___, step) => times.map((time) => timeLabel(time, step)),
      },
      {
        ...axis,
        space: 32,
        size: (_, labels) => 14 + 7 * Math.max(2, ...(labels ?? []).map((label) => label.length)),
        values: (_, amounts) => amounts.map((amount) => amount.toLocaleString()),
      },
    ],
    series: [
      {},
      ...layers.toReversed().map(({ tone }) => ({
        paths,
        stroke: resolved(host, `--${tone}`),
        fill: fillOf(host, tone),
        width: daily ? 0 : 1.25,
        points: { show: false },
      })),
    ],
  };
}

/** Each layer reaches down to zero, so the highest is drawn first. */
function stacked({ times, layers }: Props): uPlot.AlignedData {
  const tops = layers.map(({ values }, level) =>
    values.map((value, at) => (value === null ? null : sum(layers.slice(0, level + 1).map((l) => l.values[at] ?? 0)))),
  );
  return [times, ...tops.reverse()];
}

export function Chart(props: Props) {
  const { label, times, layers, height, daily } = props;
  const host = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(null);
  const [pointed, setPointed] = useState<number | null>(null);
  const { width } = useSize(host);
  const isDark = useStore(dark);

  useLayoutEffect(() => {
    if (!host.current || !width) return;
    const hooks = { setCursor: [({ cursor }: uPlot) => setPointed(cursor.idx ?? null)] };
    const made = new uPlot({ ...optionsFor(host.current, props), width, height, hooks }, stacked(props), host.current);
    plot.current = made;
    return () => made.destroy();
  }, [width, height, isDark, layers.map(({ tone }) => tone).join()]);
  useLayoutEffect(() => plot.current?.setData(stacked(props)), [times]);

  const last = times.length - 1;
  const at = Math.min(pointed ?? last, last);
  const time = times[at] ?? 0;
  const when = daily ? day(time) : moment(time);
  const amount = ({ values }: Layer) => (values[at] === null ? "–" : number(values[at] ?? 0));

  function onKeyDown(event: KeyboardEvent): void {
    const to = times[{ ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: last }[event.key] ?? -1];
    if (to === undefined || event.altKey) return;
    event.preventDefault();
    plot.current?.setCursor({ left: plot.current.valToPos(to, "x"), top: 0 });
  }

  return (
    <div class="chart">
      <div
        ref={host}
        class="plot"
        style={{ height: `${height}px` }}
        role="slider"
        tabIndex={0}
        aria-label={label}
        aria-valuemin={0}
        aria-valuemax={last}
        aria-valuenow={at}
        aria-valuetext={`${when}: ${layers.map((layer) => `${layer.label} ${amount(layer)}`).join(", ")}`}
        onKeyDown={onKeyDown}
      />
      <ul class="legend">
        {layers.map((layer) => (
          <li key={layer.label}>
            <i class={`fill ${layer.tone}`} />
            {layer.label} <b>{amount(layer)}</b>
          </li>
        ))}
        <li class="when">{when}</li>
      </ul>
    </div>
  );
}
