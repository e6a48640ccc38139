// A job's life, as lanes to draw and as a story to read.
import type { JobDetail, Run } from "../api/types";
import { count, duration } from "./format";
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

export const LOST_WORK: Look = { ...NODE_LOOKS.failed, label: "Work lost" };

const MOST_LANES_OF_A_RUN = 8;

function holdsOf({ job, events }: JobDetail, end: number) {
  const holds: { start: number; end: number }[] = [];
  let since: number | null = null;
  for (const { kind, time } of events) {
    if (kind === "held") since ??= time;
    if (kind !== "released" || since === null) continue;
    holds.push({ start: since, end: time });
    since = null;
  }
  if (job.state === "held") since ??= job.since;
  return since === null ? holds : [...holds, { start: since, end }];
}

const hasEnded = ({ job }: JobDetail) => job.state === "completed" || job.state === "removed";
const isMove = (earlier: Run | undefined, run: Run) => earlier !== undefined && earlier.machine !== run.machine;
const wasCutShort = ({ outcome }: Run) => outcome === "evicted" || outcome === "lost" || outcome === "failed";

/** What lies over a run's bar. `frozenNow` is whether its last suspension is still going on. */
function overlaysOf(run: Run, end: number, frozenNow: boolean): Omit<Span, "lane">[] {
  const lost = wasCutShort(run) && end > run.kept_until ? [{ start: run.kept_until, end, look: LOST_WORK }] : [];
  const frozen = run.suspensions.map(({ time, seconds }, index) => ({
    start: time,
    end: frozenNow && index === run.suspensions.length - 1 ? end : Math.min(time + seconds, end),
    look: JOB_LOOKS.suspended,
  }));
  return [...lost, ...frozen];
}

export function timelineOf(detail: JobDetail, now: number): Timeline {
  const { job, runs } = detail;
  const start = job.submitted;
  const end = Math.max(start + 1, hasEnded(detail) ? job.since : now, ...runs.map((run) => run.end ?? run.start));
  const machines = [...new Set(runs.flatMap((run) => run.machines.slice(0, MOST_LANES_OF_A_RUN)))];
  const laneOf = (machine: string) => 1 + machines.indexOf(machine);
  const timeline: Timeline = { start, end, machines, spans: [], checkpoints: [], moves: [] };
  const waited = (from: number, to: number) => {
    if (to > from) timeline.spans.push({ lane: 0, start: from, end: to, look: JOB_LOOKS.idle });
  };

  let previous: Span | null = null;
  for (const [index, run] of runs.entries()) {
    const span = { lane: laneOf(run.machine), start: run.start, end: run.end ?? end, look: JOB_LOOKS.running };
    const layers = [span, ...overlaysOf(run, span.end, run.end === null && job.state === "suspended")];
    waited(previous?.end ?? start, span.start);
    for (const lane of new Set(run.machines.slice(0, MOST_LANES_OF_A_RUN).map(laneOf))) {
      timeline.spans.push(...layers.map((layer) => ({ ...layer, lane })));
    }
    for (const time of run.checkpoints) timeline.checkpoints.push({ lane: span.lane, time });
    if (previous && isMove(runs[index - 1], run)) timeline.moves.push({ from: previous, to: span });
    previous = span;
  }
  if (job.state !== "completed") waited(previous?.end ?? start, end);
  for (const hold of holdsOf(detail, end)) timeline.spans.push({ lane: 0, ...hold, look: JOB_LOOKS.held });
  return timeline;
}

export interface Step {
  time: number;
  look: Look;
  note?: string | null;
}

const TOLD_EVENTS: Record<string, Look> = {
  held: JOB_LOOKS.held,
  released: { ...JOB_LOOKS.idle, label: "Released" },
  disconnected: { ...NODE_LOOKS.failed, icon: "warning", label: "Lost touch with its machine" },
  reconnected: { ...JOB_LOOKS.running, label: "Back in touch" },
};

const CHECKPOINT: Look = { label: "Checkpoint", tone: "good", icon: "diamond" };

const DEPARTURES: Partial<Record<Run["outcome"], Look>> = {
  evicted: { label: "Evicted from", tone: "owner", icon: "leave" },
  lost: { label: "Heard no more from", tone: "bad", icon: "warning" },
  failed: { label: "Could not run on", tone: "bad", icon: "cross" },
  exited: { label: "Exited on", tone: "wait", icon: "leave" },
};

function arrival(run: Run, earlier: Run | undefined): Step {
  const others = run.machines.length > 1 ? ` with ${count(run.machines.length - 1, "other node")}` : "";
  const moved = isMove(earlier, run);
  const label = `${moved ? "Moved to" : "Started on"} ${run.machine}${others}`;
  const note = run.from_checkpoint ? "from its checkpoint" : earlier && "from the beginning";
  return { time: run.start, look: { label, tone: "work", icon: moved ? "arrow" : "play" }, note };
}

function departure(run: Run, time: number): Step {
  const look = DEPARTURES[run.outcome] ?? { label: "Stopped on", tone: "wait", icon: "leave" };
  return { time, look: { ...look, label: `${look.label} ${run.machine}` }, note: run.reason };
}

/** A long run's checkpoints would crowd out all else, so of those in a row only the last is told. */
function withoutRepeats(steps: Step[]): Step[] {
  let inRow = 0;
  return steps.flatMap((step, index) => {
    inRow = step.look === CHECKPOINT ? inRow + 1 : 0;
    if (inRow > 0 && steps[index + 1]?.look === CHECKPOINT) return [];
    return inRow > 1 ? { ...step, note: `the last of ${inRow} in a row` } : step;
  });
}

export function storyOf(detail: JobDetail): Step[] {
  const { job, runs, events } = detail;
  // Times are whole seconds, so they can't order a quick job's steps alone: each is placed in or after a run.
  const placed: (Step & { place: number })[] = [];
  const add = (run: number, phase: "start" | "during" | "end" | "after", step: Step) =>
    placed.push({ place: 4 * run + ["start", "during", "end", "after"].indexOf(phase), ...step });

  add(-1, "start", { time: job.submitted, look: { label: `Submitted by ${job.owner}`, tone: "wait", icon: "plus" } });
  for (const { kind, time } of events) {
    const look = TOLD_EVENTS[kind];
    const run = runs.findLastIndex(({ start }) => (kind === "released" ? start < time : start <= time));
    if (look) add(run, kind === "held" || kind === "released" ? "after" : "during", { time, look });
  }
  if (job.state === "held" && !events.length) add(runs.length, "after", { time: job.since, look: JOB_LOOKS.held });
  for (const [index, run] of runs.entries()) {
    const isLast = index === runs.length - 1;
    add(index, "start", arrival(run, runs[index - 1]));
    for (const pause of run.suspensions) {
      const goesOn = isLast && job.state === "suspended" && pause === run.suspensions.at(-1);
      add(index, "during", {
        time: pause.time,
        look: JOB_LOOKS.suspended,
        note: goesOn ? null : `for ${duration(pause.seconds)}`,
      });
    }
    for (const time of run.checkpoints) add(index, "during", { time, look: CHECKPOINT });
    const endsTheJob = isLast && hasEnded(detail) && (run.outcome === "removed" || job.state === "completed");
    if (run.end !== null && !endsTheJob) add(index, "end", departure(run, run.end));
  }
  if (hasEnded(detail)) add(runs.length, "end", { time: job.since, look: jobLook(job) });
  return withoutRepeats(placed.sort((a, b) => a.place - b.place || a.time - b.time));
}
