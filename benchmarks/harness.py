"""What every benchmark needs: whole-process measurements, peers in their own environments, and a table."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

ROOT = Path(__file__).resolve().parent.parent
PEERS = ROOT / ".peers"
CROPYIELD = [sys.executable, "-m", "cropyield_cli"]

# A child inherits its parent's peak memory, so a small process stands between the benchmark and what it measures.
_LAUNCHER = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[2:])
used = resource.getrusage(resource.RUSAGE_CHILDREN)
open(sys.argv[1], "w").write(f"{used.ru_utime + used.ru_stime} {used.ru_maxrss}")
sys.exit(status)
"""


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    megabytes: float
    stdout: str


def measure(command: Sequence[object], repeats: int = 1) -> Cost:
    """The run with the median wall time."""
    return sorted((_run(command) for _ in range(repeats)), key=lambda cost: cost.wall)[repeats // 2]


def _run(command: Sequence[object]) -> Cost:
    with tempfile.NamedTemporaryFile("r") as usage:
        launch = [sys.executable, "-S", "-c", _LAUNCHER, usage.name, *map(str, command)]
        started = time.perf_counter()
        result = subprocess.run(launch, capture_output=True, text=True, cwd=ROOT)
        wall = time.perf_counter() - started
        if result.returncode:
            raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{result.stderr}")
        cpu, peak = map(float, usage.read().split())
    return Cost(wall, cpu, peak * (1 if sys.platform == "darwin" else 1024) / 1e6, result.stdout)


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
    python = PEERS / name / "bin" / "python"
    venv = [sys.executable, "-m", "venv", PEERS / name]
    _install_once(name, venv, [python, "-m", "pip", "install", "--quiet", *requirements])
    return python


def r_peer(name: str, *packages: str) -> Path:
    """The Rscript of a conda-forge environment that holds the peer."""
    if not shutil.which("micromamba"):
        _skip(f"micromamba is needed to install {', '.join(packages)}")
    _install_once(name, ["micromamba", "create", "-qy", "-p", PEERS / name, "-c", "conda-forge", *packages])
    return PEERS / name / "bin" / "Rscript"


def _install_once(name: str, *commands: Sequence[object]) -> None:
    installed = PEERS / name / "installed"
    if not installed.exists():
        for command in commands:
            subprocess.run(list(map(str, command)), check=True, stdout=sys.stderr)
        installed.touch()


def _skip(reason: str) -> NoReturn:
    print(f"Skipped: {reason}.")
    raise SystemExit


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print()
