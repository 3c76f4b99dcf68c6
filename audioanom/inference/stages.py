"""Running a transform over a stream, with the same result for any block size."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

Transform = Callable[[Tensor, slice], Tensor]


class Stage:
    """Buffers a stream so that `transform(data, wanted)` always has the context it needs.

    `wanted` starts at a multiple of `step`, counted from the start of both `data` and the stream,
    and covers about `chunk` items at most.
    """

    def __init__(
        self, transform: Transform, before: int = 0, after: int = 0, step: int = 1, chunk: int = 256
    ) -> None:
        self.transform = transform
        self._before = before + -before % step
        self._chunk = chunk + -chunk % step
        self._after = after
        self._step = step
        self._held: list[Tensor] = []
        self._done = 0  # items at the start of the held data that are only context

    @classmethod
    def of_frames(cls, transform: Transform, frame: int, chunk_frames: int = 256) -> "Stage":
        """From samples to a row for each `frame` of them, with a frame of context on each side."""
        return cls(transform, frame, frame, frame, chunk_frames * frame)

    def push(self, blocks: Sequence[Tensor], last: bool) -> list[Tensor]:
        """The outputs that `blocks` complete; with `last`, all that remain."""
        if not (self._held or blocks):
            return []
        data = torch.cat([*self._held, *blocks])
        ready = len(data) if last else (len(data) - self._after) // self._step * self._step
        ready = max(ready, self._done)
        outputs = []
        # A last piece shorter than a step joins the one before.
        starts = range(self._done, max(ready - self._step + 1, self._done + 1), self._chunk)
        for start, stop in pairwise([*starts, ready] if ready > self._done else []):
            first = max(0, start - self._before)
            wanted = slice(start - first, stop - first)
            outputs.append(self.transform(data[first : stop + self._after], wanted))
        kept = max(0, ready - self._before)
        self._held, self._done = [data[kept:]], ready - kept
        return outputs


@torch.inference_mode()
def push_through(stages: Sequence[Stage], blocks: list[Tensor], last: bool) -> list[Tensor]:
    for stage in stages:
        blocks = stage.push(blocks, last)
    return blocks


def run_through(stages: Sequence[Stage], blocks: Iterable[np.ndarray]) -> Iterator[Tensor]:
    for block in blocks:
        yield from push_through(stages, [torch.from_numpy(block)], last=False)
    yield from push_through(stages, [], last=True)


def all_at_once(stages: Sequence[Stage], data: Tensor) -> Tensor:
    """What `run_through` gives, as one graph that can be exported."""
    for stage in stages:
        data = stage.transform(data, slice(0, data.shape[0]))
    return data
