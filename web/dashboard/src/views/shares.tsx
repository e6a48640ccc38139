// Each user's part of the pool, beside the part that their priority earns them.
import { useResource } from "../api/resource";
import type { Shares } from "../api/types";
import { number, percent, sum } from "../model/format";
import { Card, type Column, Heading, Table } from "../parts/layout";
import { Meter } from "../parts/marks";
import { Empty, Loaded } from "../parts/notices";
import { href } from "../route";

type Row = Shares["users"][number];

const withoutDomain = (user: string) => user.replace(/@.*/, "");

function Users({ users, me }: Shares & { me: string }) {
  const inUse = sum(users.map(({ cores }) => cores));
  const name = ({ user }: Row) => (
    <>
      <a href={href("jobs", null, { owner: withoutDomain(user) })} title={user}>
        {withoutDomain(user)}
      </a>
      {withoutDomain(user) === me && <span class="muted"> (you)</span>}
    </>
  );
  const columns: Column<Row>[] = [
    { title: "User", kind: "name", cell: name },
    { title: "Has", kind: "figure", cell: ({ cores }) => <b>{percent(cores, inUse)}</b> },
    { title: "", kind: "wide", cell: (row) => <Meter value={row.cores / inUse} target={row.fair_share} /> },
    { title: "Due", kind: "figure", cell: ({ fair_share: due }) => (due === null ? "–" : percent(due, 1)) },
    { title: "Cores", kind: "figure extra", cell: ({ cores }) => number(cores) },
    { title: "Running", kind: "figure extra", cell: (row) => number(row.jobs_running) },
    { title: "Idle", kind: "figure extra", cell: (row) => number(row.jobs_idle) },
    { title: "Held", kind: "figure extra", cell: (row) => number(row.jobs_held) },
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
