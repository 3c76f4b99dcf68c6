"""`data.keep`: audio that the user confirms as normal, so that no fit sets it aside."""

import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from audioanom.audio.windows import Span
from audioanom.errors import AudioanomError

EVERYTHING = "all"
ENTRY = re.compile(r"(.+?)(?:@(\d+\.?\d*)-(\d+\.?\d*))?", re.DOTALL)


def confirmed_spans(path: Path, keep: Sequence[str]) -> tuple[Span, ...]:
    """An entry is a file, a folder or a pattern, perhaps followed by @START-END in seconds."""
    spans = []
    for entry in keep:
        if not (parts := ENTRY.fullmatch(entry)):
            continue
        if parts[1] == EVERYTHING or any(_is_named(one, parts[1]) for one in (path, *path.parents)):
            spans.append((float(parts[2] or 0), float(parts[3] or math.inf)))
    return tuple(spans)


def require_all_named(keep: Sequence[str], paths: Iterable[Path]) -> None:
    files = list(paths)
    for entry in keep:
        if not any(start < end for path in files for start, end in confirmed_spans(path, [entry])):
            raise AudioanomError(
                f"data.keep: '{entry}' names no training audio; give a file, a folder or a "
                "pattern, as in start.wav, defrost, '*_idle.wav' or day.wav@120-135"
            )


def _is_named(path: Path, name: str) -> bool:
    """By its last parts, as typed or as a pattern."""
    typed = Path(name).parts
    return bool(typed) and (path.parts[-len(typed) :] == typed or path.match(name))
