"""Gets pieces: from the cache where they are there, and otherwise by as few passes over the files as may be."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

from cropyield_cli.exposure import cache
from cropyield_cli.exposure.engine import tiles_of
from cropyield_cli.exposure.pieces import Piece, Request, compute, narrowed
from cropyield_cli.progress import bar
from cropyield_cli.store.job import Job
from cropyield_cli.threads import in_order

Task = list[Request]
PASS_BYTES = 450e6
"""For one tile's daily sums, which each variant of a year needs."""
MOST_IN_A_TASK = 12


def is_cached(request: Request, job: Job) -> bool:
    """A year of sites takes no longer to compute than to load, so it is kept only to pass it from a worker."""
    run = request.run
    return bool(job.scheduler or run.feed.grids or (run.lent_rain and run.lent_rain.grids))


def fill_cache(requests: Iterable[Request], job: Job) -> None:
    wanted = {it.paths[0]: it for it in requests if is_cached(it, job) and not any(map(Path.exists, it.paths))}
    tasks = list(_tasks(list(wanted.values())))
    if not tasks:
        return
    if job.scheduler:
        from cropyield_cli.exposure.cluster import on_cluster

        done = on_cluster(job.scheduler, do_task, [(narrowed(task), [it.paths for it in task]) for task in tasks])
    else:
        # Workers share the tiles of a task, and where those are few they take several tasks.
        at_once = min(-(-job.workers // max(len(_tile_sizes(tasks[0])), 1)), len(tasks))
        each = -(-job.workers // at_once)
        done = in_order(lambda task: do_task(task, [it.paths for it in task], each), tasks, at_once)
    with bar("exposure", len(wanted)) as advance:
        for count in done:
            advance(count)


def do_task(task: Task, paths: list[tuple[Path, Path]], workers: int = 1) -> int:
    for piece, places in zip(compute(task, workers), paths, strict=True):
        cache.save(places[bool(piece.overran)], vars(piece))
    return len(task)


def pieces_of(requests: Sequence[Request], job: Job) -> Iterator[Piece]:
    def get(request: Request) -> Piece:
        if not is_cached(request, job):
            return compute([request], 1)[0]
        for path in request.paths:
            if (arrays := cache.load(path)) and arrays.keys() == Piece.__annotations__.keys():
                return Piece(**arrays)
            path.unlink(missing_ok=True)
        (piece,) = compute([request], 1)
        cache.save(request.paths[bool(piece.overran)], vars(piece))
        return piece

    return in_order(get, requests, job.workers)


def _tile_sizes(task: Task) -> list[int]:
    return [len(tile.regions) for tile in tiles_of(task[0].run.only(task[0].window().read).feed)]


def _tasks(requests: list[Request]) -> Iterator[Task]:
    """Years that end in the same file go together, since one chunk may hold days of two."""
    runs = {id(request.run): place for place, request in enumerate(requests)}

    def files(request: Request) -> tuple[int, int]:
        return runs[id(request.run)], int(request.run.feed.series["tmin"].locate(request.window().read)[0][-1])

    ordered = sorted(requests, key=lambda it: (runs[id(it.run)], it.year, it.window().read.tobytes()))
    for _, group in groupby(ordered, key=files):
        alike = list(group)
        each = 4 * alike[0].measures.size * alike[0].window().days * max(_tile_sizes(alike), default=1)
        size = min(max(int(PASS_BYTES / each), 1), MOST_IN_A_TASK)
        yield from (alike[start : start + size] for start in range(0, len(alike), size))
