"""What is needed to repeat the study."""

from collections.abc import Iterator

import pandas as pd
import yaml

from cropyield_cli import __version__
from cropyield_cli.report.blocks import Block, Code
from cropyield_cli.report.results import Results
from cropyield_cli.report.tables import TableBlock
from cropyield_cli.study.files import ABSENT

INPUT_COLUMNS = {"file": ("File", ""), "bytes": ("Bytes", ",d"), "hash": ("Contents (XXH128)", "")}


def blocks(results: Results) -> Iterator[Block]:
    yield (
        f"Made by cropyield {__version__} from {results.study_file.name}, with seed {results.study.seed}. "
        "To repeat it, save the settings below beside that file and give them to “cropyield run”."
    )
    settings = results.study.model_dump(mode="json", by_alias=True, exclude={"output", "fetch"}, exclude_unset=True)
    text = yaml.safe_dump(settings, sort_keys=False, allow_unicode=True, default_flow_style=None)
    yield Code("The settings that ran; all others have their defaults", text)
    inputs = {file: mark.split(":") for step in results.steps for file, mark in step.inputs.items() if mark != ABSENT}
    rows = pd.DataFrame(
        [(file, int(size), contents) for file, (size, contents) in inputs.items()], columns=[*INPUT_COLUMNS]
    )
    yield TableBlock("inputs", "The files that were read.", rows, INPUT_COLUMNS, folded=True)
