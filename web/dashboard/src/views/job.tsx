// One job: its life so far, why it waits, and what it has written.
import { jobPath } from "../api/client";
import { useResource } from "../api/resource";
import type { JobDetail, Waiting } from "../api/types";
import { capitalised, clusterOf, count, mebibytes, moment, number } from "../model/format";
import { jobLook, type Look } from "../model/states";
import { Choice } from "../parts/controls";
import { Icon } from "../parts/icon";
import { Card, Facts, Heading, Table } from "../parts/layout";
import { Badge, Elapsed } from "../parts/marks";
import { Empty, Loaded, Sentence } from "../parts/notices";
import { href, setQuery } from "../route";
import { JobActions } from "./job-actions";
import { RunTime } from "./job-columns";
import { Folder, Output, Text } from "./job-output";
import { Lanes, Story } from "./job-timeline";

const VERDICTS: Record<string, string> = {
  rejected_by_job: "Ruled out by the job",
  refusing: "Refusing it",
  owner_present: "Owner present",
  serving_others: "Serving other users",
  serving_submitter: "Serving this user",
  available: "Available",
};

export function WhyItWaits({ waiting, look }: { waiting: Waiting; look: Look }) {
  const verdicts = Object.entries(VERDICTS).filter(([key]) => waiting.machines[key]);
  return (
    <section class={`notice waiting ${look.tone}`} aria-label="Why it waits">
      <Icon name={look.icon} />
      <div>
        <h2>Why it waits</h2>
        <p>
          <Sentence text={waiting.reason} />
        </p>
        {waiting.remedy && (
          <p class="muted">
            <Sentence text={waiting.remedy} />
          </p>
        )}
        {verdicts.length > 0 && (
          <ul class="legend" aria-label="Machines">
            {verdicts.map(([key, label]) => (
              <li key={key}>
                {label} <b>{count(waiting.machines[key] ?? 0, "machine")}</b>
              </li>
            ))}
          </ul>
        )}
        {waiting.clauses.length > 0 && (
          <details open={waiting.clauses.some((clause) => clause.slots_matched === 0)}>
            <summary>Its requirements, one by one</summary>
            <Table
              columns={[
                { title: "Requirement", kind: "wrapped", cell: (clause) => <code>{clause.expression}</code> },
                {
                  title: "Slots that meet it",
                  kind: "figure",
                  cell: ({ slots_matched: slots }) =>
                    slots ? number(slots) : <Badge look={{ label: "None", tone: "bad", icon: "cross" }} />,
                },
              ]}
              rows={waiting.clauses}
              keyOf={(clause) => clause.expression}
            />
          </details>
        )}
      </div>
    </section>
  );
}

function Details({ detail: { job, directory } }: { detail: JobDetail }) {
  const needs = [
    count(job.cpus, "core"),
    job.memory_mib && mebibytes(job.memory_mib),
    job.gpus && count(job.gpus, "GPU"),
  ];
  return (
    <Facts
      facts={[
        ["Owner", job.owner],
        ["Command", <code>{`${job.command} ${job.arguments}`}</code>],
        ["Folder", <code>{directory}</code>],
        ["Universe", capitalised(job.universe)],
        ["Asks for", needs.filter(Boolean).join(", ")],
        ["Run time", <RunTime job={job} />],
        ["Cluster", <a href={href("jobs", null, { cluster: clusterOf(job.id) })}>{clusterOf(job.id)}</a>],
        [
          "DAG",
          job.dag !== null && (
            <a href={href("dags", job.dag)}>
              {job.dag}, node {job.node}
            </a>
          ),
        ],
        ["Manages", job.is_dag && <a href={href("dags", clusterOf(job.id))}>A DAG</a>],
      ]}
    />
  );
}

function Reading({ detail, tab }: { detail: JobDetail; tab: string }) {
  const { job, events, attributes } = detail;
  if (tab === "files") return <Folder job={job} />;
  if (tab === "attributes") {
    const lines = Object.entries(attributes).map(([name, expression]) => `${name} = ${expression}`);
    return <Text label="Attributes" text={lines.sort().join("\n")} fromStart />;
  }
  if (tab !== "log") return <Output key={tab} job={job} stream={tab === "stderr" ? tab : "stdout"} />;
  if (events.length)
    return <Text key={tab} label="Event log" text={events.map(({ text }) => text.trimEnd()).join("\n")} />;
  return <Empty icon="list" title="It has no event log that you can read" />;
}

export function useJob(id: string) {
  // A run's record can change a moment after its job, and with no event of its own.
  return useResource<JobDetail>(jobPath(id), {
    follows: ["jobs", "machines"],
    everySeconds: 5,
    isFinal: (detail) => !detail.in_queue,
  });
}

export function Standing({ detail: { job, in_queue } }: { detail: JobDetail }) {
  return (
    <>
      <span>Job {job.id}</span>
      <Badge look={jobLook(job)} />
      <span>
        {job.machine && `on ${job.machine} `}
        {in_queue ? (
          <>
            for <Elapsed since={job.since} />
          </>
        ) : (
          `ended ${moment(job.since)}`
        )}
      </span>
    </>
  );
}

export function JobView({ id, query }: { id: string; query: URLSearchParams }) {
  const resource = useJob(id);
  const found = resource.data;
  const tab = query.get("tab") ?? "";
  const tabs = (
    <Choice
      label="What to read"
      options={[
        ["", "stdout"],
        ["stderr", "stderr"],
        ["files", "Files"],
        ["log", "Log"],
        ["attributes", "Attributes"],
      ]}
      value={tab}
      onChange={(to) => setQuery({ tab: to })}
    />
  );
  return (
    <>
      <Heading
        title={found?.job.node ?? found?.job.name ?? `Job ${id}`}
        within={{ label: "Jobs", href: href("jobs") }}
        note={found && <Standing detail={found} />}
      >
        {found && <JobActions detail={found} />}
      </Heading>
      <Loaded from={resource}>
        {(detail) => (
          <>
            {detail.waiting && <WhyItWaits waiting={detail.waiting} look={jobLook(detail.job)} />}
            <Card title="Timeline">
              <Lanes detail={detail} />
            </Card>
            <div class="columns">
              <Card title="Output" tools={tabs}>
                <Reading detail={detail} tab={tab} />
              </Card>
              <div>
                <Card title="What happened">
                  <Story detail={detail} />
                </Card>
                <Card title="Details">
                  <Details detail={detail} />
                </Card>
              </div>
            </div>
          </>
        )}
      </Loaded>
    </>
  );
}
