"""The public data sets that `download` knows, and the archives that make up each."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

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
MIMII_RECORD = 3384388
EVALUATION = "_eval"  # ends the name of a year's evaluation set


@dataclass(frozen=True)
class Archive:
    name: str
    url: str
    checksum: str  # as algorithm:digest
    size: int
    subfolder: str = ""  # to unpack into


@dataclass(frozen=True)
class DataSet:
    terms: str
    # Its argument is a mirror, which replaces the scheme and host of every address; or None.
    list_archives: Callable[[str | None], list[Archive]]


def _librispeech(mirror: str | None) -> list[Archive]:
    return [
        Archive(name, f"{mirror or OPENSLR}/resources/12/{name}", f"md5:{md5}", LIBRISPEECH_BYTES)
        for name, md5 in LIBRISPEECH_MD5.items()
    ]


def _zenodo(records: Sequence[int], wanted: str, mirror: str | None) -> list[Archive]:
    """The files of those records whose names match `wanted`."""
    return [one for record in records for one in _in_record(mirror or ZENODO, record, wanted)]


def _in_record(host: str, record: int, wanted: str) -> list[Archive]:
    with open_session() as session:
        response = session.get(f"{host}/api/records/{record}", timeout=TIMEOUT_S)
    response.raise_for_status()
    try:
        archives = [
            Archive(
                name, f"{host}/records/{record}/files/{name}", file["checksum"], int(file["size"])
            )
            for file in response.json()["files"]
            if re.fullmatch(wanted, name := file["key"]) and re.fullmatch(r"[\w-][\w.-]*", name)
        ]
    except (LookupError, TypeError, ValueError) as error:
        raise AudioanomError(f"Zenodo's record {record} is not in the form expected") from error
    if not archives:
        raise AudioanomError(f"Zenodo's record {record} lists none of the archives expected")
    return sorted(archives, key=lambda archive: archive.name)


def _mimii(mirror: str | None) -> list[Archive]:
    """Its three noise levels use the same paths, so each gets a folder, such as 6_dB."""
    archives = _zenodo([MIMII_RECORD], r"-?\d_dB_[a-z]+\.zip", mirror)
    return [replace(one, subfolder=one.name.rpartition("_")[0]) for one in archives]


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
    "librispeech": DataSet(
        "LibriSpeech is © 2014 Vassil Panayotov, under CC BY 4.0.", _librispeech
    ),
}
