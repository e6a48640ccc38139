// The dashboard's plain logic, without a browser.
import assert from "node:assert/strict";
import { it } from "node:test";
import { fileURLToPath } from "node:url";
import { dashboard, require } from "./packages.mjs";

async function load(name) {
  const source = fileURLToPath(new URL(`src/model/${name}.ts`, dashboard));
  const { outputFiles } = require("esbuild").buildSync({
    entryPoints: [source],
    bundle: true,
    format: "esm",
    write: false,
  });
  return import(`data:text/javascript,${encodeURIComponent(`${outputFiles[0].text}//# sourceURL=${name}.js`)}`);
}

const { fold } = await load("folding");
const { storyOf, timelineOf } = await load("timeline");
const { describe, isListable, quotedArguments } = await load("description");
const { jobItem, machineItems, withItems } = await load("news");
const { roomsOf } = await load("rooms");
const { capitalised, duration } = await load("format");

const range = (length) => [...Array(length).keys()];
const dagOf = (names, edges, joins = 0) => ({ nodes: names.map((name) => ({ name })), edges, joins });
const contents = ({ boxes }) => boxes.map(({ label, members }) => `${label} ${members.length}`);
const lettered = (number) => String(number).replace(/\d/g, (digit) => "abcdefghij"[digit]);

it("draws a small DAG node by node", () => {
  const edges = [
    [0, 1],
    [0, 2],
    [1, 3],
    [2, 3],
  ];
  const folded = fold(dagOf(["a", "b1", "b2", "c"], edges));
  assert.deepEqual([folded.by, contents(folded), folded.edges], ["nothing", ["a 1", "b1 1", "b2 1", "c 1"], edges]);
});

it("draws the edges that pass through a join", () => {
  const { edges } = fold(
    dagOf(
      ["a", "b", "c", "d"],
      [
        [4, 2],
        [4, 3],
        [0, 4],
        [1, 4],
      ],
      1,
    ),
  );
  assert.equal(edges.join(" "), "0,2 1,2 0,3 1,3");
});

it("folds a fan of 100,000 nodes by name", () => {
  const fan = range(100_000);
  const folded = fold(
    dagOf(
      ["split7", "merge", ...fan.map((n) => `part_${n}`)],
      fan.flatMap((n) => [
        [0, n + 2],
        [n + 2, 1],
      ]),
    ),
  );
  assert.deepEqual(contents(folded), ["split7 1", "merge 1", "part_* 100000"]);
  assert.deepEqual(folded.edges, [
    [0, 2],
    [2, 1],
  ]);
});

it("folds by step where names have nothing in common", () => {
  const folded = fold(
    dagOf(
      ["root", ...range(500).map(lettered)],
      range(500).map((n) => [0, n + 1]),
    ),
  );
  assert.deepEqual(contents(folded), ["root 1", "Step 2 500"]);
});

it("folds a long chain, and a deep tangle, into bands", () => {
  const chain = fold(
    dagOf(
      range(100_000).map(String),
      range(99_999).map((n) => [n, n + 1]),
    ),
  );
  assert.deepEqual([chain.by, chain.edges.length], ["steps", 9]);
  assert.deepEqual(
    chain.boxes.map(({ members }) => members.length),
    Array(10).fill(10_000),
  );
  const tangle = fold(
    dagOf(
      range(80).map(String),
      range(80).flatMap((child) => range(child).map((parent) => [parent, child])),
    ),
  );
  assert.deepEqual([tangle.boxes[0].label, tangle.boxes.length, tangle.edges.length], ["Steps 1–8", 10, 45]);
});

const run = (machine, start, end, outcome, more) => ({
  machine,
  machines: [machine],
  start,
  end,
  outcome,
  kept_until: end,
  checkpoints: [],
  suspensions: [],
  ...more,
});
const jobOf = (state, since, runs, events = []) => ({
  job: { owner: "ada", submitted: 100, state, since, exit_code: 0, exit_signal: null },
  runs,
  events: events.map(([time, kind]) => ({ time, kind })),
});
const spans = (timeline) => timeline.spans.map(({ lane, look, start, end }) => `${lane} ${look.label} ${start}-${end}`);
const told = (detail) =>
  storyOf(detail)
    .map(({ look }) => look.label)
    .join(", ");

it("lays out a job that lost work, was held, moved and is frozen", () => {
  const runs = [
    run("a", 110, 150, "lost", { checkpoints: [130], kept_until: 130, suspensions: [{ time: 115, seconds: 5 }] }),
    run("b", 180, null, "running", { suspensions: [{ time: 190, seconds: 1 }] }),
  ];
  const timeline = timelineOf(
    jobOf("suspended", 190, runs, [
      [160, "held"],
      [170, "released"],
    ]),
    200,
  );
  assert.deepEqual(spans(timeline), [
    "0 Idle 100-110",
    "1 Running 110-150",
    "1 Work lost 130-150",
    "1 Suspended 115-120",
    "0 Idle 150-180",
    "2 Running 180-200",
    "2 Suspended 190-200",
    "0 Held 160-170",
  ]);
  assert.deepEqual([timeline.checkpoints, timeline.moves.length], [[{ lane: 1, time: 130 }], 1]);
});

it("tells in order a life that took one second", () => {
  const runs = [run("a", 100, 100, "evicted", { checkpoints: [100] }), run("b", 100, 100, "exited")];
  assert.equal(
    told(jobOf("completed", 100, runs)),
    "Submitted by ada, Started on a, Checkpoint, Evicted from a, Moved to b, Completed",
  );
});

it("tells a row of checkpoints as one step", () => {
  const more = { checkpoints: [110, 120, 130, 150], suspensions: [{ time: 140, seconds: 10 }] };
  const steps = storyOf(jobOf("completed", 160, [run("a", 100, 160, "exited", more)]));
  assert.deepEqual(
    steps.slice(2, -1).map(({ time, look, note }) => [time, look.label, note]),
    [
      [130, "Checkpoint", "the last of 3 in a row"],
      [140, "Suspended", "for 10 s"],
      [150, "Checkpoint", undefined],
    ],
  );
});

it("tells each change of a job once, and a cluster's together", () => {
  const job = (id, state, since, more) => jobItem({ id, state, since, name: "n", starts: 1, checkpoints: 0, ...more });
  const words = (items) => items.map(({ look, jobs }) => `${look.label} ${jobs}`);
  const first = withItems([], [job("1.0", "running", 100), job("1.1", "running", 101), job("2.0", "held", 100)]);
  const again = [job("1.0", "running", 100), job("1.1", "running", 300, { starts: 2, checkpoints: 1 })];
  assert.deepEqual(words(withItems(first, again)), ["Resumed 1.1", "Held 2.0", "Running 1.0,1.1"]);
  const flood = range(500).map((cluster) => job(`${cluster}.0`, "idle", 400, { starts: 0 }));
  assert.deepEqual(
    words(withItems(first, flood)),
    range(7).map((back) => `Queued ${499 - back}.0`),
  );
});

it("tells of owners and machines that come and go", () => {
  const pool = (owners) => Object.entries(owners).map(([name, owner_present]) => ({ name, owner_present }));
  const items = machineItems(
    pool({ a: false, b: true, c: true, d: true }),
    pool({ a: true, b: false, c: true, e: true }),
    1,
  );
  assert.deepEqual(
    items.map(({ subject, look }) => `${subject} ${look.label}`),
    ["a Owner came", "b Owner left", "e Joined the pool", "d Left the pool"],
  );
});

it("draws a parallel run on each of its machines", () => {
  const detail = jobOf("completed", 150, [run("a", 100, 150, "exited", { machines: ["a", "a", "b"] })]);
  assert.deepEqual(spans(timelineOf(detail, 999)), ["1 Running 100-150", "2 Running 100-150"]);
  assert.equal(told(detail), "Submitted by ada, Started on a with 2 other nodes, Completed");
});

it("quotes arguments as they were typed", () => {
  const cases = [
    ["-n  3", `"-n 3"`],
    [`--title="two words" ''`, `"'--title=two words' ''"`],
    ["it's", `"'it''s'"`],
    [`'say "hi"'`, `"'say ""hi""'"`],
  ];
  for (const [typed, quoted] of cases) assert.equal(quotedArguments(typed), quoted);
});

it("transfers input files, unless the job sees them in place", () => {
  const fields = { program: " p ", arguments: "", name: "", copies: "3", cpus: "1", memoryMib: "", gpus: "0" };
  assert.match(describe(fields, ["a", "p", "b"]), /^executable = p\n.*\ntransfer_input_files = a, b\n.*\nqueue 3\n$/s);
  assert.doesNotMatch(describe({ ...fields, survivesEviction: true }, ["a"]), /transfer|gpus/);
  assert.deepEqual(["é 1.txt", "a,b", "$(x)", "a\nqueue", " a"].map(isListable), [true, false, false, false, false]);
});

it("puts workstations in rooms by their names", () => {
  const rooms = roomsOf(
    ["lab2-10.example.org", "zed", "lab2-9.example.org", "gpu1", "ws2", "ws1"].map((name) => ({ name })),
  );
  assert.deepEqual(
    rooms.map(({ name, machines }) => `${name}: ${machines.map((machine) => machine.name).join(" ")}`),
    ["lab2: lab2-9.example.org lab2-10.example.org", "ws: ws1 ws2", ": gpu1 zed"],
  );
});

it("capitalises words, but not the names of files and settings", () => {
  const texts = ["busy", "can't read it", "data.txt is missing", "request_memory is odd", "log = x is odd"];
  assert.deepEqual(texts.map(capitalised), ["Busy", "Can't read it", ...texts.slice(2)]);
});

it("gives a duration in its two largest units", () => {
  assert.deepEqual([-3, 59, 60, 3599, 3660, 90_000].map(duration), [
    "0 s",
    "59 s",
    "1 min",
    "59 min 59 s",
    "1 h 1 min",
    "1 d 1 h",
  ]);
});
