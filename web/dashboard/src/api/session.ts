// Signing in with a link's code, and out.
import { replaceAddress } from "../route";
import { Store } from "../store";
import { asRefusal, post, Refusal, request, token } from "./client";
import type { Session } from "./types";

export const signingIn = new Store<"under way" | Refusal | null>(null);

async function presentUser(): Promise<string | null> {
  if (!token.value) return null;
  try {
    return ((await (await request("session")).json()) as Session).user;
  } catch (error) {
    if (asRefusal(error).status === 401) return null;
    throw error;
  }
}

/** Any site can send the browser to a link, so one that is another user's must not replace a session. */
async function signIn(code: string): Promise<void> {
  const present = await presentUser();
  const offered = await post<{ token: string; user: string }>("session", { code });
  if (present === null || present === offered.user) return token.set(offered.token);
  await request("session", { method: "DELETE", as: offered.token });
  const cause = `That link was for ${offered.user}, and you are still signed in as ${present}`;
  throw new Refusal({ cause, remedy: "To change user, sign out and open a new link", line: null }, 403);
}

export async function signInFromAddress(): Promise<void> {
  const code = /^#code=(.+)$/.exec(location.hash)?.[1];
  if (!code) return;
  signingIn.set("under way");
  replaceAddress("#/pool");
  try {
    await signIn(code);
    signingIn.set(null);
  } catch (error) {
    // A used link in a browser that is signed in needs no remark.
    const refusal = asRefusal(error);
    signingIn.set(token.value && refusal.status === 401 ? null : refusal);
  }
}

/** The browser forgets the token even if the server can't be told. */
export async function signOut(): Promise<void> {
  await request("session", { method: "DELETE", signal: AbortSignal.timeout(5_000) }).catch(() => null);
  signingIn.set(null);
  token.set(null);
}
