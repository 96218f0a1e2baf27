"""Many requests at once, in bounded memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def in_parallel(work: Callable[[T], R], items: Iterable[T], width: int) -> Iterator[R]:
    """Results in order. Unlike `Executor.map`, it draws an item only when a thread is free for it."""
    with ThreadPoolExecutor(width) as threads:
        running: deque[Future[R]] = deque()
        for item in items:
            running.append(threads.submit(work, item))
            if len(running) == width:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
