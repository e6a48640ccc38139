// A throw-away pool of real daemons, with `gleaner web` in front of it.
import { execFile, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { chownSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir, userInfo } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";

const build = process.env.GLEANER_BUILD;
const gleaner = join(build, "bin/gleaner");
export const isRoot = process.getuid() === 0;

/** Why a test that needs two users is skipped, or false. */
export const noOtherUser = process.env.CI !== "true" && !isRoot && "only root's server has several users";

/** Why a test that needs checkpoints is skipped, or false. CI skips nothing. */
export const noCheckpoints =
  process.env.CI !== "true" &&
  !(isRoot && spawnSync(join(build, "criu/criu"), ["check", "--no-default-config"]).status === 0) &&
  "checkpoints need root, and a CRIU that works";

/** The first line of a child's output that matches. */
export async function lineFrom(child, pattern) {
  for await (const line of createInterface(child.stdout)) {
    const found = pattern.exec(line);
    if (found) return found;
  }
  throw new Error(`${child.spawnargs.join(" ")} ended without printing ${pattern}`);
}

export async function end(child, ask) {
  if (!child || child.exitCode !== null || child.signalCode !== null) return;
  const ended = once(child, "exit");
  ask();
  await ended;
}

export class Pool {
  user = isRoot ? "nobody" : userInfo().username;
  #scratch = mkdtempSync(join(tmpdir(), "gleaner-dashboard-"));
  #daemons;
  #server;
  #account;
  #env;

  async start({ workstations, cpus, config = "" }) {
    const settings = join(this.#scratch, "config");
    // At idle priority the jobs would starve beside the browser.
    writeFileSync(settings, `JOB_IDLE_PRIORITY = False\n${config}`);
    const options = ["--user", this.user, "--workstations", workstations, "--cpus", cpus, "--config", settings];
    const report = 'echo "ready|$(id -u)|$(id -g)|$PWD|$CONDOR_CONFIG|$PATH"; cat';
    this.#daemons = spawn(gleaner, ["pool", "run", ...options.map(String), "--", "sh", "-c", report], {
      stdio: ["pipe", "pipe", "inherit"],
    });
    const [, uid, gid, folder, CONDOR_CONFIG, PATH] = (await lineFrom(this.#daemons, /^ready\|.*/))[0].split("|");
    this.folder = folder;
    this.#account = isRoot ? { uid: Number(uid), gid: Number(gid) } : {};
    this.#env = { ...process.env, CONDOR_CONFIG, PATH };
    await this.startServer();
  }

  /** On the same port as before, if it has run before. */
  async startServer() {
    const port = this.url ? new URL(this.url).port : "0";
    this.#server = spawn(gleaner, ["web", "--port", port], { env: this.#env, stdio: ["ignore", "pipe", "inherit"] });
    [this.url] = await lineFrom(this.#server, /http:\/\/127\.0\.0\.1:\d+\//);
  }

  stopServer() {
    return end(this.#server, () => this.#server.kill());
  }

  async stop() {
    await this.stopServer();
    await end(this.#daemons, () => this.#daemons.stdin.end());
    rmSync(this.#scratch, { recursive: true });
  }

  /** Runs a command as the pool's user, in that user's folder, and gives its output. */
  async run(command, ...words) {
    const options = { ...this.#account, env: this.#env, cwd: this.folder };
    return (await promisify(execFile)(command, words, options)).stdout.trim();
  }

  write(name, text, mode = 0o644) {
    const path = join(this.folder, name);
    writeFileSync(path, text, { mode });
    if (isRoot) chownSync(path, this.#account.uid, this.#account.gid);
  }

  /** Gives the cluster's id. */
  async submit(...lines) {
    this.write("job.sub", `${lines.join("\n")}\n`);
    return Number.parseInt(await this.run("condor_submit", "-terse", "job.sub"), 10);
  }

  link() {
    return this.run("gleaner", "web", "link");
  }

  /** Only root may ask for this. */
  async linkOf(user) {
    return (await promisify(execFile)(gleaner, ["web", "link", "-user", user], { env: this.#env })).stdout.trim();
  }
}
