// Requests to the REST API. The token goes in a header that only this origin's scripts can add; there are no cookies.
import { remembered } from "../store";
import type { Problem } from "./types";

export const token = remembered("gleaner.token");

/** The status is 0 if no answer came. */
export class Refusal extends Error {
  constructor(
    readonly problem: Problem,
    readonly status: number,
  ) {
    super(problem.cause);
  }
}

export function asRefusal(error: unknown): Refusal {
  if (error instanceof Refusal) return error;
  return new Refusal({ cause: error instanceof Error ? error.message : String(error), remedy: null, line: null }, 0);
}

interface Options {
  method?: "POST" | "DELETE";
  body?: object;
  signal?: AbortSignal;
  /** In place of the browser's own token. */
  as?: string;
}

export async function request(path: string, { method, body, signal, as }: Options = {}): Promise<Response> {
  const sentToken = as ?? token.value;
  const headers = new Headers();
  if (sentToken) headers.set("Authorization", `Bearer ${sentToken}`);
  if (body) headers.set("Content-Type", "application/json");
  const init: RequestInit = { method, headers, signal, body: body && JSON.stringify(body), cache: "no-store" };
  const response = await fetch(`api/v1/${path}`, init).catch(() => {
    throw new Refusal({ cause: "The server does not answer", remedy: "Check that gleaner web runs", line: null }, 0);
  });
  if (response.ok) return response;

  // Signing in is refused for its code, which says nothing about the token.
  const isSignIn = path === "session" && method === "POST";
  if (response.status === 401 && !isSignIn && token.value === sentToken) token.set(null);
  const unexplained = { cause: `The server answered with status ${response.status}`, remedy: null, line: null };
  throw new Refusal(await response.json().catch(() => unexplained), response.status);
}

export async function post<T>(path: string, body: object): Promise<T> {
  return (await request(path, { method: "POST", body })).json();
}

export function jobPath(id: string, ...rest: string[]): string {
  return ["jobs", id, ...rest].map(encodeURIComponent).join("/");
}
