// One workstation: what it has, and who is using it.
import { useResource } from "../api/resource";
import type { Claim, Machine, Machines } from "../api/types";
import { capitalised, duration, mebibytes, number } from "../model/format";
import { MACHINE_LOOKS } from "../model/states";
import { Card, type Column, Facts, Heading, Table } from "../parts/layout";
import { Badge, Elapsed, Meter } from "../parts/marks";
import { Empty, Loaded } from "../parts/notices";
import { href } from "../route";

const CLAIMS: Column<Claim>[] = [
  { title: "Job", cell: ({ job }) => (job ? <a href={href("jobs", job)}>{job}</a> : "–") },
  { title: "User", cell: ({ user }) => user, kind: "wide" },
  { title: "Slot", cell: ({ slot }) => slot, kind: "extra" },
  { title: "Activity", cell: ({ activity }) => capitalised(activity) },
  { title: "Cores", cell: ({ cpus }) => cpus, kind: "figure extra" },
  { title: "For", cell: ({ since }) => <Elapsed since={since} />, kind: "figure" },
];

function Details({ machine }: { machine: Machine }) {
  const share = (used: number, all: number, format: (amount: number) => string) =>
    all > 0 && (
      <>
        {format(used)} of {format(all)} <Meter value={used / all} />
      </>
    );
  const quiet = machine.keyboard_idle_seconds;
  return (
    <div class="columns">
      <Card title="Claims">
        {machine.claims.length ? (
          <Table columns={CLAIMS} rows={machine.claims} keyOf={({ slot }) => slot} />
        ) : (
          <Empty icon={MACHINE_LOOKS[machine.state].icon} title="No job is here">
            {machine.state === "owner" && "Jobs come back once its owner has been away for a while."}
          </Empty>
        )}
      </Card>
      <Card title="Machine">
        <Facts
          facts={[
            ["Cores", share(machine.cpus_used, machine.cpus, number)],
            ["Memory", share(machine.memory_mib_used, machine.memory_mib, mebibytes)],
            ["GPUs", share(machine.gpus_used, machine.gpus, number)],
            ["Owner", machine.owner_present ? "Present" : quiet ? `Away for ${duration(quiet)}` : "Away"],
            ["Load", machine.load?.toFixed(2)],
            ["Platform", machine.platform],
            ["Checkpoints", machine.can_checkpoint ? "Can take them" : "Can't take them"],
          ]}
        />
      </Card>
    </div>
  );
}

export function MachineView({ name }: { name: string }) {
  const pool = useResource<Machines>("machines", { follows: ["machines"], everySeconds: 30 });
  const machine = pool.data?.machines.find((each) => each.name === name);
  return (
    <>
      <Heading
        title={name}
        within={{ label: "Pool", href: href("pool") }}
        note={machine && <Badge look={MACHINE_LOOKS[machine.state]} />}
      />
      <Loaded from={pool}>
        {() =>
          machine ? (
            <Details machine={machine} />
          ) : (
            <Empty icon="screen" title="This workstation is not in the pool now">
              It may be asleep or switched off.
            </Empty>
          )
        }
      </Loaded>
    </>
  );
}
