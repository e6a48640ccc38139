// How each state looks. A tone is a colour with a pattern, and a state always has an icon and a word as well.
import type { Job, JobState, MachineState, NodeState } from "../api/types";
import type { IconName } from "../parts/icon";

export type Tone = "work" | "owner" | "wait" | "hold" | "good" | "bad" | "off";

export interface Look {
  label: string;
  tone: Tone;
  icon: IconName;
}

export const MACHINE_LOOKS: Record<MachineState, Look> = {
  busy: { label: "Busy", tone: "work", icon: "play" },
  owner: { label: "Owner present", tone: "owner", icon: "person" },
  idle: { label: "Idle", tone: "wait", icon: "moon" },
  unavailable: { label: "Unavailable", tone: "off", icon: "barred" },
};

export const JOB_LOOKS: Record<JobState, Look> = {
  running: { label: "Running", tone: "work", icon: "play" },
  idle: { label: "Idle", tone: "wait", icon: "clock" },
  suspended: { label: "Suspended", tone: "owner", icon: "pause" },
  held: { label: "Held", tone: "hold", icon: "lock" },
  completed: { label: "Completed", tone: "good", icon: "tick" },
  removed: { label: "Removed", tone: "off", icon: "barred" },
};

export const NODE_LOOKS: Record<NodeState, Look> = {
  done: { label: "Done", tone: "good", icon: "tick" },
  failed: { label: "Failed", tone: "bad", icon: "cross" },
  held: JOB_LOOKS.held,
  running: JOB_LOOKS.running,
  pre: { label: "PRE script", tone: "work", icon: "prompt" },
  post: { label: "POST script", tone: "work", icon: "prompt" },
  submitted: { label: "Queued", tone: "owner", icon: "clock" },
  ready: { label: "Ready", tone: "owner", icon: "arrow" },
  waiting: { label: "Waiting", tone: "wait", icon: "dots" },
  futile: { label: "Will not run", tone: "off", icon: "barred" },
};

export function statesOf<State extends string>(looks: Record<State, Look>): State[] {
  return Object.keys(looks) as State[];
}

export function jobLook(job: Job): Look {
  if (job.state !== "completed") return JOB_LOOKS[job.state];
  if (job.exit_signal !== null) return { ...NODE_LOOKS.failed, label: `Signal ${job.exit_signal}` };
  return job.exit_code ? { ...NODE_LOOKS.failed, label: `Exit ${job.exit_code}` } : JOB_LOOKS.completed;
}

export function tally<State extends string>(things: { state: State }[]): Partial<Record<State, number>> {
  const counts: Partial<Record<State, number>> = {};
  for (const { state } of things) counts[state] = (counts[state] ?? 0) + 1;
  return counts;
}
