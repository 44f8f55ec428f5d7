"""What every benchmark needs: medians of repeated measurements, peers in their own environments, and a table."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import NoReturn, Self

ROOT = Path(__file__).resolve().parent.parent
CROPYIELD = [sys.executable, "-m", "cropyield_cli"]
REPEATS = int(os.environ.get("CROPYIELD_BENCH_REPEATS", 3))

# A child inherits its parent's peak memory, so a small process stands between the benchmark and what it measures.
_LAUNCHER = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[2:])
used = resource.getrusage(resource.RUSAGE_CHILDREN)
open(sys.argv[1], "w").write(f"{used.ru_utime + used.ru_stime} {used.ru_maxrss}")
sys.exit(status)
"""


class Median(float):
    """The median of repeated measurements. It is formatted with their range, as in `3.5 (3.4 to 3.9)`."""

    values: list[float]

    def __new__(cls, values: Iterable[float]) -> Self:
        values = [float(it) for it in values]
        self = super().__new__(cls, median(values))
        self.values = values
        return self

    def __format__(self, spec: str) -> str:
        middle, low, high = (format(it, spec) for it in (float(self), min(self.values), max(self.values)))
        return f"{middle} ({low} to {high})" if len(self.values) > 1 else middle


@dataclass(frozen=True)
class Cost:
    """What the runs of a command took, and what each of them printed."""

    wall: Median
    cpu: Median
    megabytes: float
    outputs: list[str]

    @property
    def stdout(self) -> str:
        return self.outputs[-1]


def measure(command: Sequence[object], repeats: int = 1) -> Cost:
    return in_turns({"": command}, repeats)[""]


def in_turns(commands: Mapping[str, Sequence[object]], repeats: int = REPEATS) -> dict[str, Cost]:
    """Each round runs every command once, so that a machine whose speed drifts favours none."""
    rounds = [[_run(it) for it in commands.values()] for _ in range(repeats)]
    costs = {}
    for name, runs in zip(commands, zip(*rounds, strict=True), strict=True):
        wall, cpu, megabytes, outputs = zip(*runs, strict=True)
        costs[name] = Cost(Median(wall), Median(cpu), median(megabytes), list(outputs))
    return costs


def cpu_seconds(work: Callable[[], object], repeats: int = REPEATS) -> Median:
    """The CPU time of a call in this process, after a first call that loads libraries and kernels."""

    def once() -> float:
        started = time.process_time()
        work()
        return time.process_time() - started

    work()
    return Median(once() for _ in range(repeats))


def _run(command: Sequence[object]) -> tuple[float, float, float, str]:
    with tempfile.NamedTemporaryFile("r") as usage:
        launch = [sys.executable, "-S", "-c", _LAUNCHER, usage.name, *map(str, command)]
        started = time.perf_counter()
        result = subprocess.run(launch, capture_output=True, text=True, cwd=ROOT)
        wall = time.perf_counter() - started
        if result.returncode:
            raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{result.stderr}")
        cpu, peak = map(float, usage.read().split())
    return wall, cpu, peak * (1 if sys.platform == "darwin" else 1024) / 1e6, result.stdout


def scratch(name: str) -> Path:
    """A folder that is kept between runs, since simulating national weather takes minutes."""
    folder = Path(os.environ.get("CROPYIELD_BENCH_DIR", ROOT / "out" / "benchmarks")) / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def reference_folder() -> Path:
    if not (folder := os.environ.get("CROPYIELD_REFERENCE_DIR")):
        _skip("CROPYIELD_REFERENCE_DIR is not set, so the real data are not at hand")
    return Path(folder).resolve()


def python_peer(name: str, *requirements: str) -> Path:
    """The interpreter of an environment that holds the peer."""
    folder = scratch("peers") / name
    python = folder / "bin" / "python"
    _install_once(folder, [sys.executable, "-m", "venv", folder], [python, "-m", "pip", "install", "-q", *requirements])
    return python


def r_peer(name: str, *packages: str) -> Path:
    """The Rscript of a conda-forge environment that holds the peer."""
    if not shutil.which("micromamba"):
        _skip(f"micromamba is needed to install {', '.join(packages)}")
    folder = scratch("peers") / name
    _install_once(folder, ["micromamba", "create", "-qy", "-p", folder, "-c", "conda-forge", *packages])
    return folder / "bin" / "Rscript"


def _install_once(folder: Path, *commands: Sequence[object]) -> None:
    """Two benchmarks may ask different packages of one peer, so each command is noted on its own."""
    notes = folder / "installed"
    for words in ([str(it) for it in command] for command in commands):
        if not (notes.exists() and " ".join(words) in notes.read_text().splitlines()):
            subprocess.run(words, check=True, stdout=sys.stderr)
            with notes.open("a") as file:
                print(*words, file=file)


def _skip(reason: str) -> NoReturn:
    print(f"Skipped: {reason}.")
    raise SystemExit


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print()
