// Small pictures of states and amounts.
import { duration, number } from "../model/format";
import { type Look, statesOf } from "../model/states";
import { clock } from "../page";
import { useStore } from "../store";
import { Icon } from "./icon";

export function Badge({ look }: { look: Look }) {
  return (
    <span class={`badge ${look.tone}`}>
      <Icon name={look.icon} />
      {look.label}
    </span>
  );
}

interface StackProps<State extends string> {
  looks: Record<State, Look>;
  counts: Partial<Record<State, number>>;
}

/** One bar, split among states. */
export function Stack<State extends string>({ looks, counts }: StackProps<State>) {
  const present = statesOf(looks).filter((state) => counts[state]);
  const words = present.map((state) => `${looks[state].label} ${number(counts[state] ?? 0)}`).join(", ");
  return (
    <span class="stack" role="img" aria-label={words || "None"} title={words}>
      {present.map((state) => (
        <i key={state} class={`fill ${looks[state].tone}`} style={{ flexGrow: counts[state] }} />
      ))}
    </span>
  );
}

/** From 0 to 1. It illustrates a figure beside it. */
export function Meter({ value, target = null }: { value: number; target?: number | null }) {
  const across = (part: number) => `${100 * Math.min(part || 0, 1)}%`;
  return (
    <span class="meter" aria-hidden="true">
      <i class="fill work" style={{ width: across(value) }} />
      {target !== null && <i class="target" style={{ left: across(target) }} />}
    </span>
  );
}

/** A duration that goes on growing. */
export function Elapsed({ since }: { since: number }) {
  return <>{duration(useStore(clock) - since)}</>;
}
