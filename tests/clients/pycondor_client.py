"""pycondor builds a workflow with named arguments, a retry and a sub-DAG, submits it, and follows its progress."""

import os
from pathlib import Path

from pycondor import Dagman, Job
from pycondor.cli import line_to_datetime

from queue_checks import await_empty_queue, expect, values

# It fails the first time that it is given "flaky".
STEP = """#!/bin/sh
echo "$1" >>trace
echo "$1"
[ "$1" != flaky ] || [ -e tried ] || ! touch tried
"""


def main():
    Path("step").write_text(STEP)
    os.chmod("step", 0o755)

    def job(name, dag, **more):
        return Job(name, "step", submit="submit", output="out", error="out", log="out", dag=dag, getenv=True,
                   request_memory="10MB", extra_lines=["should_transfer_files = NO"], **more)

    workflow = Dagman("workflow", submit="submit")
    first = job("first", workflow, arguments="first")
    middle = job("middle", workflow)
    middle.add_arg("steady", name="steady")
    middle.add_arg("flaky", name="flaky", retry=1)
    inner = Dagman("inner", submit="submit", dag=workflow)
    job("last", inner, arguments="last")
    first.add_child(middle)
    middle.add_child(inner)
    workflow.build_submit(fancyname=False, submit_options="-maxjobs 2")
    await_empty_queue()

    ran = Path("trace").read_text().split()
    expect((ran[0], sorted(ran[1:-1]), ran[-1]), ("first", ["flaky", "flaky", "steady"], "last"))
    expect(Path("out/middle_steady.output").read_text(), "steady\n")
    expect(values("condor_history", "ClusterId", "ExitCode", "DAG_NodesDone")[0], ("1", "0", "4"))
    # What `pycondor monitor` looks for.
    lines = Path("submit/workflow.submit.dagman.out").read_text().splitlines()
    table = max(at for at, line in enumerate(lines) if "Done     Pre   Queued    Post   Ready   Un-Ready" in line)
    line_to_datetime(lines[table])
    expect(lines[table + 2].split()[2:], ["4"] + ["0"] * 7)


if __name__ == "__main__":
    main()
