// examples/dashboard, run as a user would.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { it } from "node:test";
import { fileURLToPath } from "node:url";
import { eventually } from "./browser.mjs";
import { end, lineFrom } from "./pool.mjs";

it("fills a pool, prints a link to it, and clears it away", async () => {
  const script = fileURLToPath(new URL("../../examples/dashboard/open", import.meta.url));
  const PATH = `${process.env.GLEANER_BUILD}/bin:${process.env.PATH}`;
  const env = { ...process.env, PATH, DISPLAY: "", WAYLAND_DISPLAY: "" };
  const example = spawn(script, { env, stdio: ["ignore", "pipe", "inherit"] });
  let folder;
  try {
    const [, url, code] = await lineFrom(example, /(http:\S+)#code=(\S+)/);
    const headers = { "Content-Type": "application/json" };
    const ask = async (path, init) => (await fetch(`${url}api/v1/${path}`, { headers, ...init })).json();
    const { token } = await ask("session", { method: "POST", body: JSON.stringify({ code }) });
    headers.Authorization = `Bearer ${token}`;

    const seen = new Set();
    await eventually(async () => {
      for (const job of (await ask("jobs?state=running")).jobs) seen.add(job.node ?? job.name);
      const wanted = ["genome", "fetch", "protein-fold", "climate-grid", "ray-tracing"];
      assert.deepEqual(
        wanted.filter((name) => !seen.has(name)),
        [],
      );
    });
    folder = (await ask("jobs/1.0")).directory;
    assert.ok(existsSync(folder));
  } finally {
    await end(example, () => example.kill());
  }
  assert.ok(!existsSync(folder));
});
