// Each user's part of the pool, beside the part that their priority earns them.
import { useResource } from "../api/resource";
import type { Shares } from "../api/types";
import { number, percent, sum } from "../model/format";
import { Card, type Column, Heading, Table } from "../parts/layout";
import { Meter } from "../parts/marks";
import { Empty, Loaded } from "../parts/notices";
import { href } from "../route";

type Row = Shares["users"][number];

const hasJobs = (row: Row) => row.jobs_running + row.jobs_idle + row.jobs_held > 0;

function Users({ users, me }: Shares & { me: string }) {
  const inUse = sum(users.map(({ cores }) => cores));
  const name = (row: Row) => (
    <>
      {hasJobs(row) ? <a href={href("jobs", null, { owner: row.user })}>{row.user}</a> : row.user}
      {row.user === me && <span class="muted"> (you)</span>}
    </>
  );
  const jobs = (title: string, key: "jobs_running" | "jobs_idle" | "jobs_held"): Column<Row> => ({
    title,
    kind: "figure extra",
    cell: (row) => (hasJobs(row) ? number(row[key]) : "–"),
  });
  const columns: Column<Row>[] = [
    { title: "User", kind: "name", cell: name },
    { title: "Has", kind: "figure", cell: ({ cores }) => <b>{percent(cores, inUse)}</b> },
    { title: "", kind: "wide", cell: (row) => <Meter value={row.cores / inUse} target={row.fair_share} /> },
    { title: "Due", kind: "figure", cell: ({ fair_share: due }) => (due === null ? "–" : percent(due, 1)) },
    { title: "Cores", kind: "figure extra", cell: ({ cores }) => number(cores) },
    jobs("Running", "jobs_running"),
    jobs("Idle", "jobs_idle"),
    jobs("Held", "jobs_held"),
    { title: "Priority", kind: "figure extra", cell: ({ priority }) => (priority === null ? "–" : number(priority)) },
  ];
  return (
    <>
      <Table columns={columns} rows={users.toSorted((a, b) => b.cores - a.cores)} keyOf={({ user }) => user} />
      <ul class="legend">
        <li>
          <i class="fill work" />
          Has: part of the cores in use
        </li>
        <li>
          <i class="target" />
          Due: fair share, by priority
        </li>
      </ul>
      {users.some((row) => row.cores > 0 && !hasJobs(row)) && (
        <p class="note extra">
          Jobs that are charged to an accounting group or another name are counted under their owner.
        </p>
      )}
    </>
  );
}

export function SharesView({ user }: { user: string }) {
  const shares = useResource<Shares>("shares", { follows: ["jobs", "machines"], everySeconds: 30 });
  return (
    <>
      <Heading
        title="Shares"
        note="A lower priority value earns a larger share. It rises with use, and falls again with time."
      />
      <Card title="Users">
        <Loaded from={shares}>
          {({ users }) =>
            users.length ? (
              <Users users={users} me={user} />
            ) : (
              <Empty icon="shares" title="Nobody is using the pool">
                <a href={href("submit")}>Submit a job</a>, and all of it is yours.
              </Empty>
            )
          }
        </Loaded>
      </Card>
    </>
  );
}
