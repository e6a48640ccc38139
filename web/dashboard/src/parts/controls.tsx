// Controls that choose what is shown.
import { number } from "../model/format";
import { type Look, statesOf } from "../model/states";
import { Icon } from "./icon";

interface ChoiceProps<Value> {
  label: string;
  options: [value: Value, label: string][];
  value: Value;
  onChange: (value: Value) => void;
}

export function Choice<Value extends string>({ label, options, value, onChange }: ChoiceProps<Value>) {
  return (
    <fieldset class="choice" aria-label={label}>
      {options.map(([option, text]) => (
        <button key={option} type="button" aria-pressed={option === value} onClick={() => onChange(option)}>
          {text}
        </button>
      ))}
    </fieldset>
  );
}

interface StateFilterProps<State extends string> {
  looks: Record<State, Look>;
  counts: Partial<Record<State, number>>;
  value: string | null;
  onChange: (value: State | null) => void;
}

/** A legend with counts, in which pressing a state shows only that one. */
export function StateFilter<State extends string>({ looks, counts, value, onChange }: StateFilterProps<State>) {
  return (
    <fieldset class="chips" aria-label="Show only">
      {statesOf(looks)
        .filter((state) => counts[state] || state === value)
        .map((state) => (
          <button
            key={state}
            type="button"
            class={`chip ${looks[state].tone}`}
            aria-pressed={state === value}
            onClick={() => onChange(state === value ? null : state)}
          >
            <Icon name={looks[state].icon} />
            {looks[state].label} <b>{number(counts[state] ?? 0)}</b>
          </button>
        ))}
    </fieldset>
  );
}

export function Search({ label, value, onChange }: { label: string; value: string; onChange: (text: string) => void }) {
  return (
    <label class="search">
      <Icon name="search" />
      <input
        type="search"
        aria-label={label}
        aria-keyshortcuts="/"
        placeholder={label}
        value={value}
        onInput={(event) => onChange(event.currentTarget.value)}
      />
    </label>
  );
}
