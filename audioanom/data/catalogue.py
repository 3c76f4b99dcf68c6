"""The public data sets that `download` knows, and the archives that make up each."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import requests

from audioanom.errors import AudioanomError

ZENODO, OPENSLR = "https://zenodo.org", "https://www.openslr.org"
NON_COMMERCIAL = "is for non-commercial use only; its record has the licence and whom to cite"
LIBRISPEECH_MD5 = {
    "dev-clean.tar.gz": "42e2234ba48799c1f50f24a7926300a1",
    "test-clean.tar.gz": "32fa31d27d2e1cad72775fee3f4849a9",
}
LIBRISPEECH_BYTES = 350_000_000  # about, each
TIMEOUT_S = 60


@dataclass(frozen=True)
class Archive:
    name: str
    url: str
    checksum: str  # as algorithm:digest
    size: int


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
    response = requests.get(f"{host}/api/records/{record}", timeout=TIMEOUT_S)
    response.raise_for_status()
    try:
        archives = [
            Archive(
                name, f"{host}/records/{record}/files/{name}", file["checksum"], int(file["size"])
            )
            for file in response.json()["files"]
            if re.fullmatch(wanted, name := file["key"]) and re.fullmatch(r"\w[\w.-]*", name)
        ]
    except (LookupError, TypeError, ValueError) as error:
        raise AudioanomError(f"Zenodo's record {record} is not in the form expected") from error
    if not archives:
        raise AudioanomError(f"Zenodo's record {record} lists none of the archives expected")
    return sorted(archives, key=lambda archive: archive.name)


DATA_SETS = {
    "dcase2017": DataSet(
        f"DCASE 2017 Task 2 (doi:10.5281/zenodo.401395 and .1160455) {NON_COMMERCIAL}.",
        partial(_zenodo, [401395, 1160455], r".*\.(mixture_data\.\d+|doc)\.zip"),
    ),
    "dcase2020": DataSet(
        f"DCASE 2020 Task 2 (doi:10.5281/zenodo.3678171) {NON_COMMERCIAL}.",
        partial(_zenodo, [3678171], r"dev_data_\w+\.zip"),
    ),
    "librispeech": DataSet(
        "LibriSpeech is © 2014 Vassil Panayotov, under CC BY 4.0.", _librispeech
    ),
}
