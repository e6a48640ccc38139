// The latest comings and goings of jobs and owners, few enough to take in at a glance.
import type { Job, Machine } from "../api/types";
import { clusterOf } from "./format";
import { shortName } from "./rooms";
import { JOB_LOOKS, jobLook, type Look, MACHINE_LOOKS } from "./states";

export interface Item {
  /** Items with one key are told as one. */
  key: string;
  time: number;
  look: Look;
  /** A job's name, or a machine's. */
  subject: string;
  /** Ids, of one cluster. None for a machine. */
  jobs: string[];
  machine: string | null;
}

/** The server does not name every job when very many change at once. */
export const MOST_JOBS_COUNTED = 50;
const MOST_ITEMS = 7;
const TOLD_AS_ONE_SECONDS = 20;

function changeOf(job: Job): Look {
  if (job.state === "idle") return { ...JOB_LOOKS.idle, label: job.starts ? "Back in the queue" : "Queued" };
  if (job.state === "running" && job.checkpoints > 0 && job.starts > 1) {
    return { label: "Resumed", tone: "work", icon: "arrow" };
  }
  return jobLook(job);
}

/** It has the time at which the job entered its state, so to hear of the job again adds nothing. */
export function jobItem(job: Job): Item {
  const look = changeOf(job);
  return {
    key: `${clusterOf(job.id)} ${look.label} ${Math.floor(job.since / TOLD_AS_ONE_SECONDS)}`,
    time: job.since,
    look,
    subject: job.node ?? job.name,
    jobs: [job.id],
    machine: job.machine,
  };
}

export function machineItems(before: Machine[], after: Machine[], time: number): Item[] {
  const wasAttended = new Map(before.map(({ name, owner_present }) => [name, owner_present]));
  const remaining = new Set(after.map(({ name }) => name));
  const item = (name: string, look: Look, label: string): Item => ({
    key: `${name} ${label} ${time}`,
    time,
    look: { ...look, label },
    subject: shortName(name),
    jobs: [],
    machine: name,
  });
  const changes = after.flatMap(({ name, owner_present }) => {
    if (!wasAttended.has(name)) return item(name, { ...MACHINE_LOOKS.idle, icon: "screen" }, "Joined the pool");
    if (wasAttended.get(name) === owner_present) return [];
    return owner_present ? item(name, MACHINE_LOOKS.owner, "Owner came") : item(name, MACHINE_LOOKS.idle, "Owner left");
  });
  const gone = before.filter(({ name }) => !remaining.has(name));
  return [...changes, ...gone.map(({ name }) => item(name, MACHINE_LOOKS.unavailable, "Left the pool"))];
}

/** The newest first. */
export function withItems(known: Item[], added: Item[]): Item[] {
  const items = new Map([...known].reverse().map((item) => [item.key, { ...item, jobs: new Set(item.jobs) }]));
  for (const item of added) {
    const same = items.get(item.key);
    if (!same) items.set(item.key, { ...item, jobs: new Set(item.jobs) });
    for (const id of item.jobs) same?.jobs.add(id);
  }
  const newest = [...items.values()].reverse().sort((a, b) => b.time - a.time);
  return newest.slice(0, MOST_ITEMS).map((item) => ({ ...item, jobs: [...item.jobs].slice(0, MOST_JOBS_COUNTED) }));
}
