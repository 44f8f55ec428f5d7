"""Whole real studies and the first demo, from nothing to the report, beside the last release."""

import shutil
import subprocess
import sys
from pathlib import Path
from statistics import median

from benchmarks.harness import REPEATS, ROOT, Cost, Median, measure, print_table, python_peer, reference_folder, scratch

RELEASE = "a957d09"
STUDIES = ("netherlands-wheat", "corn-belt-default", "eastern-us-default", "eastern-us")


def released_program() -> list[object]:
    """`-P` keeps this checkout off the release's path."""
    archive = scratch("studies") / f"{RELEASE}.tar.gz"
    subprocess.run(["git", "archive", "--prefix=cropyield/", "-o", archive, RELEASE], cwd=ROOT, check=True)
    return [python_peer(f"cropyield-{RELEASE}", str(archive)), "-P", "-m", "cropyield_cli"]


def from_nothing(program: list[object], study: Path) -> tuple[Cost, float]:
    """The cost of a run, and the MB that it leaves on the disk."""
    output = scratch("studies") / "out"
    shutil.rmtree(output, ignore_errors=True)
    cost = measure([*program, "run", study, "--output", output, "--quiet"])
    return cost, sum(it.stat().st_size for it in output.rglob("*") if it.is_file()) / 1e6


def first_demo(program: list[object]) -> tuple[Cost, float]:
    """With an empty cache of kernels."""
    shutil.rmtree(scratch("studies/demo"))
    folder = scratch("studies/demo")
    return measure(["env", f"NUMBA_CACHE_DIR={folder / 'kernels'}", *program, "demo", folder / "demo", "--quiet"]), 0


def row(name: str, theirs: list[tuple[Cost, float]], ours: list[tuple[Cost, float]]) -> list[str]:
    def summary(runs: list[tuple[Cost, float]]) -> tuple[Median, float, float]:
        return Median(it.wall for it, _ in runs), median(it.megabytes for it, _ in runs), runs[0][1]

    (before, *sizes_before), (now, *sizes_now) = summary(theirs), summary(ours)
    sizes = [f"{old:,.0f} → {new:,.0f}" if old else "" for old, new in zip(sizes_before, sizes_now, strict=True)]
    return [name, f"{before:.1f}", f"{now:.1f}", f"{before / now:.2f}", *sizes]


def main() -> None:
    folder, programs = reference_folder() / "studies", (released_program(), [sys.executable, "-m", "cropyield_cli"])
    rows = []
    for name in sys.argv[1:] or (*STUDIES, "demo"):
        if name == "demo":
            runs = [[first_demo(it) for it in programs] for _ in range(REPEATS)]
        else:
            for program in programs if name == STUDIES[0] else ():  # compiles the kernels
                from_nothing(program, folder / f"{name}.yaml")
            runs = [[from_nothing(it, folder / f"{name}.yaml") for it in programs] for _ in range(REPEATS)]
        rows.append(row(name, *map(list, zip(*runs, strict=True))))
    print_table(["Study", "Release, s", "Now, s", "Times as fast", "Peak memory, MB", "Disk, MB"], rows)


if __name__ == "__main__":
    main()
