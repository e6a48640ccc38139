"""Parsl's CondorProvider starts a block of workers, computes on it, sees it running, and removes it."""

import os

import parsl
from parsl.executors import HighThroughputExecutor
from parsl.jobs.states import JobState
from parsl.providers import CondorProvider

from queue_checks import await_empty_queue, expect, values


@parsl.python_app
def square(number):
    return number * number


@parsl.python_app
def total(inputs=()):
    return sum(inputs)


@parsl.python_app
def batch_system():
    import os

    return os.environ["BATCH_SYSTEM"]


def main():
    provider = CondorProvider(
        init_blocks=1,
        max_blocks=1,
        cores_per_slot=1,
        mem_per_slot=1,
        environment={"PATH": os.environ["PATH"]},
        cmd_timeout=120,
    )
    executor = HighThroughputExecutor(address="127.0.0.1", max_workers_per_node=1, provider=provider)
    with parsl.load(parsl.Config(executors=[executor], usage_tracking=0)):
        expect(total(inputs=[square(number) for number in range(100)]).result(), 328350)
        expect(batch_system().result(), "HTCondor")
        expect([status.state for status in provider.status(["1.0"])], [JobState.RUNNING])
        expect(values("condor_q", "JobStatus", "RequestCpus", "RequestMemory"), [("2", "1", "1024")])
    await_empty_queue()
    expect(values("condor_history", "ClusterId"), [("1",)])


if __name__ == "__main__":
    main()
