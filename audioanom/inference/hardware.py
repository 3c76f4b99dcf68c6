"""Which device to score on, whether bfloat16 pays there, and how a CPU is best used."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import torch

MAX_THREADS = 8  # more would wait for the reader

Item = TypeVar("Item")
Result = TypeVar("Result")


def default_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def is_fast_at_bf16(device: torch.device) -> bool:
    """Elsewhere torch emulates bfloat16, many times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    if device.type == "cpu":
        features = torch.cpu.get_capabilities()
        return bool(features.get("avx512_bf16") or features.get("amx_bf16"))
    return False


def keep_freed_memory() -> None:
    """Stops glibc from unmapping each batch's memory, whose page faults took a quarter of the time.

    Freeing a block raises its mmap threshold to that block's size, up to 32 MiB.
    """
    torch.empty(31 << 20, dtype=torch.uint8)


def on_each_core(
    work: Callable[[Item], Result], items: Iterable[Item], device: torch.device
) -> Iterator[Result]:
    """`map` with a thread for each item: faster than torch's threads on small operations."""
    if (threads := torch.get_num_threads()) == 1 or device.type != "cpu":
        yield from map(work, items)
        return
    size, begun = min(threads, MAX_THREADS), deque[Future[Result]]()
    try:
        with ThreadPoolExecutor(size, initializer=torch.set_num_threads, initargs=(1,)) as pool:
            for item in items:
                begun.append(pool.submit(work, item))
                if len(begun) > size:
                    yield begun.popleft().result()
            yield from (one.result() for one in begun)
    finally:
        torch.set_num_threads(threads)
