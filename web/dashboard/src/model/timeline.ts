// A job's life, as lanes to draw and as a story to read.
import type { JobDetail, LogEvent, Run } from "../api/types";
import { JOB_LOOKS, jobLook, type Look, NODE_LOOKS } from "./states";

export interface Span {
  lane: number;
  start: number;
  end: number;
  look: Look;
}

export interface Timeline {
  start: number;
  end: number;
  /** Lane 0 is the queue, and lane N is machines[N - 1]. */
  machines: string[];
  /** Later ones lie over earlier ones. */
  spans: Span[];
  checkpoints: { lane: number; time: number }[];
  moves: { from: Span; to: Span }[];
}

/** The stretches from each event of a kind until the next that `closes` it. */
function stretches(events: LogEvent[], kind: string, closes: (kind: string) => boolean, end: number) {
  const found: { start: number; end: number }[] = [];
  let open: (typeof found)[number] | null = null;
  for (const event of events) {
    if (!open && event.kind === kind) {
      open = { start: event.time, end };
      found.push(open);
    } else if (open && closes(event.kind)) {
      open.end = event.time;
      open = null;
    }
  }
  return found;
}

/** A parallel job's runs overlap, and those are no moves. */
function isMove(earlier: Run | undefined, run: Run): boolean {
  return earlier !== undefined && earlier.machine !== run.machine && earlier.end !== null && earlier.end <= run.start;
}

const hasEnded = ({ job }: JobDetail) => job.state === "completed" || job.state === "removed";

export function timelineOf(detail: JobDetail, now: number): Timeline {
  const { job, runs, events } = detail;
  const start = job.submitted;
  const end = Math.max(start + 1, hasEnded(detail) ? job.since : now, ...runs.map((run) => run.end ?? run.start));
  const machines = [...new Set(runs.map((run) => run.machine))];
  const timeline: Timeline = { start, end, machines, spans: [], checkpoints: [], moves: [] };
  const waited = (from: number, to: number) => {
    if (to > from) timeline.spans.push({ lane: 0, start: from, end: to, look: JOB_LOOKS.idle });
  };
  const frozen = stretches(events, "suspended", (kind) => !["checkpointed", "other"].includes(kind), end);
  const held = stretches(events, "held", (kind) => kind === "released", end);
  if (job.state === "suspended" && frozen.at(-1)?.end !== end) frozen.push({ start: job.since, end });
  if (job.state === "held" && held.at(-1)?.end !== end) held.push({ start: job.since, end });

  let previous: Span | null = null;
  for (const [index, run] of runs.entries()) {
    const lane = 1 + machines.indexOf(run.machine);
    const span = { lane, start: run.start, end: run.end ?? end, look: JOB_LOOKS.running };
    waited(previous?.end ?? start, span.start);
    timeline.spans.push(span);
    for (const stretch of frozen) {
      const overlap = { start: Math.max(stretch.start, span.start), end: Math.min(stretch.end, span.end) };
      if (overlap.end > overlap.start) timeline.spans.push({ lane, ...overlap, look: JOB_LOOKS.suspended });
    }
    for (const time of run.checkpoints) timeline.checkpoints.push({ lane, time });
    if (previous && isMove(runs[index - 1], run)) timeline.moves.push({ from: previous, to: span });
    previous = span;
  }
  if (job.state !== "completed") waited(previous?.end ?? start, end);
  for (const stretch of held) timeline.spans.push({ lane: 0, ...stretch, look: JOB_LOOKS.held });
  return timeline;
}

export interface Step {
  time: number;
  look: Look;
}

const TOLD_EVENTS: Record<string, Look> = {
  suspended: JOB_LOOKS.suspended,
  continued: { ...JOB_LOOKS.running, label: "Continued" },
  held: JOB_LOOKS.held,
  released: { ...JOB_LOOKS.idle, label: "Released" },
  disconnected: { ...NODE_LOOKS.failed, icon: "warning", label: "Lost touch with its machine" },
  reconnected: { ...JOB_LOOKS.running, label: "Back in touch" },
};

function departure({ machine, outcome }: Run): Look {
  const how = outcome === "checkpointed" ? " with a checkpoint" : `: ${outcome.replaceAll("_", " ")}`;
  return { label: `Left ${machine}${how}`, tone: "owner", icon: "leave" };
}

export function storyOf(detail: JobDetail): Step[] {
  const { job, runs, events } = detail;
  // Times are whole seconds, so they can't order a quick job's steps alone: each is placed in or after a run.
  const placed: (Step & { place: number })[] = [];
  const add = (run: number, phase: "start" | "during" | "end" | "after", time: number, look: Look) =>
    placed.push({ place: 4 * run + ["start", "during", "end", "after"].indexOf(phase), time, look });

  add(-1, "start", job.submitted, { label: `Submitted by ${job.owner}`, tone: "wait", icon: "plus" });
  for (const { kind, time } of events) {
    const look = TOLD_EVENTS[kind];
    const inQueue = kind === "held" || kind === "released";
    const run = runs.findLastIndex(({ start }) => (kind === "released" ? start < time : start <= time));
    if (look) add(run, inQueue ? "after" : "during", time, look);
  }
  for (const [index, run] of runs.entries()) {
    const moved = isMove(runs[index - 1], run);
    const label = `${moved ? "Moved to" : "Started on"} ${run.machine}`;
    add(index, "start", run.start, { label, tone: "work", icon: moved ? "arrow" : "play" });
    for (const time of run.checkpoints)
      add(index, "during", time, { label: "Checkpoint", tone: "good", icon: "diamond" });
    const endsTheJob = hasEnded(detail) && index === runs.length - 1 && run.outcome === job.state;
    if (run.end !== null && !endsTheJob) add(index, "end", run.end, departure(run));
  }
  if (hasEnded(detail)) add(runs.length, "end", job.since, jobLook(job));
  return placed.sort((a, b) => a.place - b.place || a.time - b.time);
}
