// One DAG: how far it has come, its graph, and its nodes.
import { useMemo, useState } from "preact/hooks";
import { useResource } from "../api/resource";
import type { Dag, DagNode, NodeState } from "../api/types";
import { type Folded, fold } from "../model/folding";
import { count, number } from "../model/format";
import { jobLook, NODE_LOOKS, tally } from "../model/states";
import { Search, StateFilter } from "../parts/controls";
import { Icon } from "../parts/icon";
import { Card, type Column, Heading, Table } from "../parts/layout";
import { Badge, Stack } from "../parts/marks";
import { Empty, Loaded } from "../parts/notices";
import { href } from "../route";
import { BY_URGENCY, DagGraph, nodesOf } from "./dag-graph";
import { Standing, useJob, WhyItWaits } from "./job";
import { JobActions } from "./job-actions";

const NODES_LISTED = 50;

const FOLDINGS: Record<Folded["by"], string> = {
  nothing: "",
  name: "Nodes of one step whose names differ only in numbers share a box.",
  step: "The nodes of each step share a box.",
  steps: "Each box holds a stretch of steps.",
};

const COLUMNS: Column<DagNode>[] = [
  {
    title: "Node",
    kind: "wide",
    cell: ({ name, details }) => (
      <>
        {name}{" "}
        <span class="muted" title={details ?? undefined}>
          {details}
        </span>
      </>
    ),
  },
  { title: "State", cell: ({ state }) => <Badge look={NODE_LOOKS[state]} /> },
  { title: "Retries", kind: "figure extra", cell: ({ retries }) => retries || "–" },
  {
    title: "Job",
    kind: "figure",
    cell: ({ cluster, is_subdag }) =>
      cluster ? <a href={is_subdag ? href("dags", cluster) : href("jobs", `${cluster}.0`)}>{cluster}.0</a> : "–",
  },
];

function Nodes({ nodes, box, onWiden }: { nodes: DagNode[]; box: string | undefined; onWiden: () => void }) {
  const [state, setState] = useState<NodeState | null>(null);
  const [search, setSearch] = useState("");
  const [listed, setListed] = useState(NODES_LISTED);
  const fitting = useMemo(() => {
    const wanted = search.toLowerCase();
    const named = nodes.filter(({ name }) => name.toLowerCase().includes(wanted));
    return (state ? [state] : BY_URGENCY).flatMap((each) => named.filter((node) => node.state === each));
  }, [nodes, state, search]);
  const tools = (
    <div class="tools">
      {box !== undefined && (
        <button type="button" class="chip" aria-pressed onClick={onWiden}>
          {box}
          <Icon name="cross" />
        </button>
      )}
      <StateFilter looks={NODE_LOOKS} counts={tally(nodes)} value={state} onChange={setState} />
      <Search label="Find a node" value={search} onChange={setSearch} />
    </div>
  );
  return (
    <Card title="Nodes" tools={tools}>
      {fitting.length ? (
        <Table columns={COLUMNS} rows={fitting.slice(0, listed)} keyOf={({ name }) => name} />
      ) : (
        <Empty icon="search" title="No node fits" />
      )}
      {fitting.length > listed && (
        <button type="button" class="more" onClick={() => setListed(listed + 4 * NODES_LISTED)}>
          Show more of the {number(fitting.length)}
        </button>
      )}
    </Card>
  );
}

function Workflow({ dag }: { dag: Dag }) {
  const { nodes, edges } = dag;
  // A DAG's shape does not change while it runs, so the boxes stay where they are.
  const folded = useMemo(() => fold(dag), [nodes.length, edges.length]);
  const [chosen, setChosen] = useState<number | null>(null);
  const box = folded.boxes[chosen ?? -1];
  const counts = useMemo(() => tally(nodes), [nodes]);
  const within = useMemo(() => (box ? nodesOf(box, nodes) : nodes), [box, nodes]);
  if (!nodes.length) return <Empty icon="graph" title="It has no nodes yet" />;
  const progress = (
    <div class="progress">
      <span role="status">
        {number(counts.done ?? 0)} of {count(nodes.length, "node")} done
      </span>
      <Stack looks={NODE_LOOKS} counts={counts} />
    </div>
  );
  return (
    <>
      <Card title="Graph" tools={progress}>
        <DagGraph folded={folded} nodes={nodes} chosen={chosen} onChoose={setChosen} />
        <p class="note">{FOLDINGS[folded.by]} Choose a box to list what is in it.</p>
      </Card>
      <Nodes nodes={within} box={box?.label} onWiden={() => setChosen(null)} />
    </>
  );
}

export function DagView({ cluster }: { cluster: string }) {
  const manager = useJob(`${cluster}.0`).data;
  // A script's start and end change no job.
  const everySeconds = manager?.job.state === "running" ? 3 : undefined;
  const dag = useResource<Dag>(`dags/${encodeURIComponent(cluster)}`, { follows: ["jobs"], everySeconds });
  const note = manager && (
    <>
      <Standing detail={manager} />
      <a href={href("jobs", manager.job.id)}>Its own output</a>
      {manager.in_queue && <a href={href("jobs", null, { dag: cluster })}>Its jobs in the queue</a>}
    </>
  );
  return (
    <>
      <Heading title={manager?.job.name ?? `DAG ${cluster}`} within={{ label: "DAGs", href: href("dags") }} note={note}>
        {manager && <JobActions detail={manager} />}
      </Heading>
      {manager?.waiting && <WhyItWaits waiting={manager.waiting} look={jobLook(manager.job)} />}
      <Loaded from={dag}>{(data) => <Workflow dag={data} />}</Loaded>
    </>
  );
}
