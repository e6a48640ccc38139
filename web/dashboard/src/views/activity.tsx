// The pool's cores and jobs over the recent past.
import { useMemo } from "preact/hooks";
import { useResource } from "../api/resource";
import type { Activity, MachineState } from "../api/types";
import { JOB_LOOKS, type Look, MACHINE_LOOKS } from "../model/states";
import { Chart } from "../parts/chart";
import { Empty } from "../parts/notices";
import { withQuery } from "../route";

type Point = Activity["points"][number];

export function useActivity(seconds: number) {
  const path = withQuery("activity", { seconds, points: 720 });
  return useResource<Activity>(path, { everySeconds: seconds <= 3600 ? 5 : 60 });
}

const cores = (state: MachineState): [Look, (point: Point) => number] => [
  MACHINE_LOOKS[state],
  (point) => point.cores[state],
];

const LAYERS: Record<"cores" | "jobs", [Look, (point: Point) => number][]> = {
  cores: [cores("busy"), cores("owner"), cores("unavailable"), cores("idle")],
  jobs: [
    [JOB_LOOKS.running, (point) => point.jobs_running],
    [JOB_LOOKS.idle, (point) => point.jobs_idle],
  ],
};

export function ActivityChart({ activity, of, height }: { activity: Activity; of: "cores" | "jobs"; height: number }) {
  const { times, layers } = useMemo(() => {
    const { points, step_seconds: step } = activity;
    // A step that the server missed is a gap, not a level line.
    const steps = points.flatMap((point, index): [number, Point | null][] => {
      const gap: [number, null][] =
        (points[index + 1]?.time ?? 0) > point.time + step ? [[point.time + step, null]] : [];
      return [[point.time, point], ...gap];
    });
    return {
      times: steps.map(([time]) => time),
      layers: LAYERS[of]
        .map(([look, read]) => ({ ...look, values: steps.map(([, point]) => point && read(point)) }))
        .filter(({ tone, values }) => tone !== "off" || values.some(Boolean)),
    };
  }, [activity, of]);

  if (times.length < 2) {
    return (
      <Empty icon="chart" title="Too early to draw">
        The record began when <code>gleaner web</code> started.
      </Empty>
    );
  }
  return <Chart label={`The pool's ${of} over time`} times={times} layers={layers} height={height} />;
}
