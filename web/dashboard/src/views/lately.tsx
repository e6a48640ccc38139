// What has just happened in the pool. Jobs' news gathers whichever view is open.
import { useEffect, useRef } from "preact/hooks";
import { token } from "../api/client";
import { changedJobs } from "../api/live";
import { useResource } from "../api/resource";
import type { HistoryPage, Machine } from "../api/types";
import { clusterOf, count, moment } from "../model/format";
import { type Item, jobItem, MOST_JOBS_COUNTED, machineItems, withItems } from "../model/news";
import { shortName } from "../model/rooms";
import { clock } from "../page";
import { Icon } from "../parts/icon";
import { Card } from "../parts/layout";
import { Empty } from "../parts/notices";
import { href } from "../route";
import { Store, useStore } from "../store";

const news = new Store<Item[]>([]);
const add = (items: Item[]) => news.set(withItems(news.value, items));
changedJobs.subscribe(() => add(changedJobs.value.map(jobItem)));
token.subscribe(() => news.set([]));

function linkOf({ jobs: [first, second], machine, look }: Item): string {
  if (!first) return href("pool", machine);
  if (!second) return href("jobs", first);
  const haveLeft = ["good", "bad", "off"].includes(look.tone);
  return href("jobs", null, { cluster: clusterOf(first), show: haveLeft ? "finished" : null });
}

function wordsOf({ jobs, machine, look }: Item): string {
  if (jobs.length === MOST_JOBS_COUNTED) return `${look.label}, many jobs`;
  if (jobs.length > 1) return `${look.label}, ${count(jobs.length, "job")}`;
  return jobs.length && machine ? `${look.label} on ${shortName(machine)}` : look.label;
}

export function Lately({ machines }: { machines: Machine[] }) {
  const items = useStore(news);
  const finished = useResource<HistoryPage>(`history?limit=${MOST_JOBS_COUNTED}`).data;
  const seen = useRef(machines);
  useEffect(() => add(finished?.jobs.map(jobItem) ?? []), [finished]);
  useEffect(() => {
    add(machineItems(seen.current, machines, clock.value));
    seen.current = machines;
  }, [machines]);
  return (
    <Card title="Lately">
      {items.length ? (
        <ol class="story news">
          {items.map((item) => (
            <li key={item.key} class={item.look.tone}>
              <Icon name={item.look.icon} />
              <p>
                <a href={linkOf(item)}>{item.subject}</a> <span>{wordsOf(item)}</span>
              </p>
              <time>{moment(item.time)}</time>
            </li>
          ))}
        </ol>
      ) : (
        <Empty icon="clock" title="All is quiet">
          Jobs and owners show here as they come and go.
        </Empty>
      )}
    </Card>
  );
}
