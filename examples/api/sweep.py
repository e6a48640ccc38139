#!/usr/bin/env python3
"""Counts primes in three jobs through the REST API: submits with files, waits on events, and fetches the output.

    gleaner web &
    GLEANER_TOKEN=$(gleaner web token -lifetime 1h) ./sweep.py "$(gleaner web link | cut -d/ -f1-3)"
"""
import json
import os
import sys
from collections.abc import Iterator
from http.client import HTTPResponse
from typing import Any
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

LIMITS = [100, 1000, 10000]
PROGRAM = """#!/bin/sh
seq 2 "$1" | factor | grep -c '^[0-9]*: [0-9]*$'
"""
DESCRIPTION = """
executable = primes.sh
arguments = $(limit)
output = primes.$(Process)
queue limit from limits.txt
"""


def call(path: str, body: Any = None) -> HTTPResponse:
    headers = {"Authorization": "Bearer " + os.environ["GLEANER_TOKEN"], "Content-Type": "application/json"}
    request = Request(f"{sys.argv[1]}/api/v1/{path}", None if body is None else json.dumps(body).encode(), headers)
    try:
        response: HTTPResponse = build_opener(ProxyHandler({})).open(request)  # No proxy may see the token.
    except HTTPError as refusal:
        problem = json.load(refusal)
        sys.exit(f"{problem['cause']}; {problem['remedy']}" if problem["remedy"] else problem["cause"])
    return response


def events(cluster: int) -> Iterator[bytes]:
    """The name of each event. The first, `ready`, comes at once, so a change before the watch began is not missed."""
    with call(f"events?cluster={cluster}") as stream:
        yield from (line.split()[1] for line in stream if line.startswith(b"event:"))
    sys.exit("the server has gone")


def finished_jobs(cluster: int) -> list[Any]:
    jobs: list[Any] = json.load(call(f"history?cluster={cluster}"))["jobs"]
    return jobs


def main() -> None:
    if len(sys.argv) != 2 or "GLEANER_TOKEN" not in os.environ:
        sys.exit(__doc__)
    files = [{"name": "primes.sh", "text": PROGRAM, "executable": True},
             {"name": "limits.txt", "text": "".join(f"{limit}\n" for limit in LIMITS)}]
    cluster = json.load(call("jobs", {"description": DESCRIPTION, "files": files}))["clusters"][0]["id"]
    for event in events(cluster):
        if event in (b"ready", b"jobs") and len(finished_jobs(cluster)) == len(LIMITS):
            break
    for job in finished_jobs(cluster):
        primes = int(call(f"jobs/{job['id']}/output").read()) if job["exit_code"] == 0 else None
        print(json.dumps({"job": job["id"], "up_to": int(job["arguments"]), "primes": primes}))


if __name__ == "__main__":
    main()
