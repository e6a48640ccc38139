// The frames that every view is made of.
import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";

interface HeadingProps {
  title: string;
  /** The way back. */
  within?: { label: string; href: string };
  note?: ComponentChildren;
  children?: ComponentChildren;
}

export function Heading({ title, within, note, children }: HeadingProps) {
  useEffect(() => {
    document.title = `${title} · Gleaner`;
  }, [title]);
  return (
    <header class="heading">
      <div>
        {within && (
          <a class="back" href={within.href}>
            {within.label}
          </a>
        )}
        <h1>{title}</h1>
        {note && <div class="note">{note}</div>}
      </div>
      {children}
    </header>
  );
}

export function Card(props: { title: string; tools?: ComponentChildren; children: ComponentChildren }) {
  return (
    <section class="card" aria-label={props.title}>
      <header>
        <h2>{props.title}</h2>
        {props.tools}
      </header>
      {props.children}
    </section>
  );
}

/** Those without a value are left out. */
export function Facts({ facts }: { facts: [name: string, value: ComponentChildren][] }) {
  return (
    <dl class="facts">
      {facts
        .filter(([, value]) => value)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

export interface Column<Row> {
  title: string;
  cell: (row: Row) => ComponentChildren;
  /** `figure` is set to the right, `wide` takes the spare room, and `extra` is left out on a phone. */
  kind?: string;
}

export function Table<Row>(props: { columns: Column<Row>[]; rows: Row[]; keyOf: (row: Row) => string }) {
  return (
    <table>
      <thead>
        <tr>
          {props.columns.map(({ title, kind }) => (
            <th key={title} class={kind} scope="col">
              {title}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {props.rows.map((row) => (
          <tr key={props.keyOf(row)}>
            {props.columns.map(({ title, kind, cell }) => (
              <td key={title} class={kind}>
                {cell(row)}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
