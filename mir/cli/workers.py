"""Spreads work over processes, with a progress bar on a terminal."""

import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

LARGEST_CHUNK = 16  # of items sent at once; also how many may still be done after Ctrl-C


def map_in_processes(
    work: Callable[[Item], Result], items: Sequence[Item], jobs: int
) -> Iterator[Result]:
    """The results come in the items' order."""
    if jobs == 1:
        yield from _with_progress(map(work, items), len(items))
        return
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    # Workers ignore Ctrl-C, so that each finishes the file that it is writing.
    pool = ProcessPoolExecutor(
        jobs, get_context("spawn"), signal.signal, (signal.SIGINT, signal.SIG_IGN)
    )
    try:
        chunk = min(1 + len(items) // (8 * jobs), LARGEST_CHUNK)
        yield from _with_progress(pool.map(work, items, chunksize=chunk), len(items))
    finally:
        pool.shutdown(cancel_futures=True)


def _with_progress(results: Iterable[Result], total: int) -> Iterator[Result]:
    if total < 2 or not sys.stderr.isatty():
        yield from results
        return
    from tqdm import tqdm

    with tqdm(total=total, leave=False, unit="") as bar:
        for result in results:
            bar.clear()  # the caller may print
            yield result
            bar.update()
            bar.refresh()
