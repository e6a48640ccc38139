// The queue as one long list. Only the rows in view are in the page, and only those near them are fetched.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Job } from "../api/types";
import { useSize } from "../parts/hooks";
import type { Column } from "../parts/layout";
import { JOB_COLUMNS, jobHref } from "./job-columns";

const ROW_PX = 40;
// Browsers cap an element's height. A longer list scrolls more than a pixel for each pixel.
const TALLEST_PX = 8_000_000;

const { state, name, owner, machine, runTime, submitted } = JOB_COLUMNS;
const COLUMNS: Column<Job>[] = [
  {
    title: "Job",
    cell: (job) => (
      <a href={jobHref(job)} tabIndex={-1}>
        {job.id}
      </a>
    ),
  },
  state,
  name,
  owner,
  machine,
  runTime,
  submitted,
];

// So that Back from a job returns to its row.
let left = { list: "", scrolled: 0, cursor: 0 };

interface Props {
  /** Names the list: another name starts at the top. */
  list: string;
  total: number;
  jobAt: (index: number) => Job | undefined;
  onScroll: (firstInView: number) => void;
}

export function Queue({ list, total, jobAt, onScroll }: Props) {
  const frame = useRef<HTMLTableElement>(null);
  const [scrolled, setScrolled] = useState(0);
  const [wantedCursor, setCursor] = useState(0);
  const cursor = Math.min(wantedCursor, total - 1);

  const inView = Math.max(useSize(frame).height - ROW_PX, ROW_PX);
  const height = Math.min(total * ROW_PX, TALLEST_PX);
  const gearing = height > inView ? (total * ROW_PX - inView) / (height - inView) : 1;
  const top = Math.max(0, Math.min(scrolled, height - inView));
  const first = Math.floor((top * gearing) / ROW_PX);
  const rows = Math.ceil(inView / ROW_PX);
  const from = Math.max(0, first - 4);
  const indexes = Array.from({ length: Math.min(total, first + rows + 5) - from }, (_, row) => from + row);

  useLayoutEffect(() => {
    const start = left.list === list ? left : { scrolled: 0, cursor: 0 };
    frame.current?.scrollTo(0, start.scrolled);
    setScrolled(start.scrolled);
    setCursor(start.cursor);
  }, [list]);
  useLayoutEffect(() => onScroll(first), [first]);

  function remember(index: number): void {
    left = { list, scrolled, cursor: index };
  }

  function onKeyDown(event: KeyboardEvent): void {
    const job = jobAt(cursor);
    if (event.key === "Enter" && job) {
      remember(cursor);
      location.hash = jobHref(job);
    }
    const steps = { ArrowUp: -1, ArrowDown: 1, PageUp: 1 - rows, PageDown: rows - 1, Home: -total, End: total };
    const step = steps[event.key as keyof typeof steps];
    if (step === undefined) return;
    event.preventDefault();
    const to = Math.max(0, Math.min(cursor + step, total - 1));
    setCursor(to);
    const showing = Math.max(Math.min(top * gearing, to * ROW_PX), (to + 1) * ROW_PX - inView);
    frame.current?.scrollTo(0, showing / gearing);
  }

  return (
    <table
      ref={frame}
      class="queue"
      // biome-ignore lint/a11y/noNoninteractiveElementToInteractiveRole: ARIA's own pattern for a grid is a table.
      role="grid"
      tabIndex={0}
      aria-label="Jobs in the queue"
      aria-rowcount={total + 1}
      aria-activedescendant={indexes.includes(cursor) ? `row-${cursor}` : undefined}
      style={{ "--row": `${ROW_PX}px` }}
      onKeyDown={onKeyDown}
      onScroll={(event) => setScrolled(event.currentTarget.scrollTop)}
    >
      <thead>
        <tr aria-rowindex={1}>
          {COLUMNS.map(({ title, kind }) => (
            <th key={title} class={kind} scope="col">
              {title}
            </th>
          ))}
        </tr>
      </thead>
      <tbody style={{ height: `${height}px` }}>
        {indexes.map((index) => {
          const job = jobAt(index);
          return (
            <tr
              key={index}
              id={`row-${index}`}
              aria-rowindex={index + 2}
              aria-selected={index === cursor}
              aria-busy={!job}
              style={{ top: `${index * ROW_PX - top * (gearing - 1)}px` }}
              onClick={() => remember(index)}
            >
              {COLUMNS.map(({ title, kind, cell }) => (
                <td key={title} class={kind}>
                  {job && cell(job)}
                </td>
              ))}
            </tr>
          );
        })}
      </tbody>
    </table>
  );
}
