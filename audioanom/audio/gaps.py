"""Putting decoded frames at their true times, and dropping those that damage has touched."""

from collections import deque
from collections.abc import Iterable, Iterator

from av import AudioFrame

from audioanom.errors import warn

MAX_JITTER_S = 0.1  # live recorders stamp frames with the time at which they arrived
MAX_OVERLAP_S = 1  # timestamps that fall further behind have started again
MAX_GAP_S = 3600  # a longer jump is more likely another clock than a pause
# Junk can decode as loud noise before an error shows, and a decoder needs time to recover.
GUARD_S = 0.2

TimedFrame = tuple[float | None, AudioFrame]  # with its timestamp in seconds, if it has one


def trusted_frames(
    frames: Iterable[TimedFrame | None], jitter_s: float, name: str
) -> Iterator[tuple[float, AudioFrame]]:
    """Each frame, after the start of the unbroken run that it is in. None stands for damage."""
    held = deque[tuple[float, AudioFrame]]()  # with the time at which each ends
    start_s: float | None = None  # of the run, once it has begun
    expected_s: float | None = None  # the next timestamp
    now_s = shift_s = guard_s = 0.0
    last_form = None
    for timed in frames:
        if timed is None:
            held.clear()
            start_s, guard_s = None, GUARD_S
            continue
        stamp_s, frame = timed
        seconds, form = frame.samples / frame.rate, (frame.rate, frame.layout, frame.format.name)
        has_jumped = (
            stamp_s is not None
            and expected_s is not None
            and not -MAX_OVERLAP_S < stamp_s - expected_s < jitter_s
        )
        if has_jumped or form != (last_form or form):
            held.clear()
            start_s, guard_s = None, GUARD_S
        if start_s is None and stamp_s is not None:
            expected_s = stamp_s
        if guard_s > 0:
            guard_s -= seconds
        else:
            if start_s is None:
                gap_s = 0 if expected_s is None else expected_s + shift_s - now_s
                if not -MAX_OVERLAP_S < gap_s < MAX_GAP_S:
                    warn(f"{name}: its clock jumps at {now_s:.1f} s; later times count on from it")
                    shift_s, gap_s = shift_s - gap_s, 0
                start_s = now_s = now_s + max(0, gap_s)
            held.append((now_s + seconds, frame))
        now_s, last_form = now_s + seconds, form
        expected_s = None if expected_s is None else expected_s + seconds
        while start_s is not None and held[0][0] <= now_s - GUARD_S:
            yield start_s, held.popleft()[1]
    if start_s is not None:
        yield from ((start_s, frame) for _, frame in held)
