// The front page: the pool at a glance, and a map of its workstations.
import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import { useResource } from "../api/resource";
import type { JobPage, Machine, Machines, Totals } from "../api/types";
import { count, number, percent, sum } from "../model/format";
import { roomsOf, shortName } from "../model/rooms";
import { JOB_LOOKS, type Look, MACHINE_LOOKS, tally } from "../model/states";
import { Search, StateFilter } from "../parts/controls";
import { useArrowKeys } from "../parts/hooks";
import { Icon } from "../parts/icon";
import { Card, Heading } from "../parts/layout";
import { Stack } from "../parts/marks";
import { Empty, Loaded } from "../parts/notices";
import { href, setQuery } from "../route";
import { ActivityChart, useActivity } from "./activity";
import { Lately } from "./lately";

const MOST_FULL_SIZE_TILES = 60;
const MOST_CORES_DRAWN = 32;

/** A screen with a cell for each core, or for each few on a large machine. */
function Screen({ machine }: { machine: Machine }) {
  const cells = Math.max(1, Math.min(machine.cpus, MOST_CORES_DRAWN));
  const used = Math.ceil((cells * machine.cpus_used) / Math.max(machine.cpus, 1));
  const rows = cells <= 4 ? 1 : cells <= 12 ? 2 : 4;
  const { tone } = MACHINE_LOOKS[machine.state];
  const toneOf = (cell: number) => (machine.state === "busy" && cell >= used ? "wait" : tone);
  return (
    <span class="screen" style={{ "--columns": Math.ceil(cells / rows) }} aria-hidden="true">
      {[...Array(cells).keys()].map((cell) => (
        <i key={cell} class={`fill ${toneOf(cell)}`} />
      ))}
    </span>
  );
}

function doing({ claims, cpus, cpus_used, state }: Machine): string {
  const jobs = claims.filter(({ activity }) => activity !== "idle");
  if (state === "busy") return `${cpus_used} of ${count(cpus, "core")}`;
  if (!jobs.length) return count(cpus, "core");
  return `${count(jobs.length, "job")} ${jobs.every(({ activity }) => activity === "suspended") ? "frozen" : "leaving"}`;
}

function PoolMap({ machines }: { machines: Machine[] }) {
  const rooms = useMemo(() => roomsOf(machines), [machines]);
  const stop = useArrowKeys(rooms.flatMap((room) => room.machines.map(({ name }) => name)));
  const isDense = machines.length > MOST_FULL_SIZE_TILES;
  const tile = (machine: Machine) => {
    const look = MACHINE_LOOKS[machine.state];
    const words = `${machine.name}: ${look.label}, ${doing(machine)}`;
    return (
      <li key={machine.name}>
        <a
          class={`tile ${look.tone}`}
          href={href("pool", machine.name)}
          aria-label={words}
          title={words}
          {...stop(machine.name)}
        >
          {isDense ? (
            <Icon name={look.icon} />
          ) : (
            <>
              <Screen machine={machine} />
              <strong>{shortName(machine.name)}</strong>
              <span class="state">
                <Icon name={look.icon} />
                {look.label}
              </span>
              <small>{doing(machine)}</small>
            </>
          )}
        </a>
      </li>
    );
  };
  return (
    <div class={isDense ? "map dense" : "map"} data-stops>
      {rooms.map((room) => (
        <div key={room.name}>
          {rooms.length > 1 && <h3>{room.name || "Others"}</h3>}
          <ul>{room.machines.map(tile)}</ul>
        </div>
      ))}
    </div>
  );
}

function Workstations({ machines, query }: { machines: Machine[]; query: URLSearchParams }) {
  const state = query.get("state");
  const search = query.get("search") ?? "";
  const shown = useMemo(
    () => machines.filter((m) => (!state || m.state === state) && m.name.toLowerCase().includes(search.toLowerCase())),
    [machines, state, search],
  );
  const tools = (
    <div class="tools">
      <StateFilter
        looks={MACHINE_LOOKS}
        counts={tally(machines)}
        value={state}
        onChange={(to) => setQuery({ state: to })}
      />
      {(machines.length > 12 || search) && (
        <Search label="Find a workstation" value={search} onChange={(to) => setQuery({ search: to })} />
      )}
    </div>
  );
  return (
    <Card title="Workstations" tools={tools}>
      {shown.length > 0 ? (
        <PoolMap machines={shown} />
      ) : machines.length > 0 ? (
        <Empty icon="search" title="No workstation fits" />
      ) : (
        <Empty icon="screen" title="No workstation has joined yet">
          Run <code>gleaner hosts token</code> on the manager, and the line that it prints on a workstation.
        </Empty>
      )}
    </Card>
  );
}

function Figure(props: { look: Look; title: string; value: string; to: string; children: ComponentChildren }) {
  return (
    <a class={`figure-card ${props.look.tone}`} href={props.to}>
      <span class="state">
        <Icon name={props.look.icon} />
        {props.title}
      </span>
      <b>{props.value}</b>
      <small>{props.children}</small>
    </a>
  );
}

function Figures({ pool: { cores, machines }, jobs }: { pool: Machines; jobs: Totals | undefined }) {
  const allCores = sum(Object.values(cores));
  const owners = machines.filter((machine) => machine.owner_present).length;
  return (
    <div class="figures">
      <Figure
        look={{ ...MACHINE_LOOKS.busy, icon: "chart" }}
        title="Cores at work"
        value={percent(cores.busy, allCores)}
        to={href("usage")}
      >
        {number(cores.busy)} of {number(allCores)}
        <Stack looks={MACHINE_LOOKS} counts={cores} />
      </Figure>
      <Figure
        look={MACHINE_LOOKS.owner}
        title="Owners present"
        value={number(owners)}
        to={href("pool", null, { state: "owner" })}
      >
        of {count(machines.length, "workstation")}
      </Figure>
      <Figure
        look={JOB_LOOKS.running}
        title="Jobs running"
        value={jobs ? number(jobs.running) : "–"}
        to={href("jobs", null, { state: "running" })}
      >
        {jobs && `${number(jobs.suspended)} suspended`}
      </Figure>
      <Figure
        look={JOB_LOOKS.idle}
        title="Jobs waiting"
        value={jobs ? number(jobs.idle) : "–"}
        to={href("jobs", null, { state: "idle" })}
      >
        {jobs && `${number(jobs.held)} held`}
      </Figure>
    </div>
  );
}

export function PoolView({ query }: { query: URLSearchParams }) {
  const pool = useResource<Machines>("machines", { follows: ["machines"] });
  const queue = useResource<JobPage>("jobs?limit=0", { follows: ["jobs"] });
  const activity = useActivity(3600);
  return (
    <>
      <Heading title="Pool" />
      <Loaded from={pool}>
        {(data) => (
          <>
            <Figures pool={data} jobs={queue.data?.totals} />
            <Workstations machines={data.machines} query={query} />
            <div class="columns level">
              <Card title="Cores over time" tools={<a href={href("usage")}>More</a>}>
                <Loaded from={activity}>{(past) => <ActivityChart activity={past} of="cores" height={184} />}</Loaded>
              </Card>
              <Lately machines={data.machines} />
            </div>
          </>
        )}
      </Loaded>
    </>
  );
}
