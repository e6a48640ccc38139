"""What the pool itself says of a client's jobs."""

import subprocess
import time


def values(tool, *attributes):
    """The attributes of each job that condor_q or condor_history lists."""
    text = subprocess.check_output([tool, "-af:t", *attributes], text=True)
    return sorted(tuple(line.split("\t")) for line in text.splitlines())


def expect(actual, expected):
    if actual != expected:
        raise AssertionError(f"expected {expected!r}, but got {actual!r}")


def await_empty_queue():
    deadline = time.monotonic() + 120
    while jobs := values("condor_q", "ClusterId", "JobStatus"):
        if time.monotonic() > deadline:
            raise AssertionError(f"the client left jobs in the queue: {jobs}")
        time.sleep(0.2)
