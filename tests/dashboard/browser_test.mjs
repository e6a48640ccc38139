// The dashboard in Chromium, on a real pool. Both are slow to start, so the tests share them, and each ends with an
// empty queue. With GLEANER_TEST_SCREENSHOTS=FOLDER, a picture of the page after each test is put there.
import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { after, before, describe, it } from "node:test";
import { eventually, launch, reads } from "./browser.mjs";
import { noCheckpoints, noOtherUser, Pool } from "./pool.mjs";

const SLEEPER = ["executable = /bin/sleep", "arguments = 600"];
const HOSTILE = "<img src=x onerror=alert(1)><script>alert(2)</script>";
const MANY = Number(process.env.GLEANER_TEST_JOBS ?? 4_000);

const pool = new Pool();
let browser;
let context;
let page;
let faults = [];

const go = (place) => page.evaluate((hash) => location.assign(hash), `#/${place}`);
const region = (name) => page.getByRole("region", { name, exact: true });
const button = (name) => page.getByRole("button", { name, exact: true });
const heading = () => page.locator(".heading");
const isLive = () => reads(page.getByRole("status", { name: "Connection" }), /^Live$/);
const focused = () => page.evaluate(() => document.activeElement.ariaLabel ?? document.activeElement.textContent);
const statusOf = (id) => pool.run("condor_q", id, "-af", "JobStatus");

async function signIn() {
  await page.goto(await pool.link());
  await isLive();
}

async function tabTo(pattern) {
  for (let presses = 0; presses < 40; presses++) {
    await page.keyboard.press("Tab");
    if (pattern.test(await focused())) return;
  }
  assert.fail(`the Tab key does not reach ${pattern}`);
}

/** Any test also fails for a script's error, a breach of the page's policy, a dialog or a request to another host. */
function check(name, body, { skip = false, emptiesQueue = true } = {}) {
  it(name, { skip }, async () => {
    faults = [];
    if (!(await page.evaluate(() => localStorage.getItem("gleaner.token")))) await signIn();
    await isLive();
    try {
      await body();
    } finally {
      const folder = process.env.GLEANER_TEST_SCREENSHOTS;
      if (folder) await page.screenshot({ path: join(folder, `${name.replace(/\W+/g, "-")}.png`) });
      await go("pool");
      if (emptiesQueue) {
        await pool.run("condor_rm", "-all").catch(() => "There were none.");
        await eventually(async () => assert.equal(await pool.run("condor_q", "-af", "ClusterId"), ""));
      }
    }
    assert.deepEqual(faults, []);
  });
}

describe("The dashboard", () => {
  before(async () => {
    const config = "MaxSuspendTime = 1";
    [{ browser, context }] = await Promise.all([launch(), pool.start({ workstations: 4, cpus: 2, config })]);
    page = await context.newPage();
    page.on("pageerror", (error) => faults.push(error.stack));
    page.on("dialog", (dialog) => faults.push(`dialog: ${dialog.message()}`) && dialog.dismiss());
    page.on("console", (message) => /Content.Security|Trusted/i.test(message.text()) && faults.push(message.text()));
    page.on("request", (request) => request.url().startsWith(pool.url) || faults.push(`request: ${request.url()}`));
    await page.goto(pool.url);
  });

  after(async () => {
    await browser?.close();
    await pool.stop();
  });

  check("signs in with a link, which works once, and signs out", async () => {
    const token = await page.evaluate(() => localStorage.getItem("gleaner.token"));
    await button("Sign out").click();
    await reads(page.getByRole("main"), /Sign in .* gleaner web link/);
    assert.equal(
      (await fetch(`${pool.url}api/v1/jobs`, { headers: { Authorization: `Bearer ${token}` } })).status,
      401,
    );

    const link = await pool.link();
    await page.goto(link);
    await reads(page.locator(".who"), new RegExp(`^${pool.user}$`));
    assert.doesNotMatch(page.url(), /code=/);
    await page.reload();
    await isLive();

    await button("Sign out").click();
    await reads(heading(), /Sign in/);
    await page.goto(link);
    await reads(page.getByRole("alert"), /link/);
    await reads(heading(), /Sign in/);
  });

  check("says what to do where there is nothing to show", async () => {
    await go("jobs");
    await reads(region("Queue"), /The queue is empty Submit a job/);
    await go("dags");
    await reads(page.getByRole("main"), /No DAG is running .*condor_submit_dag/);
    await go("jobs/999.0");
    await reads(page.getByRole("alert"), /999\.0/);
    await go("pool/ws9");
    await reads(page.getByRole("main"), /not in the pool/);
    await go("nowhere");
    await reads(heading(), /Not found/);
  });

  check("follows jobs and owners without reloading", async () => {
    await go("pool");
    await page.getByRole("link", { name: "ws4: Idle, 2 cores" }).waitFor();
    const loaded = await page.evaluate(() => performance.timeOrigin);

    await pool.submit(...SLEEPER, 'requirements = Machine == "ws4"', "queue 3");
    await page.getByRole("link", { name: "ws4: Busy, 2 of 2 cores" }).waitFor();
    await reads(page.locator(".figures"), /Cores at work 25% 2 of 8 .* Jobs running 2 .* Jobs waiting 1 /);
    await go("shares");
    await reads(region("Users").getByRole("row"), new RegExp(`${pool.user} \\(you\\) 100% 100% 2 2 1 0`));

    await go("pool");
    await page.getByRole("link", { name: /^ws4: Busy/ }).waitFor();
    await pool.run("gleaner", "pool", "touch", "ws4");
    await page.getByRole("link", { name: "ws4: Owner present, 2 cores" }).waitFor();
    await reads(page.locator(".figures"), /Owners present 1 of 4 .* Jobs running 0 .* Jobs waiting 3 /);
    await reads(region("Lately"), /ws4 Owner came/);
    await reads(region("Lately"), /sleep Back in the queue.* sleep Running/);

    await go("usage");
    const chart = page.getByRole("slider", { name: "The pool's cores over time" });
    await eventually(async () => assert.match(await chart.getAttribute("aria-valuetext"), /Owner present [12]/));
    await reads(region("Totals of those 30 days").getByRole("row"), new RegExp(`${pool.user}\\S* [\\d.]+ `));
    assert.equal(await page.evaluate(() => performance.timeOrigin), loaded);
  });

  check("submits a program with an input file, and fetches its output", async () => {
    const input = Buffer.from([...Array(256).keys()]);
    const script = '#!/bin/sh\nprintf "[%s]" "$@"\ncp "all bytes" copy\n';
    await go("submit");
    await page.getByLabel("Add input files").setInputFiles([
      { name: "show.sh", mimeType: "text/plain", buffer: Buffer.from(script) },
      { name: "all bytes", mimeType: "application/octet-stream", buffer: input },
    ]);
    await page.getByLabel("Program").fill("show.sh");
    await page.getByLabel("Arguments").fill(`"two words" "it's" '"q"' $(Process)`);
    await page.getByLabel("Folder").fill(pool.folder);
    await button("Submit").click();
    await page.getByRole("link", { name: /^Job \d+\.0$/ }).click();
    await reads(heading(), /show\.sh Job \S+ Completed/);
    await reads(page.getByRole("log"), /^\[two words\]\[it's\]\["q"\]\[0\]$/);

    await button("Files").click();
    const [download] = await Promise.all([page.waitForEvent("download"), button("copy").click()]);
    assert.deepEqual(readFileSync(await download.path()), input);
    await go("jobs?show=finished");
    await reads(region("Finished jobs"), /Completed show\.sh/);
  });

  check("points at the faulty line of a submit file, and keeps the text", async () => {
    const text = "executable = /bin/true\nrequest_memory = 4 GG\nqueue\n";
    await page.reload();
    await go("submit");
    await button("Write a submit file").click();
    await page.getByLabel("Submit file", { exact: true }).fill(text);
    await page.getByLabel("Folder").fill(pool.folder);
    await button("Submit").click();
    await reads(page.getByRole("alert"), /^Line 2: .*GG/);
    await reads(page.locator(".faulty"), /^request_memory = 4 GG$/);
    await button("Fill in a form").click();
    await button("Write a submit file").click();
    assert.equal(await page.getByLabel("Submit file", { exact: true }).inputValue(), text);
    assert.equal(await pool.run("condor_q", "-af", "ClusterId"), "");
  });

  check("says why a job waits, and holds, releases and removes it", async () => {
    const cluster = await pool.submit(...SLEEPER, "request_memory = 1 TB", "queue 2");
    await go(`jobs/${cluster}.0`);
    await reads(region("Why it waits"), /Memory.* None/);
    await button("Hold").click();
    await reads(heading(), /Held/);
    assert.equal(await statusOf(String(cluster)), "5\n1");
    await button("Release").click();
    await reads(heading(), /Idle/);

    await button("Remove").click();
    await button("Keep").click();
    assert.equal(await statusOf(String(cluster)), "1\n1");
    await page.getByLabel("Whole cluster").check();
    await button("Remove").click();
    await reads(page.getByRole("dialog"), new RegExp(`all of cluster ${cluster}\\?`));
    await page.getByRole("dialog").getByRole("button", { name: "Remove" }).click();
    await reads(heading(), /Removed/);
    await eventually(async () => assert.equal(await statusOf(String(cluster)), ""));
  });

  check(
    "draws a job's move from one workstation to another",
    async () => {
      pool.write("waiter", "#!/bin/sh\necho began\nuntil [ -s go ]; do sleep 0.2; done\necho ended\n", 0o755);
      const cluster = await pool.submit(
        "universe = standard",
        "executable = waiter",
        "output = waiter.out",
        "log = waiter.log",
        "queue",
      );
      await go(`jobs/${cluster}.0`);
      await reads(page.getByRole("log"), /^began $/);
      await reads(heading(), /Running on ws/);
      const [first] = /ws\d/.exec(await heading().innerText());

      await pool.run("gleaner", "pool", "touch", first);
      await reads(region("What happened"), /Moved to/);
      pool.write("go", "go");
      const steps = `Started on ${first} Suspended .*Checkpoint Evicted from ${first} Moved to (?!${first})ws\\d Completed`;
      await reads(page.locator(".story span"), new RegExp(`^Submitted by \\S+ ${steps}$`));
      await reads(page.getByRole("log"), /^began ended $/);
      await region("Timeline").getByRole("img", { name: "2 runs, 1 move, 1 checkpoint" }).waitFor();
      const [earlier, later] = await Promise.all(
        (await page.locator(".track .work").all()).map((bar) => bar.boundingBox()),
      );
      assert.ok(later.x > earlier.x && later.y > earlier.y, "the second run is drawn later, and in the next lane");
    },
    { skip: noCheckpoints },
  );

  check("draws a DAG by its nodes' states as it runs", async () => {
    const node = (name, ...lines) => [`JOB ${name} {`, ...lines, "}"];
    const fan = Array.from({ length: 30 }, (_, index) => `part${index}`);
    const lines = [
      ...node("first", "executable = /bin/true"),
      ...node("broken", "executable = /bin/false"),
      ...node("slow", ...SLEEPER),
      ...fan.flatMap((name) => node(name, "executable = /bin/true")),
      "PARENT first CHILD broken slow",
      `PARENT slow CHILD ${fan.join(" ")}`,
    ];
    pool.write("flow.dag", `${lines.join("\n")}\n`);
    await go("dags");
    await pool.run("condor_submit_dag", "flow.dag");
    await region("In the queue").getByRole("link").click();

    const boxes = ["first: Done", "broken: Failed", "slow: Running", "part*: All 30 waiting"].map(button);
    for (const box of boxes) await box.waitFor();
    const colours = await Promise.all(boxes.map((box) => box.evaluate((e) => getComputedStyle(e).backgroundColor)));
    assert.equal(new Set(colours).size, 4);
    const [first, , slow, parts] = await Promise.all(boxes.map((box) => box.boundingBox()));
    assert.ok(first.x < slow.x && slow.x < parts.x, "children are drawn after their parents");
    assert.equal(await page.locator(".edge").count(), 3);

    await boxes[2].focus();
    await page.keyboard.press("ArrowRight");
    await page.keyboard.press("Enter");
    await eventually(async () => assert.equal(await region("Nodes").locator("tbody tr").count(), 30));
    await boxes[2].click();
    await region("Nodes").getByRole("link").click();
    await reads(heading(), /slow Job \S+ Running/);
  });

  check("says why it can't draw a DAG whose file has been run again", async () => {
    pool.write("twice.dag", "JOB only {\nexecutable = /bin/true\n}\n");
    const runIt = async () => {
      const [, cluster] = /cluster (\d+)/.exec(await pool.run("condor_submit_dag", "-force", "twice.dag"));
      await go(`dags/${cluster}`);
      await reads(heading(), new RegExp(`Job ${cluster}\\.0 Completed .*ended`));
      await button("only: Done").waitFor();
      return cluster;
    };
    const earlier = await runIt();
    await runIt();
    await go(`dags/${earlier}`);
    await reads(page.locator("main > .notice"), /^This DAG has since been run again See job \d+/);
  });

  check("can be used with the keyboard alone", async () => {
    const cluster = await pool.submit(...SLEEPER, "hold = true", "request_memory = 1 TB", "queue 3");
    await page.reload();
    await page.getByRole("link", { name: /^ws1:/ }).waitFor();
    await tabTo(/^Skip to the content$/);
    await page.keyboard.press("Enter");
    await tabTo(/^ws1:/);
    await page.keyboard.press("ArrowRight");
    assert.match(await focused(), /^ws2:/);
    await page.keyboard.press("Enter");
    await reads(page.getByRole("heading", { level: 1 }), /^ws2$/);

    await page.reload();
    await isLive();
    await tabTo(/^Jobs$/);
    await page.keyboard.press("Enter");
    await reads(region("Queue"), /3 jobs/);
    await page.keyboard.press("/");
    assert.equal(await focused(), "Search jobs");
    await tabTo(/^Jobs in the queue$/);
    await page.keyboard.press("ArrowDown");
    await page.keyboard.press("Enter");
    await reads(heading(), new RegExp(`Job ${cluster}\\.1 Held `));
    await tabTo(/^Release$/);
    await page.keyboard.press("Space");
    await reads(heading(), /Idle/);
    assert.equal(await statusOf(String(cluster)), "5\n1\n5");
  });

  check("fits a phone, in both themes", async () => {
    const cluster = await pool.submit(
      ...SLEEPER,
      `batch_name = ${"long".repeat(40)}`,
      "request_memory = 1 TB",
      "queue",
    );
    await page.setViewportSize({ width: 360, height: 700 });
    const views = {
      pool: ".tile",
      "pool/ws1": ".facts",
      jobs: ".queue tbody a",
      "jobs?show=finished": "table, .empty",
      [`jobs/${cluster}.0`]: ".waiting",
      dags: ".empty",
      usage: "canvas",
      shares: "table",
      submit: "form",
    };
    for (const [place, content] of Object.entries(views)) {
      await go(place);
      await page.locator(content).first().waitFor();
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360, place);
    }
    await page.setViewportSize({ width: 1280, height: 800 });

    const red = () =>
      page.evaluate(() => Number(/\d+/.exec(getComputedStyle(document.documentElement).backgroundColor)));
    assert.ok((await red()) > 200);
    await page.emulateMedia({ colorScheme: "dark" });
    await eventually(async () => assert.ok((await red()) < 50));
    await button("Use the light theme").click();
    await page.reload();
    await button("Use the dark theme").waitFor();
    assert.ok((await red()) > 200);
  });

  check("shows hostile names and output as text", async () => {
    const fileName = HOSTILE.replaceAll("/", "");
    pool.write("hostile", `#!/bin/sh\necho '${HOSTILE}'\necho '${HOSTILE}' >'${fileName}'\nexit 1\n`, 0o755);
    const cluster = await pool.submit(
      "executable = hostile",
      `batch_name = ${HOSTILE}`,
      `arguments = ${HOSTILE}`,
      "output = hostile.out",
      "log = hostile.log",
      "should_transfer_files = YES",
      "on_exit_hold = true",
      `on_exit_hold_reason = "${HOSTILE}"`,
      "queue",
    );
    const shows = async (place, locator, text = HOSTILE) => {
      await go(place);
      await locator.getByText(text).first().waitFor();
      assert.equal(await page.locator("main :is(img, script)").count(), 0, place);
    };
    const job = `jobs/${cluster}.0`;
    await shows(job, heading());
    await shows(job, region("Why it waits"));
    await shows(job, page.getByRole("log", { name: "stdout" }));
    await shows(`${job}?tab=log`, page.getByRole("log", { name: "Event log" }));
    await shows(`${job}?tab=attributes`, page.getByRole("log", { name: "Attributes" }));
    await shows(`${job}?tab=files`, region("Output").getByRole("table"), fileName);
    await shows("pool", region("Lately"));
    await shows("jobs", page.getByRole("grid"));
    await shows(`pool/${encodeURIComponent(HOSTILE)}`, heading());

    // Were the page ever to try, the browser would refuse.
    await assert.rejects(
      page.evaluate((html) => document.body.insertAdjacentHTML("beforeend", html), HOSTILE),
      /TrustedHTML/,
    );
    await eventually(() => assert.notDeepEqual(faults, []));
    faults = faults.filter((fault) => !fault.includes("TrustedHTML"));
  });

  check("lets no page of another origin act for the user", async () => {
    const cluster = await pool.submit(...SLEEPER, "hold = true", "queue");
    const site = createServer((_, response) =>
      response.setHeader("Content-Type", "text/html").end("<title>Other</title><body>"),
    );
    await once(site.listen(0, "127.0.0.1"), "listening");
    const other = await context.newPage();
    try {
      await other.goto(`http://127.0.0.1:${site.address().port}/`);
      const remove = `${pool.url}api/v1/jobs/${cluster}/remove`;
      const attempt = (url, init) =>
        other.evaluate(
          ([to, how]) =>
            fetch(to, { credentials: "include", ...how }).then(
              (answer) => answer.type,
              () => "blocked",
            ),
          [url, init],
        );

      assert.equal(await other.evaluate(() => localStorage.length + document.cookie.length), 0);
      assert.equal(await attempt(`${pool.url}api/v1/jobs`, {}), "blocked");
      assert.equal(
        await attempt(remove, { method: "POST", headers: { "Content-Type": "application/json" }, body: "{}" }),
        "blocked",
      );
      assert.match(await attempt(remove, { method: "POST", mode: "no-cors", body: "{}" }), /opaque|blocked/);

      await other.setContent(`<iframe src="${pool.url}#/jobs/${cluster}.0"></iframe>`);
      assert.match(other.frames()[1].url(), /^chrome-error:/, "the dashboard can't be framed");

      await other.setContent(`<form method="post" action="${remove}" enctype="text/plain"><button>Go</button></form>`);
      const [answer] = await Promise.all([other.waitForResponse(remove), other.getByRole("button").click()]);
      assert.ok([401, 403].includes(answer.status()), `the form's post got ${answer.status()}`);
    } finally {
      await other.close();
      site.close();
    }
    assert.equal(await statusOf(String(cluster)), "5");

    // The same browser is signed in all the while.
    await go(`jobs/${cluster}.0`);
    await reads(heading(), /Held/);
  });

  check(
    "is not signed in as someone else by a link that it is sent to",
    async () => {
      await page.goto(await pool.linkOf("daemon"));
      await reads(page.getByRole("main"), new RegExp(`for daemon, and you are still signed in as ${pool.user} `));
      await page.reload();
      await reads(page.locator(".who"), new RegExp(`^${pool.user}$`));
    },
    { skip: noOtherUser },
  );

  check("tells when it is cut off, and catches up", async () => {
    await go("jobs");
    await reads(region("Queue"), /The queue is empty/);
    await pool.run("gleaner", "pool", "crash", "schedd");
    await pool.submit(...SLEEPER, "hold = true", "batch_name = after-the-crash", "queue");
    await reads(page.getByRole("grid"), /after-the-crash/);

    await pool.stopServer();
    await reads(page.getByRole("alert"), /The server does not answer/);
    await reads(page.getByRole("status", { name: "Connection" }), /Reconnecting/);
    await reads(page.getByRole("grid"), /after-the-crash/);
    await pool.startServer();
    await reads(heading(), /Sign in/);
  });

  check(
    "keeps only a screenful of a very long queue in the page",
    async () => {
      const cluster = await pool.submit(...SLEEPER, "hold = true", `queue ${MANY}`);
      const grid = page.getByRole("grid");
      const count = region("Queue").getByRole("status");
      const isAt = (job) => reads(grid.getByRole("row", { selected: true }), new RegExp(`^${cluster}\\.${job} Held`));
      const limits = [];
      page.on("request", (request) => {
        const { pathname, searchParams } = new URL(request.url());
        if (pathname === "/api/v1/jobs") limits.push(Number(searchParams.get("limit")));
      });
      await go("jobs?order=oldest");
      await reads(count, new RegExp(`^${MANY.toLocaleString("en-US")} jobs$`));
      await isAt(0);

      await grid.evaluate((list) => list.scrollTo(0, list.scrollHeight / 2));
      await reads(grid, new RegExp(` ${cluster}\\.${MANY / 2 + 5} `));
      assert.ok((await grid.getByRole("row").count()) < 40);
      await grid.press("End");
      await isAt(MANY - 1);
      await pool.run("condor_rm", `${cluster}.${MANY - 1}`);
      await isAt(MANY - 2);

      await grid.press("Enter");
      await reads(heading(), new RegExp(`Job ${cluster}\\.${MANY - 2}`));
      await page.goBack();
      await isAt(MANY - 2);

      await page.getByLabel("Search jobs").fill(`${cluster}.${MANY / 2}`);
      await reads(count, /^1 job$/);
      await isAt(MANY / 2);
      assert.equal(Math.max(...limits), 200, "the page never asks for the whole queue");
    },
    { emptiesQueue: false },
  );
});
