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
from contextlib import contextmanager, suppress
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

    def start(self, *words: str | Path, streams: int | None = None) -> "subprocess.Popen[str]":
        """Starts a command as the pool's user."""
        user = pool_user()
        return subprocess.Popen(words, stdin=streams, stdout=streams, stderr=streams, text=True, cwd=self.folder,
                                env=self.environment, user=user.pw_uid, group=user.pw_gid,
                                extra_groups=[] if os.geteuid() == 0 else None)

    def run(self, *words: str | Path, given: str = "") -> str:
        """Runs a command as the pool's user, and returns what it printed."""
        with self.start(*words, streams=subprocess.PIPE) as process:
            output, errors = process.communicate(given)
        if process.returncode != 0:
            sys.exit(f"{sys.argv[0]}: {words[0]} exited with status {process.returncode}: {output}{errors}")
        return output.strip()

    def crash(self, name: str) -> None:
        self.run("gleaner", "pool", "crash", name)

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

    def memory_mib(self, *names: str, kind: str = "Pss") -> float:
        """The proportional set size of the daemons with those names, or of all. Pss_Anon leaves their files out."""
        pids = [pid for pid, words in self.daemons().items() if not names or set(names) & set(words)]
        lines = (line for pid in pids for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines())
        return sum(int(line.split()[1]) for line in lines if line.startswith(kind + ":")) / 1024

    def await_rest(self) -> None:
        """Waits until the daemons together use less than a twentieth of a core."""
        pause = 0.3
        clocks = [(~pid << 3) | 2 for pid in self.daemons()]  # As clock_getcpuclockid() makes them.

        def used() -> float:
            total = 0.0
            for clock in clocks:
                with suppress(OSError):
                    total += time.clock_gettime(clock)
            return total

        def at_rest() -> bool:
            before = used()
            time.sleep(pause)
            return used() - before < pause / 20

        wait_until("the pool is at rest", at_rest)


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
