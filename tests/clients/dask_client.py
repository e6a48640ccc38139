"""dask-jobqueue's HTCondorCluster starts two workers, computes on them, and removes them."""

import os
from pathlib import Path

from dask.distributed import Client
from dask_jobqueue import HTCondorCluster

from queue_checks import await_empty_queue, expect, values

LOOPBACK = "127.0.0.1"


def main():
    cluster = HTCondorCluster(
        cores=1,
        memory="1GiB",
        disk="100MiB",
        nanny=False,
        log_directory="logs",
        scheduler_options={"host": LOOPBACK, "dashboard": False, "dashboard_address": f"{LOOPBACK}:0"},
        worker_extra_args=["--host", LOOPBACK, "--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0"],
    )
    with cluster, Client(cluster, timeout=120) as client:
        cluster.scale(jobs=2)
        client.wait_for_workers(2, timeout=300)
        squares = client.map(lambda number: number * number, range(100))
        expect(client.submit(sum, squares).result(), 328350)
        expect(list(client.run(lambda: os.environ["BATCH_SYSTEM"]).values()), ["HTCondor"] * 2)
        expect(
            values("condor_q", "JobId", "JobStatus", "RequestMemory", "RequestDisk"),
            [("1.0", "2", "1024", "102400"), ("2.0", "2", "1024", "102400")],
        )
    await_empty_queue()
    expect(values("condor_history", "ClusterId"), [("1",), ("2",)])
    for job in "1.0", "2.0":
        expect("Start worker at" in Path(f"logs/worker-{job}.err").read_text(), True)


if __name__ == "__main__":
    main()
