"""What every corpus layout comes down to: files, and what is known of them."""

from dataclasses import dataclass, field
from pathlib import Path

ALL_SCENES = "all"


@dataclass(frozen=True)
class Annotation:
    """A labelled event, as opposed to an `Event` that a detector found."""

    onset_s: float
    offset_s: float
    label: str
    ebr_db: float | None = None  # event-to-background ratio

    def __str__(self) -> str:
        return self.label if self.ebr_db is None else f"{self.label} at {self.ebr_db:g} dB"


@dataclass(frozen=True)
class LabelledFile:
    path: Path
    events: tuple[Annotation, ...] = ()
    anomalous_clip: bool = False  # something is wrong in it, at no stated time
    machine: str = ""  # its id within the scene; each machine's clips are ranked apart
    # Files that share it are not independent, and count once. By default it is the file's path.
    background: str = ""
    # The rest are for DCASE Task 2.
    domain: str = ""  # source or target
    has_domain_test_set: bool = False  # as in 2021, which ranks each domain alone
    has_label: bool = True  # an evaluation set's clips are scored, but are in no metric
    submission: str = ""  # names the table that its score is submitted in

    def __post_init__(self) -> None:
        object.__setattr__(self, "background", self.background or str(self.path))

    @property
    def spans(self) -> list[tuple[float, float]]:
        return [(event.onset_s, event.offset_s) for event in self.events]

    @property
    def is_normal(self) -> bool:
        return not (self.events or self.anomalous_clip)


@dataclass
class Listing:
    """One scene's files. Without validation files, part of the training audio is held out."""

    train: list[LabelledFile] = field(default_factory=list)
    validation: list[LabelledFile] = field(default_factory=list)
    test: list[LabelledFile] = field(default_factory=list)


@dataclass(frozen=True)
class SceneQuery:
    """What a corpus layout is asked to list."""

    root: Path
    files: list[Path]  # all that are below it
    scene: str | None  # as in data.scene
    only_test: bool  # no training files are needed
    is_test_root: bool  # nothing in it trains, so every labelled file tests


@dataclass(frozen=True)
class Utterance:
    path: Path
    speaker: str
    for_testing: bool  # the corpus says so
