"""What every layout of a detector's data comes down to: files, and what is known of them."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Event:
    onset_s: float
    offset_s: float
    label: str
    ebr_db: float | None = None  # event-to-background ratio

    def __str__(self) -> str:
        return self.label if self.ebr_db is None else f"{self.label} at {self.ebr_db:g} dB"


@dataclass(frozen=True)
class Labelled:
    path: Path
    events: tuple[Event, ...] = ()
    anomalous_clip: bool = False  # something is wrong in it, at no stated time
    machine: str = ""  # DCASE 2020 ranks each machine's clips apart

    @property
    def spans(self) -> list[tuple[float, float]]:
        return [(event.onset_s, event.offset_s) for event in self.events]

    @property
    def is_normal(self) -> bool:
        return not (self.events or self.anomalous_clip)


@dataclass
class Listing:
    """One scene's files. Without validation files, part of the training audio is held out."""

    train: list[Labelled] = field(default_factory=list)
    validation: list[Labelled] = field(default_factory=list)
    test: list[Labelled] = field(default_factory=list)
