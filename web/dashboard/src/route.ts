// Where the user is, as in #/jobs/12.3?tab=files. An address only ever selects what is shown: none acts.
import { Store } from "./store";

export interface Route {
  section: string;
  item: string | null;
  query: URLSearchParams;
}

export type Query = Record<string, string | number | null | undefined>;

export function withQuery(path: string, query: Query): string {
  const given = Object.entries(query).filter(([, value]) => value !== null && value !== undefined && value !== "");
  return given.length ? `${path}?${new URLSearchParams(given.map(([key, value]) => [key, String(value)]))}` : path;
}

export function href(section: string, item: string | number | null = null, query: Query = {}): string {
  return withQuery(item === null ? `#/${section}` : `#/${section}/${encodeURIComponent(item)}`, query);
}

function read(): Route {
  const [, section, item, search] = /^#\/([^/?]*)(?:\/([^?]+))?\/?(?:\?(.*))?$/.exec(location.hash) ?? [];
  const query = new URLSearchParams(search);
  try {
    return { section: section || "pool", item: item ? decodeURIComponent(item) : null, query };
  } catch {
    return { section: "unknown", item: null, query };
  }
}

export const route = new Store(read());
addEventListener("hashchange", () => route.set(read()));

/** Changes the address without a new entry in the browser's history. */
export function replaceAddress(hash: string): void {
  history.replaceState(null, "", hash);
  route.set(read());
}

export function setQuery(changes: Query): void {
  const { section, item, query } = route.value;
  replaceAddress(href(section, item, { ...Object.fromEntries(query), ...changes }));
}
