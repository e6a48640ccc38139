// The DAGs that are running, and the latest that have finished.
import { useResource } from "../api/resource";
import type { HistoryPage, JobPage } from "../api/types";
import { Card, Heading, Table } from "../parts/layout";
import { Empty, Loaded } from "../parts/notices";
import { JOB_COLUMNS } from "./job-columns";

export function DagsView() {
  const queued = useResource<JobPage>("jobs?dags=true&limit=1000", { follows: ["jobs"] });
  // Finding DAGs in a long history is costly, and it has another only when one has left the queue.
  const version = queued.data?.jobs.map((job) => job.id).join();
  const finished = useResource<HistoryPage>("history?dags=true&limit=20", { version });
  const { id, state, name, owner, runTime, submitted, ended } = JOB_COLUMNS;
  return (
    <>
      <Heading title="DAGs" />
      <Card title="In the queue">
        <Loaded from={queued}>
          {({ jobs }) =>
            jobs.length ? (
              <Table columns={[id, state, name, owner, runTime, submitted]} rows={jobs} keyOf={(job) => job.id} />
            ) : (
              <Empty icon="graph" title="No DAG is running">
                Start one with <code>condor_submit_dag</code>, and watch it here.
              </Empty>
            )
          }
        </Loaded>
      </Card>
      {finished.data?.jobs.length ? (
        <Card title="Lately finished">
          <Table columns={[id, state, name, owner, runTime, ended]} rows={finished.data.jobs} keyOf={(job) => job.id} />
        </Card>
      ) : null}
    </>
  );
}
