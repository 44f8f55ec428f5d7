"""Writes `0.1.0.tar.xz`: a small simulated study, and its output folder as that release left it, less pictures.

Run it with the release on the path: `PYTHONPATH=CHECKOUT_OF_THE_RELEASE python tests/released/make.py`.
"""

import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from cropyield_cli.simulate.table_study import write_table_study

from cropyield_cli import __version__

MODELS = {
    "no-weather": {"family": "trend", "draws": 100},
    "m1": {"family": "ols", "draws": 100},
    "network": {"family": "dbn", "variables": ["precip", "temperature"], "resamples": 100},
}


def without_owner_or_cache(member):
    is_dispensable = "cache" in member.name.split("/") or member.name.endswith((".png", ".pdf", ".html"))
    return None if is_dispensable else member.replace(uid=0, gid=0, uname="", gname="", deep=False)


with tempfile.TemporaryDirectory() as folder:
    study = write_table_study(Path(folder), 4, (2001, 2012), models=MODELS, validation={"holdout": [2011, 2012]})
    settings = ["--set", "exposure.bins=[20, 25]", "--set", "scenarios.plus-1c=null"]
    subprocess.run([sys.executable, "-m", "cropyield_cli", "run", study.name, *settings], cwd=folder, check=True)
    with tarfile.open(Path(__file__).with_name(f"{__version__}.tar.xz"), "w:xz") as archive:
        archive.add(folder, ".", filter=without_owner_or_cache)
