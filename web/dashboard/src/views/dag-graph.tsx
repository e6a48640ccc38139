// A folded DAG, laid out from left to right by dagre.
import { Graph, layout, type Point } from "@dagrejs/dagre";
import { useMemo, useRef, useState } from "preact/hooks";
import type { DagNode, NodeState } from "../api/types";
import type { Box, Folded } from "../model/folding";
import { number } from "../model/format";
import { NODE_LOOKS, tally } from "../model/states";
import { useArrowKeys, useSize } from "../parts/hooks";
import { Icon } from "../parts/icon";
import { Stack } from "../parts/marks";

const BOX = { width: 164, height: 52 };
const ZOOM = { least: 0.2, legible: 0.7, most: 1.6, step: 1.25 };

/** A box looks like the first of these that any of its nodes is in. */
export const BY_URGENCY: NodeState[] = [
  "failed",
  "held",
  "running",
  "pre",
  "post",
  "submitted",
  "ready",
  "waiting",
  "futile",
  "done",
];

export const nodesOf = (box: Box, nodes: DagNode[]) => box.members.flatMap((member) => nodes[member] ?? []);

/** Through each point, level at both ends of each piece. */
function curve(points: Point[]): string {
  const pieces = points.map(({ x, y }, index) => {
    const from = points[index - 1];
    return from ? `C${(from.x + x) / 2} ${from.y} ${(from.x + x) / 2} ${y} ${x} ${y}` : `M${x} ${y}`;
  });
  return pieces.join("");
}

function laidOut({ boxes, edges }: Folded) {
  const graph = new Graph().setGraph({ rankdir: "LR", nodesep: 14, ranksep: 56, marginx: 12, marginy: 12 });
  for (const box of boxes.keys()) graph.setNode(String(box), { ...BOX });
  for (const [from, to] of edges) graph.setEdge(String(from), String(to), {});
  layout(graph);
  const side = (box: number, sign: number): Point => {
    const { x, y } = graph.node(String(box));
    return { x: x + (sign * BOX.width) / 2, y };
  };
  const paths = edges.map(([from, to]) => {
    // dagre gives a point in each gap between columns and in each column passed. The latter are kept level.
    const points: Point[] = graph.edge(String(from), String(to)).points.slice(1, -1);
    const passed = points
      .filter((_, index) => index % 2)
      .flatMap(({ x, y }) => [-1, 1].map((sign) => ({ x: x + (sign * BOX.width) / 2, y })));
    return { from, to, path: curve([side(from, 1), ...passed, side(to, -1)]) };
  });
  const { width = 0, height = 0 } = graph.graph();
  return { width, height, paths, corners: boxes.map((_, box) => side(box, -1)) };
}

interface Props {
  folded: Folded;
  nodes: DagNode[];
  chosen: number | null;
  onChoose: (box: number | null) => void;
}

export function DagGraph({ folded, nodes, chosen, onChoose }: Props) {
  const frame = useRef<HTMLDivElement>(null);
  const { width, height, paths, corners } = useMemo(() => laidOut(folded), [folded]);
  const counts = useMemo(() => folded.boxes.map((box) => tally(nodesOf(box, nodes))), [folded, nodes]);
  const stop = useArrowKeys([...folded.boxes.keys()]);
  const [chosenZoom, setZoom] = useState<number | null>(null);
  const fitting = Math.max(ZOOM.least, Math.min(1, useSize(frame).width / width));
  const zoom = chosenZoom ?? Math.max(ZOOM.legible, fitting);

  const drawBox = ({ label, members }: Box, index: number) => {
    const states = counts[index] ?? {};
    const state = BY_URGENCY.find((each) => states[each]) ?? "waiting";
    const look = NODE_LOOKS[state];
    const isGroup = members.length > 1;
    const some = states[state] === members.length ? "All" : `${number(states[state] ?? 0)} of`;
    const words = isGroup ? `${some} ${number(members.length)} ${look.label.toLowerCase()}` : look.label;
    const { x = 0, y = 0 } = corners[index] ?? {};
    return (
      <button
        key={index}
        type="button"
        class={`node ${look.tone}${isGroup ? " group" : ""}`}
        title={`${label}: ${words}`}
        aria-label={`${label}: ${words}`}
        aria-pressed={index === chosen}
        style={{ left: `${x}px`, top: `${y - BOX.height / 2}px`, width: `${BOX.width}px`, height: `${BOX.height}px` }}
        onClick={() => onChoose(index === chosen ? null : index)}
        {...stop(index)}
      >
        <Icon name={look.icon} />
        <strong>{label}</strong>
        <small>{words}</small>
        {isGroup && <Stack looks={NODE_LOOKS} counts={states} />}
      </button>
    );
  };

  return (
    <div class="graph">
      <div ref={frame} class="frame" data-stops>
        <div class="sheet" style={{ width: `${width}px`, height: `${height}px`, zoom }}>
          <svg width={width} height={height} aria-hidden="true">
            <marker
              id="arrow"
              viewBox="0 0 8 8"
              refX="8"
              refY="4"
              markerWidth="7"
              markerHeight="7"
              markerUnits="userSpaceOnUse"
            >
              <path d="M0 0 8 4 0 8Z" />
            </marker>
            {paths.map(({ from, to, path }) => (
              <path
                key={`${from} ${to}`}
                class={from === chosen || to === chosen ? "edge chosen" : "edge"}
                d={path}
                marker-end="url(#arrow)"
              />
            ))}
          </svg>
          {folded.boxes.map(drawBox)}
        </div>
      </div>
      <div class="choice zoom">
        <button type="button" aria-label="Zoom out" onClick={() => setZoom(Math.max(ZOOM.least, zoom / ZOOM.step))}>
          <Icon name="minus" />
        </button>
        <button type="button" onClick={() => setZoom(fitting)}>
          Fit
        </button>
        <button type="button" aria-label="Zoom in" onClick={() => setZoom(Math.min(ZOOM.most, zoom * ZOOM.step))}>
          <Icon name="plus" />
        </button>
      </div>
    </div>
  );
}
