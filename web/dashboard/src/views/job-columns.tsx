// What a list shows of a job.
import type { Job } from "../api/types";
import { clusterOf, duration, moment } from "../model/format";
import { shortName } from "../model/rooms";
import { jobLook } from "../model/states";
import type { Column } from "../parts/layout";
import { Badge, Elapsed } from "../parts/marks";
import { href } from "../route";

export const jobHref = (job: Job) => (job.is_dag ? href("dags", clusterOf(job.id)) : href("jobs", job.id));

export function RunTime({ job }: { job: Job }) {
  if (job.state === "running") return <Elapsed since={job.since - job.earlier_run_seconds} />;
  return <>{job.starts || job.earlier_run_seconds ? duration(job.earlier_run_seconds) : "–"}</>;
}

function Name({ job }: { job: Job }) {
  return (
    <>
      <bdi>{job.node ?? job.name}</bdi> <bdi class="muted">{job.hold_reason ?? (job.is_dag ? "" : job.arguments)}</bdi>
    </>
  );
}

export const JOB_COLUMNS = {
  id: { title: "Job", cell: (job) => <a href={jobHref(job)}>{job.id}</a> },
  state: { title: "State", cell: (job) => <Badge look={jobLook(job)} /> },
  name: { title: "Name", cell: (job) => <Name job={job} />, kind: "wide" },
  owner: { title: "Owner", cell: (job) => job.owner, kind: "extra" },
  machine: { title: "Machine", cell: (job) => (job.machine ? shortName(job.machine) : "–"), kind: "extra" },
  runTime: { title: "Run time", cell: (job) => <RunTime job={job} />, kind: "figure extra" },
  submitted: { title: "Submitted", cell: (job) => moment(job.submitted), kind: "figure extra" },
  ended: { title: "Ended", cell: (job) => moment(job.since), kind: "figure extra" },
} satisfies Record<string, Column<Job>>;
