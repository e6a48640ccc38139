"""Turns what bench/run measured into Markdown tables and a chart, beside the targets."""

import math
from collections import defaultdict
from html import escape
from statistics import median
from typing import Any, NamedTuple

Line = dict[str, Any]


class Goal(NamedTuple):
    title: str
    workload: str
    key: str
    unit: str
    times: float  # Better than the best peer.
    factor: float = 1  # From the measured unit to the shown one.
    at_most: float | None = None  # A target that does not depend on the peer.

    def more_is_better(self) -> bool:
        return self.key.endswith("_per_s")


GOALS = (
    Goal("Submit to finished, one job", "latency", "submit_to_finish_s", "ms", 10, 1000),
    Goal("No-op jobs on 8 slots", "throughput", "jobs_per_s", "/s", 25),
    Goal("No-op jobs on 64 slots", "throughput-wide", "jobs_per_s", "/s", 25),
    Goal("Queueing 20,000 jobs", "submit", "submit_jobs_per_s", "/s", 20),
    Goal("Memory for each", "submit", "kib_per_job", "KiB", 5),
    Goal("Listing them", "submit", "scan_s", "ms", 10, 1000),
    Goal("Removing them", "submit", "remove_all_s", "ms", 10, 1000),
    Goal("Memory for a running job", "footprint", "pss_kib_per_job", "KiB", 10),
    Goal("Processor with 200 sleeping jobs", "footprint", "busy_cpu_percent", "%", 0, at_most=0.5),
    Goal("DAG: a chain of 20", "dag-chain", "total_s", "s", 100),
    Goal("DAG: a fan of 200", "dag-fan", "total_s", "s", 20),
    Goal("Collector: taking 10,000 ads", "collector", "ingest_s", "s", 5),
    Goal("Collector: memory for each", "collector", "kib_per_ad", "KiB", 5),
    Goal("Collector: a query", "collector", "query_s", "ms", 5, 1000),
    Goal("Negotiating 10,000 slots × 100 shapes", "negotiate", "cycle_s", "ms", 100, 1000),
    Goal("ClassAds: parsing", "classad", "parse_mb_per_s", "MB/s", 2),
    Goal("ClassAds: pairs matched and ranked", "classad", "pairs_per_s", "/s", 30),
)

# The measurement, its figure, and the most that it may be at full size.
SCALE_ROWS = (
    ("queue", "jobs", "**Queued jobs**", None),
    ("queue", "submit_s", "Submitting them, s", 30),
    ("queue", "memory_mib", "The schedd, MiB", 1024),
    ("queue", "restart_s", "Serving again after SIGKILL, s", 5),
    ("queue", "totals_ms", "`condor_q -totals`, ms", 20),
    ("queue", "submit_one_ms", "One more submit, ms", 20),
    ("queue", "totals_while_listing_ms", "`-totals` while all are listed into a slow pipe, ms", 20),
    ("queue", "submit_one_while_listing_ms", "A submit meanwhile, ms", 20),
    ("queue", "remove_s", "Removing them, s", None),
    ("queue", "history_by_id_ms", "One of them in the history, ms", 50),
    ("queue", "history_by_owner_ms", "An owner's latest 100 there, ms", 50),
    ("slots", "slots", "**Slots**", None),
    ("slots", "memory_after_matching_mib", "Collector and negotiator, MiB", 1024),
    ("slots", "first_job_ms", "Submit to running, the first job, ms", 100),
    ("slots", "submit_to_running_ms", "A later job of a new shape, ms", 100),
    ("running", "jobs", "**Running jobs**", None),
    ("running", "start_s", "Starting them, s", None),
    ("running", "memory_mib", "Schedd and shadow, MiB", None),
    ("running", "reconnect_s", "Every workstation back after SIGKILL, s", None),
)


class Comparison(NamedTuple):
    goal: Goal
    ours: list[float]
    peer: str
    theirs: float

    def ratio(self) -> float:
        ours = median(self.ours)
        return ours / self.theirs if self.goal.more_is_better() else self.theirs / ours

    def target_ratio(self) -> float:
        return self.goal.times if self.goal.at_most is None else self.theirs / self.goal.at_most

    def met(self) -> bool:
        return self.ratio() >= self.target_ratio()


def short(number: float) -> str:
    """Three figures."""
    rounded = float(f"{number:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:g}"


def table(heading: list[str], rows: list[list[str]]) -> str:
    lines = [" | ".join(["", *row, ""]).strip() for row in [heading, *rows]]
    return "\n".join([lines[0], "|" + "---|" * len(heading), *lines[1:]]) if rows else ""


def comparisons(lines: list[Line]) -> list[Comparison]:
    found = []
    for goal in GOALS:
        figures = defaultdict(list)
        for line in lines:
            if line["workload"] == goal.workload:
                figures[line["system"]].append(line[goal.key] * goal.factor)
        if (ours := figures.pop("Gleaner", None)) and figures:
            theirs, peer = (max if goal.more_is_better() else min)((median(v), name) for name, v in figures.items())
            found.append(Comparison(goal, ours, peer, theirs))
    return found


def side_by_side_table(lines: list[Line]) -> str:
    rows = []
    for each in comparisons(lines):
        goal = each.goal
        target = f"{goal.times:g}×" if goal.at_most is None else f"under {goal.at_most:g}{goal.unit}"
        rows.append([goal.title, goal.unit,
                     f"{short(median(each.ours))} ({short(min(each.ours))}–{short(max(each.ours))})",
                     f"{short(each.theirs)}, {each.peer}", f"{short(each.ratio())}×",
                     target + ("" if each.met() else ", **missed**")])
    floors = [f"\n\nThe machine alone ran `/bin/true` {short(line['spawns_per_s'])} times a second, and synced an "
              f"append in {short(line['append_fsync_ms'])} ms." for line in lines if line["workload"] == "floor"]
    return table(["Workload", "Unit", "Gleaner", "Best peer", "Better by", "Target"], rows) + "".join(floors)


def scale_table(lines: list[Line]) -> str:
    rows = []
    for measurement, key, title, most in SCALE_ROWS:
        figures = [line[key] for line in lines if line["measurement"] == measurement]
        if len(figures) == 2:
            target = "" if most is None else f"{most:,}" + ("" if figures[1] <= most else ", **missed**")
            rows.append([title, *map(short, figures), target])
    return table(["", "A tenth", "Full size", "Target"], rows)


def soak_summary(lines: list[Line]) -> str:
    return table(["Tenth", *(str(line["tenth"]) for line in lines)],
                 [[title, *(f"{line.get(key, 0):,}" for line in lines)] for key, title in
                  (("jobs", "Jobs so far"), ("touches", "Owners' returns"), ("crashes", "Crashes"),
                   ("memory_mib", "All daemons, MiB"), ("descriptors", "Descriptors")) if lines])


def chart(rows: list[Comparison]) -> str:
    """Bars on a logarithmic scale, with a mark at each target."""
    left, width, step, top, decades = 270, 420, 24, 44, 3
    bottom = top + step * len(rows)

    def place(ratio: float) -> float:
        return round(left + width * min(max(math.log10(ratio), 0), decades) / decades, 1)

    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 760 {bottom + 30}" font-family="sans-serif" '
             'font-size="13">', '<rect width="100%" height="100%" fill="white"/>',
             '<text x="12" y="24" font-weight="bold">Times better than the best peer. A mark is the target, and '
             'orange falls short of it.</text>']
    for decade in range(decades + 1):
        x = place(10 ** decade)
        parts.append(f'<path d="M{x} {top - 4}V{bottom}" stroke="#ccc"/>'
                     f'<text x="{x}" y="{bottom + 18}" text-anchor="middle">{10 ** decade:,}×</text>')
    for number, row in enumerate(rows):
        y, end, target = top + step * number, place(row.ratio()), place(row.target_ratio())
        parts.append(f'<text x="{left - 8}" y="{y + 13}" text-anchor="end">{escape(row.goal.title)}</text>'
                     f'<rect x="{left}" y="{y}" width="{end - left:.1f}" height="17" '
                     f'fill="{"#4c8bc4" if row.met() else "#e69f3c"}"/>'
                     f'<path d="M{target} {y - 2}v21" stroke="black" stroke-width="2"/>'
                     f'<text x="{max(end, target) + 6:.1f}" y="{y + 13}">{short(row.ratio())}×</text>')
    return "\n".join([*parts, "</svg>\n"])
