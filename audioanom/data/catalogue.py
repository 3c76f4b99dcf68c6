"""The public data sets that `download` knows, and the archives that make up each."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby

from audioanom.data.transfer import TIMEOUT_S, open_session
from audioanom.errors import AudioanomError

ZENODO, OPENSLR = "https://zenodo.org", "https://www.openslr.org"
NON_COMMERCIAL = "is for non-commercial use only; its record has the licence and whom to cite"
LIBRISPEECH_MD5 = {
    "dev-clean.tar.gz": "42e2234ba48799c1f50f24a7926300a1",
    "test-clean.tar.gz": "32fa31d27d2e1cad72775fee3f4849a9",
}
LIBRISPEECH_BYTES = 350_000_000  # about, each
# By year, Zenodo's records: the development set, the additional training set and the evaluation
# set. They are those that the organisers' baseline, nttcslab/dcase2023_task2_baseline_ae, fetches.
DCASE_MACHINE_RECORDS = {
    2020: (3678171, 3727685, 3841772),
    2021: (4562016, 4660992, 4884786),
    2022: (6355122, 6462969, 6586456),
    2023: (7882613, 7830345, 7860847),
    2024: (10902294, 11259435, 11363076),
    2025: (15097779, 15392814, 15519362),
}
MIMII_RECORD, TOYADMOS_RECORD = 3384388, 3351307
EVALUATION = "_eval"  # ends the name of a year's evaluation set


@dataclass(frozen=True)
class File:
    name: str
    url: str
    checksum: str  # as algorithm:digest
    size: int


@dataclass(frozen=True)
class Archive:
    name: str
    files: Sequence[File]  # itself, or the volumes that it is split into
    subfolder: str = ""  # to unpack into
    growth: float = 1.5  # of its size when it is unpacked, at most

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)


@dataclass(frozen=True)
class DataSet:
    terms: str
    # Its argument is a mirror, which replaces the scheme and host of every address; or None.
    list_archives: Callable[[str | None], list[Archive]]


def _librispeech(mirror: str | None) -> list[Archive]:
    return _archives(
        File(name, f"{mirror or OPENSLR}/resources/12/{name}", f"md5:{md5}", LIBRISPEECH_BYTES)
        for name, md5 in LIBRISPEECH_MD5.items()
    )


def _archives(files: Iterable[File]) -> list[Archive]:
    """Volumes such as a.7z.001 and a.7z.002 make one archive."""
    grouped = groupby(files, lambda file: re.sub(r"\.\d{3}$", "", file.name))
    return [Archive(name, [*volumes]) for name, volumes in grouped]


def _zenodo(records: Sequence[int], wanted: str, mirror: str | None) -> list[Archive]:
    """The files of those records whose names match `wanted`."""
    return [one for record in records for one in _in_record(mirror or ZENODO, record, wanted)]


def _in_record(host: str, record: int, wanted: str) -> list[Archive]:
    with open_session() as session:
        response = session.get(f"{host}/api/records/{record}", timeout=TIMEOUT_S)
    response.raise_for_status()
    try:
        files = [
            File(name, f"{host}/records/{record}/files/{name}", file["checksum"], int(file["size"]))
            for file in response.json()["files"]
            if re.fullmatch(wanted, name := file["key"]) and re.fullmatch(r"[\w-][\w.-]*", name)
        ]
    except (LookupError, TypeError, ValueError) as error:
        raise AudioanomError(f"Zenodo's record {record} is not in the form expected") from error
    if not files:
        raise AudioanomError(f"Zenodo's record {record} lists none of the archives expected")
    return _archives(sorted(files, key=lambda file: file.name))


def _mimii(mirror: str | None) -> list[Archive]:
    """Its three noise levels use the same paths, so each gets a folder, such as 6_dB."""
    archives = _zenodo([MIMII_RECORD], r"-?\d_dB_[a-z]+\.zip", mirror)
    return [replace(one, subfolder=one.name.rpartition("_")[0]) for one in archives]


def _toyadmos(mirror: str | None) -> list[Archive]:
    archives = _zenodo([TOYADMOS_RECORD], r"Toy\w+\.7z\.\d{3}", mirror)
    return [replace(one, growth=2.5) for one in archives]  # 180 GB become 440 GB


def _dcase_machines(year: int, records: Sequence[int], prefix: str) -> DataSet:
    dois = " and ".join(f"doi:10.5281/zenodo.{record}" for record in records)
    return DataSet(
        f"DCASE {year} Task 2 ({dois}) {NON_COMMERCIAL}.",
        partial(_zenodo, records, rf"{prefix}_\w+\.zip"),
    )


DATA_SETS = {
    "dcase2017": DataSet(
        f"DCASE 2017 Task 2 (doi:10.5281/zenodo.401395 and .1160455) {NON_COMMERCIAL}.",
        partial(_zenodo, [401395, 1160455], r".*\.(mixture_data\.\d+|doc)\.zip"),
    ),
    **{
        f"dcase{year}": _dcase_machines(year, records[:1], "dev")
        for year, records in DCASE_MACHINE_RECORDS.items()
    },
    **{
        f"dcase{year}{EVALUATION}": _dcase_machines(year, records[1:], "eval")
        for year, records in DCASE_MACHINE_RECORDS.items()
    },
    "mimii": DataSet(
        f"MIMII (doi:10.5281/zenodo.{MIMII_RECORD}) is by Purohit et al., Hitachi, under "
        "CC BY-SA 4.0.",
        _mimii,
    ),
    "toyadmos": DataSet(
        f"ToyADMOS (doi:10.5281/zenodo.{TOYADMOS_RECORD}) is by Koizumi et al., NTT; its licence "
        "is LICENSE.pdf in that record.",
        _toyadmos,
    ),
    "librispeech": DataSet(
        "LibriSpeech is © 2014 Vassil Panayotov, under CC BY 4.0.", _librispeech
    ),
}
