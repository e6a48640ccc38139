// Folds a DAG of any size into few enough boxes to lay out and to read, in time proportional to its size.
import type { Dag, Edge } from "../api/types";
import { number } from "./format";

export interface Box {
  label: string;
  /** Indexes into the DAG's nodes. */
  members: number[];
}

export interface Folded {
  boxes: Box[];
  edges: Edge[];
  /** What the nodes of a box have in common. */
  by: "nothing" | "name" | "step" | "steps";
}

const MOST_BOXES = 100;
const MOST_ABREAST = 16;
// The layout's work grows with the steps that the edges cross, more than with the boxes.
const MOST_CROSSINGS = 600;
const BANDS = 10;

/** For each node, the number of nodes before it on the longest path to it. */
function depthsOf({ nodes, joins, edges }: Dag): number[] {
  const children = Array.from({ length: nodes.length + joins }, (): number[] => []);
  const parentsLeft = children.map(() => 0);
  const depths = children.map(() => 0);
  for (const [parent, child] of edges) {
    children[parent]?.push(child);
    parentsLeft[child] = (parentsLeft[child] ?? 0) + 1;
  }
  const reached = [...children.keys()].filter((point) => parentsLeft[point] === 0);
  for (const parent of reached) {
    for (const child of children[parent] ?? []) {
      depths[child] = Math.max(depths[child] ?? 0, (depths[parent] ?? 0) + (child < nodes.length ? 1 : 0));
      parentsLeft[child] = (parentsLeft[child] ?? 0) - 1;
      if (parentsLeft[child] === 0) reached.push(child);
    }
  }
  return depths;
}

/** The DAG's edges between the boxes that its nodes are in, through any joins, with repeats. */
function* edgesBetween<T>({ edges, joins }: Dag, boxOf: T[]): Generator<[T, T]> {
  const intoJoin = Array.from({ length: joins }, (): number[] => []);
  for (const [parent, child] of edges) intoJoin[child - boxOf.length]?.push(parent);
  const known = new Map<number, T[]>();
  function boxesBefore(point: number): T[] {
    const own = boxOf[point];
    if (own) return [own];
    const boxes = known.get(point) ?? [...new Set(intoJoin[point - boxOf.length]?.flatMap(boxesBefore))];
    known.set(point, boxes);
    return boxes;
  }
  for (const [parent, child] of edges) {
    const to = boxOf[child];
    if (to) for (const from of boxesBefore(parent)) yield [from, to];
  }
}

interface Place {
  column: number;
  label: string;
}

/** Nodes of one place share a box. Gives null if the result would be too large. */
function gather(dag: Dag, by: Folded["by"], placeOf: (name: string, node: number) => Place): Folded | null {
  const boxes = new Map<string, Box & Place & { index: number }>();
  const abreast = new Map<number, number>();
  const boxOf = [];
  for (const [node, { name }] of dag.nodes.entries()) {
    const place = placeOf(name, node);
    const key = `${place.column} ${place.label}`;
    let box = boxes.get(key);
    if (!box) {
      const beside = abreast.get(place.column) ?? 0;
      if (boxes.size === MOST_BOXES || beside === MOST_ABREAST) return null;
      abreast.set(place.column, beside + 1);
      box = { column: place.column, label: name, members: [], index: boxes.size };
      boxes.set(key, box);
    }
    if (box.members.push(node) > 1) box.label = place.label;
    boxOf.push(box);
  }

  const edges = new Map<number, Edge>();
  let crossings = 0;
  for (const [from, to] of edgesBetween(dag, boxOf)) {
    if (from === to || edges.has(from.index * MOST_BOXES + to.index)) continue;
    edges.set(from.index * MOST_BOXES + to.index, [from.index, to.index]);
    crossings += to.column - from.column;
    if (crossings > MOST_CROSSINGS) return null;
  }
  return { boxes: [...boxes.values()], edges: [...edges.values()], by };
}

export function fold(dag: Dag): Folded {
  const depths = depthsOf(dag);
  const depth = (node: number) => depths[node] ?? 0;
  const steps = 1 + depths.reduce((deepest, each) => Math.max(deepest, each), 0);
  const band = Math.ceil(steps / BANDS);
  const banded = (node: number): Place => {
    const column = Math.floor(depth(node) / band);
    return { column, label: `Steps ${number(column * band + 1)}–${number(Math.min((column + 1) * band, steps))}` };
  };
  const folded =
    gather(dag, "nothing", (name, node) => ({ column: depth(node), label: name })) ??
    gather(dag, "name", (name, node) => ({ column: depth(node), label: name.replace(/\d+/g, "*") })) ??
    gather(dag, "step", (_, node) => ({ column: depth(node), label: `Step ${depth(node) + 1}` })) ??
    gather(dag, "steps", (_, node) => banded(node));
  if (!folded) throw new Error("The bands of a DAG are always few enough");
  return folded;
}
