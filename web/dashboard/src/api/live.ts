// The stream of changes from the server, redialled for as long as someone is signed in and looking.
import { visible } from "../page";
import { Store } from "../store";
import { request, token } from "./client";
import type { Daemons, Job } from "./types";

export type Topic = "jobs" | "machines";

/** Each goes up when what it names should be read afresh. */
export const changes = { jobs: new Store(0), machines: new Store(0), everything: new Store(0) };
/** Those of the latest event, as they now are or as they left the queue. */
export const changedJobs = new Store<Job[]>([]);
export const connection = new Store<Daemons | "connecting" | "lost">("connecting");

const LONGEST_SILENCE_MS = 45_000;
const REDIAL_MS = { first: 500, longest: 8_000 };

function take(event: string): void {
  const name = /^event: ?(.*)$/m.exec(event)?.[1];
  // A dot would stop at U+2028, which JSON may hold.
  const data = () => JSON.parse(/\ndata: ?([^\n]*)/.exec(event)?.[1] ?? "");
  if (name === "ready") connection.set(data());
  if (name === "jobs") {
    const { changed, left } = data();
    changedJobs.set([...changed, ...left]);
  }
  const counter = name === "ready" ? changes.everything : name === "jobs" || name === "machines" ? changes[name] : null;
  counter?.set(counter.value + 1);
}

async function listen(line: AbortController): Promise<void> {
  const hangUpLater = () => setTimeout(() => line.abort(), LONGEST_SILENCE_MS);
  let watchdog = hangUpLater();
  try {
    const { body } = await request("events", { signal: line.signal });
    const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
    let unread = "";
    for (let part = await reader?.read(); part && !part.done; part = await reader?.read()) {
      clearTimeout(watchdog);
      watchdog = hangUpLater();
      const events = (unread + part.value).split("\n\n");
      unread = events.pop() ?? "";
      events.forEach(take);
    }
  } finally {
    clearTimeout(watchdog);
    line.abort();
  }
}

let current: AbortController | null = null;
let redial = 0;
let pause = REDIAL_MS.first;

export function reconnect(): void {
  clearTimeout(redial);
  current?.abort();
  current = null;
  // A browser has only six connections to a server for all its tabs, so a hidden tab gives its own back.
  if (!token.value || !visible.value) return;
  const line = new AbortController();
  current = line;
  const ended = () => {
    if (current !== line) return;
    pause = connection.value === "lost" ? Math.min(2 * pause, REDIAL_MS.longest) : REDIAL_MS.first;
    connection.set("lost");
    redial = setTimeout(reconnect, pause);
  };
  listen(line).then(ended, ended);
}

export function stayConnected(): void {
  token.subscribe(() => {
    connection.set("connecting");
    reconnect();
  });
  visible.subscribe(reconnect);
  reconnect();
}
