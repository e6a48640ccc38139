"""As steps.h, for Python."""
import itertools
import os
import pathlib
import sys


def steps():
    print("token", os.urandom(8).hex(), file=sys.stderr, flush=True)
    for step in itertools.count(1):
        if step > int(pathlib.Path("limit").read_text()):
            return
        yield step
        sys.stdout.flush()
