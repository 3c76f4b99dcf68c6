"""`audioanom download`: fetch, verify and unpack, carrying on from any interruption."""

import shutil
from pathlib import Path

import requests
from filelock import FileLock

from audioanom.data.catalogue import DATA_SETS, EVALUATION, Archive
from audioanom.data.transfer import fetch
from audioanom.data.unpacking import require_space, unpack
from audioanom.errors import AudioanomError, first_line, inform, without_secrets

WORK = ".download"  # hidden, so that a fit never reads half a corpus


def download(data_set: str, folder: Path, only: str | None, mirror: str | None) -> None:
    """With `only`, the archives whose names start with it, or failing that, contain it."""
    inform(DATA_SETS[data_set].terms)
    try:
        listed = DATA_SETS[data_set].list_archives(mirror and mirror.rstrip("/"))
        starting = [one for one in listed if one.name.startswith(only or "")]  # 6_dB is not -6_dB
        if not (archives := starting or [one for one in listed if str(only) in one.name]):
            raise AudioanomError(
                f"--only '{only}' is in none of: {', '.join(a.name for a in listed)}"
            )
        (folder / WORK / "unpacked").mkdir(parents=True, exist_ok=True)
        with FileLock(folder / WORK / "lock"):
            _claim(folder, data_set.removesuffix(EVALUATION))
            _complete(archives, folder)
    except requests.RequestException as error:
        raise AudioanomError(
            f"the download stopped: {without_secrets(first_line(error))}; "
            "the same command continues it"
        ) from None
    print(f"{data_set} is ready: use data.root={folder}")


def _claim(folder: Path, corpus: str) -> None:
    """Corpora use the same names for archives and clips, so one would pass for another."""
    marker = folder / WORK / "corpus"
    holds_any = any((folder / WORK).glob("*.done"))
    if holds_any and marker.exists() and (held := marker.read_text(encoding="utf-8")) != corpus:
        raise AudioanomError(f"{folder} holds {held}; give {corpus} a folder of its own")
    marker.write_text(corpus, encoding="utf-8")


def _complete(archives: list[Archive], folder: Path) -> None:
    work, staged = folder / WORK, folder / WORK / "unpacked"
    missing = [archive for archive in archives if not _is_unpacked(archive, folder)]
    paths = [work / file.name for archive in missing for file in archive.files]
    begun = sum(path.stat().st_size for path in paths if path.exists())
    largest = max((archive.size for archive in missing), default=0)
    require_space(folder, sum(one.growth * one.size for one in missing) + largest - begun)
    for number, archive in enumerate(missing, start=1):
        inform(f"{archive.name} ({number} of {len(missing)})")
        for file in archive.files:
            fetch(file.url, file.checksum, work / file.name)
        tops = [
            Path(archive.subfolder, top).as_posix()
            for top in unpack(work / archive.name, staged / archive.subfolder)
        ]
        (work / f"{archive.name}.done").write_text("\n".join(tops), encoding="utf-8")
        for file in archive.files:
            (work / file.name).unlink()
    files = [path for path in staged.rglob("*") if not path.is_dir()]
    for path in files:
        target = folder / path.relative_to(staged)
        if not target.exists():  # a file that is already there is the user's
            target.parent.mkdir(parents=True, exist_ok=True)
            path.rename(target)
    shutil.rmtree(staged)


def _is_unpacked(archive: Archive, folder: Path) -> bool:
    marker, places = folder / WORK / f"{archive.name}.done", (folder, folder / WORK / "unpacked")
    tops = marker.read_text(encoding="utf-8").splitlines() if marker.exists() else []
    return bool(tops) and all(any((place / top).exists() for place in places) for top in tops)
