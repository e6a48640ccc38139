// Signing in with a link's code, and out.
import { replaceAddress } from "../route";
import { Store } from "../store";
import { asRefusal, post, type Refusal, request, token } from "./client";

export const signingIn = new Store<"under way" | Refusal | null>(null);

export async function signInFromAddress(): Promise<void> {
  const code = /^#code=(.+)$/.exec(location.hash)?.[1];
  if (!code) return;
  signingIn.set("under way");
  replaceAddress("#/pool");
  try {
    token.set((await post<{ token: string }>("session", { code })).token);
    signingIn.set(null);
  } catch (error) {
    signingIn.set(token.value ? null : asRefusal(error));
  }
}

/** The browser forgets the token even if the server can't be told. */
export async function signOut(): Promise<void> {
  await request("session", { method: "DELETE", signal: AbortSignal.timeout(5_000) }).catch(() => null);
  token.set(null);
}
