// A job's runs, checkpoints and moves: drawn with a lane for each machine, and told step by step.
import { useState } from "preact/hooks";
import type { JobDetail } from "../api/types";
import { count, duration, moment } from "../model/format";
import { shortName } from "../model/rooms";
import { JOB_LOOKS } from "../model/states";
import { LOST_WORK, storyOf, timelineOf } from "../model/timeline";
import { clock } from "../page";
import { Icon } from "../parts/icon";
import { href } from "../route";
import { useStore } from "../store";

const LANE_PX = 40;
const STEPS_TOLD = 12;

export function Lanes({ detail }: { detail: JobDetail }) {
  const { start, end, machines, spans, checkpoints, moves } = timelineOf(detail, useStore(clock));
  const part = (seconds: number) => `${(100 * seconds) / (end - start)}%`;
  const x = (time: number) => part(Math.max(start, Math.min(time, end)) - start);
  const y = (lane: number) => `${(lane + 0.5) * LANE_PX}px`;
  const looks = [JOB_LOOKS.running, JOB_LOOKS.idle, JOB_LOOKS.suspended, JOB_LOOKS.held, LOST_WORK];
  const summary = [
    count(detail.runs.length, "run"),
    count(moves.length, "move"),
    count(checkpoints.length, "checkpoint"),
  ];
  return (
    <div class="timeline" style={{ "--lane": `${LANE_PX}px` }}>
      <ul class="lanes" aria-label="Where it has been">
        <li class="muted">Queue</li>
        {machines.map((machine) => (
          <li key={machine}>
            <a href={href("pool", machine)}>{shortName(machine)}</a>
          </li>
        ))}
      </ul>
      <div class="track" role="img" aria-label={summary.join(", ")}>
        <svg aria-hidden="true">
          {moves.map(({ from, to }) => (
            <line key={to.start} x1={x(from.end)} y1={y(from.lane)} x2={x(to.start)} y2={y(to.lane)} />
          ))}
        </svg>
        {spans.map((span) => (
          <i
            key={`${span.look.label} ${span.lane} ${span.start}`}
            class={`span fill ${span.look.tone}`}
            title={`${span.look.label} for ${duration(span.end - span.start)} from ${moment(span.start)}`}
            style={{ left: x(span.start), width: part(span.end - span.start), top: y(span.lane) }}
          />
        ))}
        {checkpoints.map(({ lane, time }) => (
          <i
            key={`${lane} ${time}`}
            class="checkpoint"
            title={`Checkpoint at ${moment(time)}`}
            style={{ left: x(time), top: y(lane) }}
          />
        ))}
      </div>
      <div class="axis">
        <span>{moment(start)}</span>
        <span class="extra">{duration(end - start)} in all</span>
        <span>{detail.in_queue ? "Now" : moment(end)}</span>
      </div>
      <ul class="legend" aria-hidden="true">
        {looks
          .filter((look) => spans.some((span) => span.look === look))
          .map(({ label, tone }) => (
            <li key={label}>
              <i class={`fill ${tone}`} />
              {label}
            </li>
          ))}
        {checkpoints.length > 0 && (
          <li>
            <i class="checkpoint" />
            Checkpoint
          </li>
        )}
        {moves.length > 0 && (
          <li>
            <i class="move" />
            Move
          </li>
        )}
      </ul>
    </div>
  );
}

export function Story({ detail }: { detail: JobDetail }) {
  const [showsAll, setShowsAll] = useState(false);
  const steps = storyOf(detail);
  const untold = showsAll ? 0 : Math.max(0, steps.length - STEPS_TOLD);
  return (
    <>
      {untold > 0 && (
        <button type="button" class="chip" onClick={() => setShowsAll(true)}>
          Show {count(untold, "earlier step")}
        </button>
      )}
      <ol class="story">
        {[...steps.entries()].slice(untold).map(([index, { time, look, note }]) => (
          <li key={index} class={look.tone}>
            <Icon name={look.icon} />
            <p>
              <span>{look.label}</span>
              {note && <small>{note}</small>}
            </p>
            <time>{moment(time)}</time>
          </li>
        ))}
      </ol>
    </>
  );
}
