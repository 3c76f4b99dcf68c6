"""A classifier's rows, and the share of a file that has each label."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

CLEAN, SILENCE = "clean", "silence"


@dataclass(frozen=True)
class Diagnosis:
    start_s: float
    end_s: float
    label: str
    probability: float


@dataclass(frozen=True)
class Summary:
    seconds: float
    shares: dict[str, float]  # largest first; of the sounding time, and for `silence` of all
    faulty_share: float  # of the sounding time

    @property
    def faults(self) -> list[str]:
        return [label for label in self.shares if label not in (CLEAN, SILENCE)]

    @property
    def verdict(self) -> str:
        return "+".join(self.faults) or (CLEAN if CLEAN in self.shares else SILENCE)


def summarise(rows: Sequence[Diagnosis]) -> Summary:
    seconds: dict[str, float] = defaultdict(float)
    for row in rows:
        seconds[row.label] += row.end_s - row.start_s
    whole = rows[-1].end_s
    sounding = whole - seconds.get(SILENCE, 0)
    shares = {k: own / (whole if k == SILENCE else sounding) for k, own in seconds.items()}
    faulty_share = 0 if set(shares) <= {CLEAN, SILENCE} else 1 - shares.get(CLEAN, 0)
    return Summary(whole, dict(sorted(shares.items(), key=lambda pair: -pair[1])), faulty_share)
