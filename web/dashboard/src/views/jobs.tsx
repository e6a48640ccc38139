// The jobs: those in the queue, and those that have finished.
import { useState } from "preact/hooks";
import { useResource } from "../api/resource";
import type { HistoryPage, JobPage } from "../api/types";
import { count, number } from "../model/format";
import { JOB_LOOKS } from "../model/states";
import { Choice, Search, StateFilter } from "../parts/controls";
import { Icon } from "../parts/icon";
import { Heading, Table } from "../parts/layout";
import { Empty, Loaded } from "../parts/notices";
import { href, type Query, setQuery, withQuery } from "../route";
import { JOB_COLUMNS } from "./job-columns";
import { Queue } from "./queue";

const BLOCK_ROWS = 50;
const HISTORY_ROWS = 50;

/** The filters that a link from another view brings, each with a way to drop it. */
function Narrowing({ filters, user }: { filters: Query; user: string }) {
  const names: Record<string, string> = { owner: "Owner", cluster: "Cluster", dag: "DAG" };
  return (
    <>
      <button
        type="button"
        class="chip"
        aria-pressed={filters.owner === user}
        onClick={() => setQuery({ owner: filters.owner === user ? null : user })}
      >
        <Icon name="person" />
        Mine
      </button>
      {Object.entries(filters)
        .filter(([key, value]) => names[key] && value && !(key === "owner" && value === user))
        .map(([key, value]) => (
          <button key={key} type="button" class="chip" aria-pressed onClick={() => setQuery({ [key]: null })}>
            {names[key]} <b>{value}</b>
            <Icon name="cross" />
          </button>
        ))}
    </>
  );
}

const pick = (query: URLSearchParams, keys: string[]) => Object.fromEntries(keys.map((key) => [key, query.get(key)]));

interface Props {
  query: URLSearchParams;
  user: string;
}

function InQueue({ query, user }: Props) {
  const filters = pick(query, ["state", "search", "owner", "cluster", "dag"]);
  const order = query.get("order") ?? "newest";
  const list = withQuery("jobs", { ...filters, order });
  const [offset, setOffset] = useState(0);
  const page = useResource<JobPage>(`${list}&offset=${offset}&limit=${4 * BLOCK_ROWS}`, { follows: ["jobs"] });
  const loadedOffset = Number(new URLSearchParams(page.from ?? "").get("offset"));
  const fetchAround = (row: number) => setOffset(BLOCK_ROWS * Math.max(0, Math.floor(row / BLOCK_ROWS) - 1));

  return (
    <section class="card flush" aria-label="Queue">
      <header class="tools">
        <Search label="Search jobs" value={filters.search ?? ""} onChange={(search) => setQuery({ search })} />
        <Narrowing filters={filters} user={user} />
        <StateFilter
          looks={JOB_LOOKS}
          counts={page.data?.totals ?? {}}
          value={filters.state ?? null}
          onChange={(state) => setQuery({ state })}
        />
        <span class="tail muted" role="status">
          {page.data && count(page.data.total, "job")}
        </span>
        <button type="button" class="chip" onClick={() => setQuery({ order: order === "newest" ? "oldest" : null })}>
          {order === "newest" ? "Newest first" : "Oldest first"}
        </button>
      </header>
      <Loaded from={page}>
        {({ jobs, total }) =>
          total > 0 ? (
            <Queue list={list} total={total} jobAt={(index) => jobs[index - loadedOffset]} onScroll={fetchAround} />
          ) : Object.values(filters).some(Boolean) ? (
            <Empty icon="search" title="No job in the queue fits">
              <a href={href("jobs")}>Show all jobs</a>, or look among{" "}
              <a href={href("jobs", null, { show: "finished", ...pick(query, ["owner", "cluster"]) })}>the finished</a>.
            </Empty>
          ) : (
            <Empty icon="list" title="The queue is empty">
              <a href={href("submit")}>Submit a job</a>, and it will show here at once.
            </Empty>
          )
        }
      </Loaded>
    </section>
  );
}

function Finished({ query, user }: Props) {
  const filters = pick(query, ["owner", "cluster"]);
  const list = withQuery("history", { ...filters, limit: HISTORY_ROWS });
  const [turned, setTurned] = useState({ list, offset: 0 });
  const offset = turned.list === list ? turned.offset : 0;
  const page = useResource<HistoryPage>(`${list}&offset=${offset}`, { follows: ["jobs"] });
  const { id, state, name, owner, runTime, ended } = JOB_COLUMNS;
  const turn = (rows: number) => setTurned({ list, offset: offset + rows });
  const shown = page.data?.jobs.length;

  return (
    <section class="card flush" aria-label="Finished jobs">
      <header class="tools">
        <Narrowing filters={filters} user={user} />
        <span class="tail muted">{shown ? `${number(offset + 1)}–${number(offset + shown)}` : ""}</span>
        <button type="button" disabled={offset === 0} onClick={() => turn(-HISTORY_ROWS)}>
          Newer
        </button>
        <button type="button" disabled={!page.data?.more} onClick={() => turn(HISTORY_ROWS)}>
          Older
        </button>
      </header>
      <Loaded from={page}>
        {({ jobs }) =>
          jobs.length ? (
            <Table columns={[id, state, name, owner, runTime, ended]} rows={jobs} keyOf={(job) => job.id} />
          ) : (
            <Empty icon="tick" title="No job has finished yet" />
          )
        }
      </Loaded>
    </section>
  );
}

export function JobsView({ query, user }: Props) {
  const show = query.get("show") ?? "";
  return (
    <>
      <Heading title="Jobs">
        <Choice
          label="Which jobs"
          options={[
            ["", "In the queue"],
            ["finished", "Finished"],
          ]}
          value={show}
          onChange={(to) => setQuery({ show: to })}
        />
      </Heading>
      {show === "finished" ? <Finished query={query} user={user} /> : <InQueue query={query} user={user} />}
    </>
  );
}
