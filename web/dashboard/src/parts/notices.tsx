// What stands in for content: it is on its way, there is none, or something went wrong.
import type { ComponentChildren } from "preact";
import type { Resource } from "../api/resource";
import type { Problem } from "../api/types";
import { capitalised } from "../model/format";
import { Icon, type IconName } from "./icon";

export function Empty({ icon, title, children }: { icon: IconName; title: string; children?: ComponentChildren }) {
  return (
    <div class="empty">
      <Icon name={icon} />
      <strong>{title}</strong>
      {children && <p>{children}</p>}
    </div>
  );
}

/** The server writes commands between backquotes. */
export function Sentence({ text }: { text: string }) {
  const parts = capitalised(text).split(/`([^`]+)`/);
  return <>{parts.map((part, index) => (index % 2 ? <code key={part}>{part}</code> : part))}</>;
}

export function Trouble({ problem, mild = false }: { problem: Problem; mild?: boolean }) {
  return (
    <div class={`notice ${mild ? "owner" : "bad"}`} role={mild ? "status" : "alert"}>
      <Icon name="warning" />
      <div>
        <strong>
          {problem.line ? `Line ${problem.line}: ` : ""}
          <Sentence text={problem.cause} />
        </strong>
        {problem.remedy && (
          <p>
            <Sentence text={problem.remedy} />
          </p>
        )}
      </div>
    </div>
  );
}

/** Old data stays on show through an outage, which the page's banner reports once for all. */
export function Loaded<T>({ from, children }: { from: Resource<T>; children: (data: T) => ComponentChildren }) {
  const { data, error } = from;
  const isOutage = error?.status === 0 || error?.status === 503;
  const mayPass = error?.status === 409;
  if (data !== null && (!error || isOutage || mayPass)) return <>{children(data)}</>;
  return error ? (
    <Trouble problem={error.problem} mild={mayPass} />
  ) : (
    <div class="loading" role="progressbar" aria-label="Loading" />
  );
}
