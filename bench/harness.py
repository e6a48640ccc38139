"""What the benchmarks share: their options, a pool to drive from outside, and the way that figures are shown."""

import argparse
import os
import pwd
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def programs(text: str) -> Path:
    if not (Path(text) / "gleaner").exists():
        raise argparse.ArgumentTypeError(f"there is no {text}/gleaner: run scripts/build")
    return Path(text).resolve()


def new_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--bin", type=programs, default=str(Path(__file__).resolve().parent.parent / "build/bin"),
                        help="the folder of Gleaner's programs (default: build/bin)")
    return parser


def pool_user() -> pwd.struct_passwd:
    return pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())


def machine() -> str:
    return f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.2f}."


def summary(seconds: Sequence[float]) -> str:
    """In milliseconds: median (least-most)."""
    return f"{1000 * statistics.median(seconds):.1f} ({1000 * min(seconds):.1f}-{1000 * max(seconds):.1f})"


def wait_until(what: str, condition: Callable[[], object], limit: float = 300, pause: float = 0.005) -> None:
    deadline = time.monotonic() + limit
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"{sys.argv[0]}: gave up waiting until {what}")
        time.sleep(pause)


def descendants(pid: int) -> list[int]:
    found: list[int] = []
    try:
        for thread in Path(f"/proc/{pid}/task").iterdir():
            for child in map(int, (thread / "children").read_text().split()):
                found += [child, *descendants(child)]
    except (FileNotFoundError, ProcessLookupError):
        pass
    return found


@dataclass
class Pool:
    pid: int  # Of `gleaner pool run`, from which the daemons descend.
    folder: Path  # The user's, where commands run.
    environment: dict[str, str]

    def run(self, *words: str | Path, given: str = "") -> str:
        """Runs a command as the pool's user, and returns what it printed."""
        user = pool_user()
        done = subprocess.run(words, input=given, capture_output=True, text=True, cwd=self.folder, env=self.environment,
                              user=user.pw_uid, group=user.pw_gid, extra_groups=[] if os.geteuid() == 0 else None)
        if done.returncode != 0:
            sys.exit(f"{sys.argv[0]}: {words[0]} exited with status {done.returncode}: {done.stdout}{done.stderr}")
        return done.stdout.strip()

    def submit(self, description: str) -> str:
        """Returns the id of the first job."""
        return self.run("condor_submit", "-terse", given=description).split()[0]

    def daemons(self) -> dict[int, list[str]]:
        """Each one's process id and arguments. Jobs and what the startd runs for them are left out."""
        found = {}
        for pid in descendants(self.pid):
            try:
                if Path(f"/proc/{pid}/exe").readlink().name == "gleanerd":
                    found[pid] = Path(f"/proc/{pid}/cmdline").read_text().rstrip("\0").split("\0")[1:]
            except OSError:
                pass
        return found


@contextmanager
def running_pool(bin_folder: Path, workstations: int = 1, cpus: int = 4, config: str = "") -> Iterator[Pool]:
    with tempfile.NamedTemporaryFile("w", suffix=".config") as settings:
        print(config, file=settings, flush=True)
        command = [str(bin_folder / "gleaner"), "pool", "run", "--user", pool_user().pw_name, "--config", settings.name,
                   "--workstations", str(workstations), "--cpus", str(cpus), "--",
                   "sh", "-c", 'printf "%s\\n" "$PWD" "$PATH" "$CONDOR_CONFIG"; exec cat']
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as keeper:
            assert keeper.stdin is not None and keeper.stdout is not None
            folder, path, config_file = (keeper.stdout.readline().rstrip("\n") for _ in range(3))
            if not config_file:
                sys.exit(f"{sys.argv[0]}: the pool did not start")
            try:
                yield Pool(keeper.pid, Path(folder), {"PATH": path, "CONDOR_CONFIG": config_file})
            finally:
                keeper.stdin.close()
