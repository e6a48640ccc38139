// Headless Chromium, and ways to wait for what a page shows.
import assert from "node:assert/strict";
import { setTimeout as pause } from "node:timers/promises";
import { require } from "./packages.mjs";
import { isRoot } from "./pool.mjs";

const PATIENCE_MS = 120_000;

export async function launch(options = {}) {
  const browser = await require("playwright-core").chromium.launch({
    executablePath: process.env.CHROMIUM,
    chromiumSandbox: !isRoot, // It does not start as root with it.
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--no-first-run",
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-sync",
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ],
  });
  const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, locale: "en-US", ...options });
  context.setDefaultTimeout(PATIENCE_MS);
  return { browser, context };
}

/** Repeats a check until it passes. If it never does, its last failure is the test's. */
export async function eventually(check) {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    try {
      return await check();
    } catch (failure) {
      if (Date.now() > deadline) throw failure;
      await pause(50);
    }
  }
}

/** Waits until the text of all that `locator` finds, with its white space evened out, matches. */
export function reads(locator, pattern) {
  return eventually(async () => assert.match((await locator.allInnerTexts()).join(" ").replace(/\s+/g, " "), pattern));
}
