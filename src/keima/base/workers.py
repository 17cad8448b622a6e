"""Parallel maps over process and thread pools."""

import multiprocessing
import os
import pickle
import signal
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import (
    BrokenExecutor,
    Executor,
    Future,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
    wait,
)
from contextlib import contextmanager, suppress
from functools import cache, partial
from itertools import chain, islice
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TypeVar

import psutil

from keima.base.errors import KeimaError

Item = TypeVar("Item")
Result = TypeVar("Result")


@contextmanager
def at_intervals(action: Callable[[], None], seconds: float) -> Iterator[None]:
    """Call `action` on a background thread every `seconds`, for as long as the `with` block runs.

    It is also called once when the block starts, and once when it ends.
    """
    ended = threading.Event()

    def repeat() -> None:
        action()
        while not ended.wait(seconds):
            action()
        action()

    (thread := threading.Thread(target=repeat, daemon=True)).start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def share_busy_cores() -> None:
    """Make torch's idle threads give up their cores sooner. Call this before importing torch.

    By default torch's idle threads spin for milliseconds, which makes training several times slower
    whenever another program wants a core. A short spin costs at most 10% on an idle machine.
    """
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "1000")


def map_in_order(
    function: Callable[[Item], Result], items: Iterable[Item], workers: int
) -> Iterator[Result]:
    """Map `function` over `items` on worker processes, and yield the results in order.

    Only a bounded number of items is queued at a time. With a single item or a single worker, no
    process is started.
    """
    items = iter(items)
    head = list(islice(items, workers))
    if len(head) < 2:
        yield from map(function, chain(head, items))
        return

    context = multiprocessing.get_context("spawn")
    lifeline, held_end = context.Pipe(duplex=False)
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(len(head), context, _follow_parent, (lifeline,)) as pool,
    ):
        task = partial(_result_file, function, folder)
        try:
            for file in _map_ahead(pool, task, chain(head, items), 4 * workers, deque()):
                result = pickle.loads(file.read_bytes())
                file.unlink()
                yield result
        except BrokenExecutor:
            raise KeimaError(
                "A worker process was killed, perhaps for lack of memory. The same command resumes."
            ) from None
        except BaseException:
            held_end.close()
            raise


def map_on_threads(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    """Map `function` over `items` on threads, and yield the results in order.

    This is for work that releases the GIL. With 0 threads, it is the built-in `map`.
    """
    if not threads:
        yield from map(function, items)
        return
    pending: deque[Future[Result]] = deque()
    try:
        yield from _map_ahead(_thread_pool(threads), function, items, threads, pending)
    finally:
        wait(pending)  # so that no thread is still running after an error


@cache
def _thread_pool(threads: int) -> Executor:
    """Return a pool with this many threads, which is created once and then reused.

    New threads would leak memory, since torch keeps cuDNN plans per thread and never frees them.
    """
    return ThreadPoolExecutor(threads)


def _map_ahead(
    pool: Executor,
    function: Callable[[Item], Result],
    items: Iterable[Item],
    ahead: int,
    pending: deque[Future[Result]],
) -> Iterator[Result]:
    for item in items:
        pending.append(pool.submit(function, item))
        if len(pending) > ahead:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def _result_file(function: Callable[[Item], object], folder: str, item: Item) -> Path:
    """Call `function` on the item, pickle the result to a file, and return the file's path.

    A pool hangs if a worker dies in the middle of sending a result, so workers send only a path.
    """
    result = function(item)
    with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
        pickle.dump(result, file)
    return Path(file.name)


def _follow_parent(lifeline: Connection) -> None:
    """End this worker and its children as soon as its parent fails or is killed."""

    def watch() -> None:
        lifeline.poll(None)
        for child in psutil.Process().children(recursive=True):  # such as an external engine
            with suppress(psutil.NoSuchProcess):
                child.kill()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
