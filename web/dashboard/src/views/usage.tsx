// Use over time: the pool's recent activity, and the recorded runs of the last weeks.
import { useMemo } from "preact/hooks";
import { useResource } from "../api/resource";
import type { Usage } from "../api/types";
import { capitalised, number, percent, sum } from "../model/format";
import { Chart, type Layer } from "../parts/chart";
import { Choice } from "../parts/controls";
import { Card, type Column, Heading, Table } from "../parts/layout";
import { Meter } from "../parts/marks";
import { Empty, Loaded } from "../parts/notices";
import { setQuery, withQuery } from "../route";
import { ActivityChart, useActivity } from "./activity";

const DAYS = 30;
const MOST_ROWS = 50;

type Row = Usage["rows"][number];

/** The last DAYS days, oldest first, each as its first second and as the API names it. */
function recentDays(): { time: number; key: string }[] {
  const today = new Date();
  return Array.from({ length: DAYS }, (_, index) => {
    const date = [today.getFullYear(), today.getMonth(), today.getDate() + index + 1 - DAYS] as const;
    return { time: new Date(...date).getTime() / 1000, key: new Date(Date.UTC(...date)).toISOString().slice(0, 10) };
  });
}

function useUsage(by: string) {
  return useResource<Usage>(withQuery("usage", { by, since: recentDays()[0]?.time }), { everySeconds: 30 });
}

/** Hours, unless the largest amount would then be next to nothing. */
function unitFor(rows: Row[]): { name: string; seconds: number } {
  return rows.some((row) => row.core_seconds >= 3600)
    ? { name: "hours", seconds: 3600 }
    : { name: "minutes", seconds: 60 };
}

function Daily({ rows }: Usage) {
  const unit = unitFor(rows);
  const { times, layers } = useMemo(() => {
    const days = recentDays();
    const layer = (label: string, tone: Layer["tone"], read: (row: Row) => number): Layer => ({
      label,
      tone,
      values: days.map(({ key }) => sum(rows.filter((row) => row.key === key).map(read)) / unit.seconds),
    });
    return {
      times: days.map(({ time }) => time),
      layers: [
        layer(`Core ${unit.name} of work`, "work", (row) => Math.max(0, row.core_seconds - row.lost_core_seconds)),
        layer("Lost to evictions", "owner", (row) => row.lost_core_seconds),
      ],
    };
  }, [rows]);
  return <Chart label={`Core ${unit.name} each day`} times={times} layers={layers} height={180} daily />;
}

function Ranking({ rows, by }: Usage & { by: string }) {
  const ranked = rows.toSorted((a, b) => b.core_seconds - a.core_seconds);
  const most = ranked[0]?.core_seconds ?? 0;
  const unit = unitFor(rows);
  const columns: Column<Row>[] = [
    { title: capitalised(by), kind: "name", cell: ({ key }) => key || "None" },
    { title: `Core ${unit.name}`, kind: "figure", cell: (row) => number(row.core_seconds / unit.seconds) },
    { title: "", kind: "wide", cell: (row) => <Meter value={row.core_seconds / most} /> },
    { title: `GPU ${unit.name}`, kind: "figure extra", cell: (row) => number(row.gpu_seconds / unit.seconds) },
    { title: "Kept", kind: "figure extra", cell: (row) => percent(row.kept_core_seconds, row.core_seconds) },
    { title: "Lost", kind: "figure extra", cell: (row) => percent(row.lost_core_seconds, row.core_seconds) },
  ];
  return (
    <>
      <Table columns={columns} rows={ranked.slice(0, MOST_ROWS)} keyOf={({ key }) => key} />
      <p class="note">
        {rows.length > MOST_ROWS && `These are the first ${MOST_ROWS} of ${number(rows.length)}. `}
        <span class="extra">
          Kept work was finished or checkpointed, and lost work had to be done again. The rest was suspended or
          discarded, or is still running.
        </span>
      </p>
    </>
  );
}

export function UsageView({ query }: { query: URLSearchParams }) {
  const seconds = query.get("seconds") ?? "3600";
  const by = query.get("by") ?? "user";
  const activity = useActivity(Number(seconds));
  const daily = useUsage("day");
  const ranking = useUsage(by);
  const noRuns = <Empty icon="chart" title="Nothing has run in this time" />;
  const grouping = (
    <Choice
      label="Sum by"
      options={[
        ["user", "Users"],
        ["group", "Groups"],
        ["machine", "Machines"],
      ]}
      value={by}
      onChange={(to) => setQuery({ by: to })}
    />
  );
  return (
    <>
      <Heading title="Usage">
        <Choice
          label="How far back"
          options={[
            ["600", "10 minutes"],
            ["3600", "Hour"],
            ["86400", "Day"],
            ["604800", "Week"],
          ]}
          value={seconds}
          onChange={(to) => setQuery({ seconds: to })}
        />
      </Heading>
      <div class="columns even">
        {(["cores", "jobs"] as const).map((of) => (
          <Card key={of} title={capitalised(of)}>
            <Loaded from={activity}>{(data) => <ActivityChart activity={data} of={of} height={220} />}</Loaded>
          </Card>
        ))}
      </div>
      <Card title={`The last ${DAYS} days`}>
        <Loaded from={daily}>{({ rows }) => (rows.length ? <Daily rows={rows} /> : noRuns)}</Loaded>
      </Card>
      <Card title={`Totals of those ${DAYS} days`} tools={grouping}>
        <Loaded from={ranking}>{({ rows }) => (rows.length ? <Ranking rows={rows} by={by} /> : noRuns)}</Loaded>
      </Card>
    </>
  );
}
