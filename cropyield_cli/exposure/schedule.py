"""Gets pieces: from the cache, or else by as few passes over the files as may be, here or on a Dask cluster."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import fields
from itertools import groupby
from pathlib import Path
from typing import Any

from cropyield_cli import __version__
from cropyield_cli.errors import UserError
from cropyield_cli.exposure import cache
from cropyield_cli.exposure.engine import tiles_of
from cropyield_cli.exposure.pieces import Piece, PieceSpec, narrowed, of_tiles
from cropyield_cli.exposure.points import KeptYears, Points
from cropyield_cli.exposure.weights.tiles import Tile
from cropyield_cli.progress import bar, log
from cropyield_cli.store.job import Job
from cropyield_cli.threads import in_order

Task = list[PieceSpec]
PASS_BYTES = 450e6
"""For the daily sums that a task's pieces hold."""
MOST_YEARS, MOST_COMPLETIONS = 12, 120
"""In one task, which is lost if the run is stopped."""
TILES_FOR_A_WORKER = 4
KEPT = "The finished years are kept, so run again once that is fixed."


def is_cached(spec: PieceSpec, job: Job) -> bool:
    """A year of sites takes no longer to compute than to load, so it is kept only to pass it from a worker."""
    run = spec.run
    return bool(job.scheduler or run.feed.grids or (run.separate_rain and run.separate_rain.grids))


def fill_cache(specs: Iterable[PieceSpec], job: Job) -> None:
    wanted = {it.paths[0]: it for it in specs if is_cached(it, job) and not any(map(Path.exists, it.paths))}
    tasks = _tasks(list(wanted.values()), None if job.scheduler else job.workers)
    if not tasks:
        return
    if job.scheduler:
        done = on_cluster(job.scheduler, do_task, [(narrowed(task), [it.paths for it in task]) for task in tasks])
    else:
        # Workers share the tiles of a task, and where those are few they take several tasks.
        at_once = min(-(-job.workers // max(len(_tiles(tasks[0][0])), 1)), len(tasks))
        each = -(-job.workers // at_once)
        done = in_order(lambda task: do_task(task, [it.paths for it in task], each), tasks, at_once)
    with bar("exposure", len(wanted)) as advance:
        for count in done:
            advance(count)


def do_task(task: Task, paths: list[tuple[Path, Path]], workers: int = 1) -> int:
    for piece, places in zip(compute(task, workers), paths, strict=True):
        cache.save(places[bool(piece.overran)], vars(piece))
    return len(task)


def compute(task: Task, workers: int) -> list[Piece]:
    points = [Points.of(spec, KeptYears()) for spec in task]
    if not all(points):
        return of_tiles(task, workers)
    return [it.piece(spec) for it, spec in zip(points, task, strict=True) if it]


class PieceSource:
    """Gives the pieces of one table, from the cache or computed on the spot."""

    def __init__(self, job: Job, kept: KeptYears | None = None) -> None:
        self._job, self._kept = job, kept or KeptYears()
        self._points: dict[tuple[int, int, bool], Points | None] = {}

    def of(self, specs: Sequence[PieceSpec], workers: int = 1) -> Iterator[Piece]:
        return in_order(self._get, specs, workers) if workers > 1 else map(self._get, specs)

    def _get(self, spec: PieceSpec) -> Piece:
        if not is_cached(spec, self._job):
            if (key := (id(spec.run), id(spec.measures), bool(spec.forecast))) not in self._points:
                self._points[key] = Points.of(spec, self._kept)
            return points.piece(spec) if (points := self._points[key]) else of_tiles([spec], 1)[0]
        for path in spec.paths:
            if (arrays := cache.load(path)) and arrays.keys() == {it.name for it in fields(Piece)}:
                return Piece(**arrays)
            path.unlink(missing_ok=True)
        (piece,) = compute([spec], 1)
        cache.save(spec.paths[bool(piece.overran)], vars(piece))
        return piece


def _tiles(spec: PieceSpec) -> list[Tile]:
    return tiles_of(spec.run.only(spec.window.read).feed)


def _tasks(specs: list[PieceSpec], workers: int | None) -> list[Task]:
    """Pieces that share their reading go together: a year's completions, or the years that end in one file.

    Where tiles alone keep the local `workers` busy, further years join in, since one chunk may hold days of two.
    """
    runs = {(id(spec.run), spec.measures): place for place, spec in enumerate(specs)}

    def shared(spec: PieceSpec) -> tuple[int, int]:
        series = max(spec.run.feed.series.values(), key=lambda it: bool(it.files))
        last_file = int(series.locate(spec.window.read)[0][-1])
        return runs[id(spec.run), spec.measures], spec.year if spec.years_back else last_file

    def order(it: PieceSpec) -> tuple[object, ...]:
        return runs[id(it.run), it.measures], it.year, it.years_back, id(it.forecast), it.window.read.tobytes()

    tasks, last = list[Task](), None
    for (run, _), group in groupby(sorted(specs, key=order), key=shared):
        alike = list(group)
        tiles = _tiles(alike[0])
        size, are_many = _most_in_a_task(alike[0], tiles), workers and len(tiles) >= TILES_FOR_A_WORKER * workers
        if are_many and last and last[0] == run and last[1] is tiles and len(tasks[-1]) + len(alike) <= size:
            tasks[-1] += alike
        else:
            tasks += [alike[start : start + size] for start in range(0, len(alike), size)]
        last = run, tiles
    return tasks


def _most_in_a_task(spec: PieceSpec, tiles: list[Tile]) -> int:
    """Each piece holds at most a tile's days, and about twice as many of the regions that span tiles."""
    regions = max((len(it.regions) for it in tiles), default=1) * (3 if len(tiles) > 1 else 1)
    room = max(int(PASS_BYTES / (4 * spec.measures.size * spec.window.days * regions)), 1)
    return min(room, MOST_COMPLETIONS if spec.years_back else MOST_YEARS)


def on_cluster(address: str, work: Callable[..., int], tasks: Sequence[tuple[Any, ...]]) -> Iterator[int]:
    """Each task's result, as it ends. The workers share our file system, and Dask moves a dead one's tasks."""
    try:
        import distributed
    except ImportError:
        raise UserError("--scheduler needs Dask: install the `cluster` extra, here and on the workers.") from None

    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(
            f"--scheduler {address}: no Dask scheduler answers there ({error}). Check the address, which "
            "`dask scheduler` prints as it starts, or leave the option out to work on this machine."
        ) from error
    with client:
        if not client.nthreads():
            log.warning("The scheduler at %s has no workers yet; waiting for one", address)
        futures = [client.submit(_checked(work), __version__, *task, pure=False) for task in tasks]
        try:
            # A failure waits until the other tasks have ended, so that the time on the cluster is not lost.
            yield from (it.result() for it in distributed.as_completed(futures, client.loop) if it.status == "finished")
            client.gather(futures)
        except distributed.KilledWorker as error:
            raise UserError(f"Several workers died on one task; give each thread 1 GB of memory. {KEPT}") from error
        except CancelledError as error:
            raise UserError(f"--scheduler {address}: the scheduler went away. {KEPT}") from error


def _checked(work: Callable[..., int]) -> Callable[..., int]:
    def exposure(version: str, *task: Any) -> int:
        import cropyield_cli

        if cropyield_cli.__version__ != version:
            raise UserError(f"A worker has cropyield {cropyield_cli.__version__}; install {version} there. {KEPT}")
        return work(*task)

    return exposure
