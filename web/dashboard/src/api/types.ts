// What the REST API sends, as far as the pages use it. web/openapi.yaml is the authority.

export interface Problem {
  cause: string;
  remedy: string | null;
  line: number | null;
}

export interface Session {
  user: string;
  host: string;
}

export type JobState = "idle" | "running" | "suspended" | "held" | "completed" | "removed";
export type Totals = Record<JobState, number>;

export interface Job {
  id: string;
  owner: string;
  name: string;
  command: string;
  arguments: string;
  state: JobState;
  universe: string;
  submitted: number;
  since: number;
  machine: string | null;
  cpus: number;
  memory_mib: number | null;
  gpus: number;
  starts: number;
  checkpoints: number;
  earlier_run_seconds: number;
  exit_code: number | null;
  exit_signal: number | null;
  hold_reason: string | null;
  dag: number | null;
  node: string | null;
  is_dag: boolean;
}

export interface JobPage {
  jobs: Job[];
  total: number;
  totals: Totals;
}

export interface HistoryPage {
  jobs: Job[];
  more: boolean;
}

export interface Waiting {
  reason: string;
  remedy: string | null;
  machines: Record<string, number>;
  clauses: { expression: string; slots_matched: number }[];
}

export interface Run {
  machine: string;
  machines: string[];
  start: number;
  end: number | null;
  outcome: "running" | "exited" | "evicted" | "lost" | "failed" | "held" | "removed";
  reason: string | null;
  from_checkpoint: boolean;
  kept_until: number;
  checkpoints: number[];
  suspensions: { time: number; seconds: number }[];
}

export interface LogEvent {
  time: number;
  kind: string;
  text: string;
}

export interface JobDetail {
  job: Job;
  in_queue: boolean;
  directory: string;
  waiting: Waiting | null;
  runs: Run[];
  events: LogEvent[];
  attributes: Record<string, string>;
}

export interface Files {
  files: { name: string; is_folder: boolean; bytes: number; modified: number }[];
  more: boolean;
}

export interface Submitted {
  clusters: { id: number; jobs: number }[];
  directory: string;
  warnings: Problem[];
}

export type NodeState =
  "waiting" | "ready" | "pre" | "submitted" | "running" | "held" | "post" | "done" | "failed" | "futile";

export interface DagNode {
  name: string;
  state: NodeState;
  cluster: number | null;
  retries: number;
  details: string | null;
  is_subdag: boolean;
}

export type Edge = [parent: number, child: number];

export interface Dag {
  nodes: DagNode[];
  /** Points, numbered after the nodes, where the edges from many parents to many children meet. */
  joins: number;
  edges: Edge[];
}

export type MachineState = "busy" | "owner" | "idle" | "unavailable";
export type Cores = Record<MachineState, number>;

export interface Claim {
  slot: string;
  user: string;
  job: string | null;
  activity: string;
  since: number;
  cpus: number;
}

export interface Machine {
  name: string;
  state: MachineState;
  owner_present: boolean;
  keyboard_idle_seconds: number | null;
  load: number | null;
  platform: string;
  can_checkpoint: boolean;
  cpus: number;
  cpus_used: number;
  memory_mib: number;
  memory_mib_used: number;
  gpus: number;
  gpus_used: number;
  claims: Claim[];
}

export interface Machines {
  machines: Machine[];
  cores: Cores;
}

export interface Activity {
  step_seconds: number;
  points: { time: number; cores: Cores; jobs_idle: number; jobs_running: number }[];
}

export interface Usage {
  rows: {
    key: string;
    core_seconds: number;
    kept_core_seconds: number;
    gpu_seconds: number;
    lost_core_seconds: number;
  }[];
}

export interface Shares {
  users: {
    user: string;
    cores: number;
    jobs_running: number;
    jobs_idle: number;
    jobs_held: number;
    priority: number | null;
    factor: number | null;
    fair_share: number | null;
  }[];
}

export interface Daemons {
  schedd: boolean;
  collector: boolean;
}
