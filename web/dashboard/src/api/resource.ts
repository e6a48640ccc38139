// Keeps one answer of the API fresh for a component.
import { useEffect, useState } from "preact/hooks";
import { visible } from "../page";
import { asRefusal, type Refusal, request } from "./client";
import { changes, type Topic } from "./live";

export interface Resource<T> {
  /** The latest answer. It stays while a later one is awaited or fails, even for another path. */
  data: T | null;
  /** The path that `data` answers. */
  from: string | null;
  error: Refusal | null;
}

interface Options<T> {
  follows?: Topic[];
  /** For what changes without an event. */
  everySeconds?: number;
  /** Another value has it read afresh. */
  version?: string;
  /** Whether nothing that it follows can change this answer. */
  isFinal?: (data: T) => boolean;
  read?: (response: Response) => Promise<T>;
}

const REST_MS = { shortest: 400, longest: 10_000 };
const RETRY_MS = 2_000;
// So that a costly answer, such as a huge DAG, takes about a fifth of the server's and the browser's time.
const REST_PER_WORK = 4;

export function useResource<T>(path: string, options: Options<T> = {}): Resource<T> {
  const { follows = [], everySeconds, version, isFinal, read = (response) => response.json() } = options;
  const [resource, setResource] = useState<Resource<T>>({ data: null, from: null, error: null });

  useEffect(() => {
    const life = new AbortController();
    let busy = false;
    let stale = false;
    let final = false;
    let rest = 0;
    let repeat = 0;

    async function refresh(): Promise<void> {
      stale = true;
      if (busy || final || !visible.value) return;
      busy = true;
      stale = false;
      clearTimeout(repeat);
      const began = performance.now();
      const outcome = await request(path, { signal: life.signal })
        .then(read)
        .then(
          (data: T) => ({ data, from: path, error: null }),
          (error) => ({ error: asRefusal(error) }),
        );
      if (life.signal.aborted) return;
      setResource((earlier) => ({ ...earlier, ...outcome }));
      final = "data" in outcome && isFinal?.(outcome.data) === true;

      const status = outcome.error?.status;
      const mayPass = status !== undefined && ([0, 409, 429].includes(status) || status >= 500);
      if (mayPass || everySeconds) repeat = setTimeout(refresh, mayPass ? RETRY_MS : 1000 * (everySeconds ?? 0));
      const rested = () => {
        busy = false;
        if (stale) refresh();
      };
      const earned = REST_PER_WORK * (performance.now() - began);
      rest = setTimeout(rested, Math.min(Math.max(earned, REST_MS.shortest), REST_MS.longest));
    }

    const triggers = [visible, changes.everything, ...follows.map((topic) => changes[topic])];
    const subscriptions = triggers.map((store) => store.subscribe(refresh));
    refresh();
    return () => {
      life.abort();
      clearTimeout(rest);
      clearTimeout(repeat);
      for (const end of subscriptions) end();
    };
  }, [path, everySeconds, version]);

  return resource;
}
