import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["OPENBLAS_NUM_THREADS"] = "1"
settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def reference():
    """The folder of real data and reference results, which is not part of the project."""
    folder = os.environ.get("CROPYIELD_REFERENCE_DIR")
    if not folder:
        pytest.skip("CROPYIELD_REFERENCE_DIR is not set, so the real data are not at hand")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def cli():
    """Runs the real command in a new process, and checks its exit status."""

    def run(*arguments, status=0, **options):
        command = [sys.executable, "-m", "cropyield_cli", *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, **options)
        assert result.returncode == status, result.stderr
        return result

    return run
