"""The public data sets that `download` knows, and the archives that make up each."""

import re
from dataclasses import dataclass

import requests

from audioanom.errors import AudioanomError

ZENODO, OPENSLR = "https://zenodo.org", "https://www.openslr.org"
NON_COMMERCIAL = "is for non-commercial use only; its record has the licence and whom to cite"
TERMS = {
    "dcase2017": f"DCASE 2017 Task 2 (doi:10.5281/zenodo.401395 and .1160455) {NON_COMMERCIAL}.",
    "dcase2020": f"DCASE 2020 Task 2 (doi:10.5281/zenodo.3678171) {NON_COMMERCIAL}.",
    "librispeech": "LibriSpeech is © 2014 Vassil Panayotov, under CC BY 4.0.",
}
# Each Zenodo record, and the files that are needed from it.
RECORDS = {
    "dcase2017": dict.fromkeys((401395, 1160455), r".*\.(mixture_data\.\d+|doc)\.zip"),
    "dcase2020": {3678171: r"dev_data_\w+\.zip"},
}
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


def list_archives(data_set: str, mirror: str | None) -> list[Archive]:
    """`mirror` replaces the scheme and host of every address."""
    if data_set == "librispeech":
        return [
            Archive(
                name, f"{mirror or OPENSLR}/resources/12/{name}", f"md5:{md5}", LIBRISPEECH_BYTES
            )
            for name, md5 in LIBRISPEECH_MD5.items()
        ]
    records = RECORDS[data_set].items()
    return [
        one for record, wanted in records for one in _in_record(mirror or ZENODO, record, wanted)
    ]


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
