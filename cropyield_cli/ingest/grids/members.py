"""Which files make one member of an ensemble. Any difference within a member would pass for climate change."""

from collections import defaultdict
from dataclasses import replace

from cropyield_cli.datasets.grids.catalogue import HISTORICAL
from cropyield_cli.datasets.grids.layers import Layer, ModelRun
from cropyield_cli.errors import UserError, listing, suggestion
from cropyield_cli.findings import Findings
from cropyield_cli.study.weather import GridWeather


def chosen_members(layers: list[Layer], settings: GridWeather, key: str) -> list[Layer]:
    """The layers of the study's `members`, each with its member and experiment."""
    runs, asked = {layer.run for layer in layers}, settings.members or ()
    names = {run: _names(run, [it for it in runs if it.model == run.model]) for run in runs}
    known = {name for each in names.values() for name in each}
    for name in asked:
        if name not in known:
            raise UserError(f"{key}.members: no file holds '{name}'. {suggestion(name, sorted(filter(None, known)))}")
    members = {
        run: next((it for it in each[:2] if it in asked), each[0])
        for run, each in names.items()
        if not asked or set(each) & set(asked)
    }
    _check_baselines(members, key)
    return [
        replace(it, file=replace(it.file, member=members[it.run], experiment=it.run.experiment)) if it.run.model else it
        for it in layers
        if it.run in members
    ]


def _names(run: ModelRun, siblings: list[ModelRun]) -> list[str]:
    """A run's member, and then the other names that choose it.

    A member is named after its model, and after whatever else differs among the model's runs. The model's first grid
    needs no label, as in NASA's own GFDL-CM4 and GFDL-CM4_gr2.
    """
    parts = [
        getattr(run, it) for it in ("partner", "variant") if len({getattr(one, it) for one in siblings} - {""}) > 1
    ]
    plain = "_".join(filter(None, [run.model, *parts]))
    labelled = f"{plain}_{run.grid_label}" if run.grid_label else plain
    alike = {it.grid_label for it in siblings if (it.partner, it.variant) == (run.partner, run.variant)} - {""}
    return [labelled] if run.grid_label > min(alike, default="") else [plain, labelled, run.model]


def _check_baselines(members: dict[ModelRun, str], key: str) -> None:
    """Refuses a model whose history and future turn out to be of different members."""
    periods: dict[tuple[str, str], set[bool]] = defaultdict(set)
    for run, member in members.items():
        periods[run.model, member].add(run.experiment == HISTORICAL)
    only_past = {model: member for (model, member), it in sorted(periods.items()) if it == {True}}
    for (model, member), held in sorted(periods.items()):
        if held == {False} and model in only_past:
            raise UserError(
                f"{key}: the files of {model} hold only the history of '{only_past[model]}', and only the future of "
                f"'{member}'. These differ in grid, variant or regional model, so one is no baseline for the other. "
                "Add the files that either lacks, or choose with `members`."
            )


def check_versions(layers: list[Layer], key: str, findings: Findings) -> None:
    """Refuses a variable that is pieced together from different products, and notes a mix of one's corrections."""
    examples: dict[str, dict[str, str]] = defaultdict(dict)
    for layer in layers:
        examples[f"{layer.file.member} {layer.file.variable}".strip()][layer.version] = layer.file.label
    for series, files in examples.items():
        versions = sorted(filter(None, files))
        if len({it.partition(".")[0] for it in versions}) > 1:
            raise UserError(
                f"{key}: {series} has some years from version {versions[0]} ({files[versions[0]]}) and others from "
                f"version {versions[-1]} ({files[versions[-1]]}), whose difference would pass for a change of climate. "
                "Download one version for all years, and remove the other."
            )
        item = f"{series} ({listing(versions)})"
        findings.count("files of several minor versions are used together", len(versions) > 1, item, warn=True)
