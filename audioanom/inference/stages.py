"""Running a transform over a stream, with the same result for any block size."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np


class Stage:
    """Buffers a stream so that `transform(data, wanted)` always has the context it needs.

    `wanted` starts at a multiple of `step`, counted from the start of both `data` and the stream,
    and covers about `chunk` items at most.
    """

    def __init__(
        self,
        transform: Callable[[np.ndarray, slice], np.ndarray],
        before: int = 0,
        after: int = 0,
        step: int = 1,
        chunk: int = 256,
    ) -> None:
        self._transform = transform
        self._before = before + -before % step
        self._chunk = chunk + -chunk % step
        self._after = after
        self._step = step
        self._held: list[np.ndarray] = []
        self._done = 0  # items at the start of the held data that are only context

    def push(self, blocks: Sequence[np.ndarray], last: bool) -> list[np.ndarray]:
        """The outputs that `blocks` complete; with `last`, all that remain."""
        if not (self._held or blocks):
            return []
        data = np.concatenate([*self._held, *blocks])
        ready = len(data) if last else (len(data) - self._after) // self._step * self._step
        ready = max(ready, self._done)
        outputs = []
        for start in range(self._done, ready, self._chunk):
            stop, first = min(start + self._chunk, ready), max(0, start - self._before)
            wanted = slice(start - first, stop - first)
            outputs.append(self._transform(data[first : stop + self._after], wanted))
        kept = max(0, ready - self._before)
        self._held, self._done = [data[kept:]], ready - kept
        return outputs


def push_through(stages: Sequence[Stage], blocks: list[np.ndarray], last: bool) -> list[np.ndarray]:
    for stage in stages:
        blocks = stage.push(blocks, last)
    return blocks


def run_through(stages: Sequence[Stage], blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    for block in blocks:
        yield from push_through(stages, [block], last=False)
    yield from push_through(stages, [], last=True)
