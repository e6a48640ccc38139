// Numbers and times as people read them.

const whole = new Intl.NumberFormat(undefined, { maximumFractionDigits: 0 });
const brief = new Intl.NumberFormat(undefined, { maximumFractionDigits: 1 });

export const number = (value: number) => (Math.abs(value) < 100 ? brief : whole).format(value);
export const count = (value: number, noun: string) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const percent = (part: number, all: number) => `${Math.round(all > 0 ? (100 * part) / all : 0)}%`;
export const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);
export const clusterOf = (jobId: string) => jobId.replace(/\..*/, "");
/** Unless it begins with what looks like the name of a file or a setting. */
export const capitalised = (text: string) =>
  text.replace(/^[a-z](?=[a-z']*(?:$|,? (?!=)))/, (first) => first.toUpperCase());

export function duration(seconds: number): string {
  const s = Math.max(0, Math.round(seconds));
  const pair = (size: number, unit: string, partSize: number, partUnit: string) => {
    const part = Math.floor((s % size) / partSize);
    return `${number(Math.floor(s / size))} ${unit}${part ? ` ${part} ${partUnit}` : ""}`;
  };
  if (s < 60) return `${s} s`;
  if (s < 3600) return pair(60, "min", 1, "s");
  return s < 86400 ? pair(3600, "h", 60, "min") : pair(86400, "d", 3600, "h");
}

export function bytes(size: number): string {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(size, 1)) / 10), units.length - 1);
  return `${number(size / 1024 ** power)} ${units[power]}`;
}

export const mebibytes = (size: number) => bytes(size * 2 ** 20);

const minute = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" } as const;
const date = { month: "short", day: "numeric" } as const;
const formatter = (options: Intl.DateTimeFormatOptions) => {
  const format = new Intl.DateTimeFormat(undefined, options);
  return (time: number) => format.format(1000 * time);
};

export const day = formatter(date);
export const minuteOfDay = formatter(minute);
export const secondOfDay = formatter({ ...minute, second: "2-digit" });
const dayAndMinute = formatter({ ...date, ...minute });

/** With the date, unless that is today. */
export function moment(time: number): string {
  return new Date(1000 * time).toDateString() === new Date().toDateString() ? secondOfDay(time) : dayAndMinute(time);
}
