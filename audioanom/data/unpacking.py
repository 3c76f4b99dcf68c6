"""Unpacking a downloaded archive, only inside its folder and only if the disk has room."""

import shutil
import tarfile
import zipfile
from pathlib import Path

from multivolumefile import MultiVolume
from py7zr import SevenZipFile
from py7zr.exceptions import ArchiveError

from audioanom.errors import AudioanomError, first_line


def unpack(path: Path, into: Path) -> list[str]:
    """Returns the top two levels of what it held. A .7z is in the volumes .7z.001 and on."""
    into.mkdir(exist_ok=True)
    try:
        if path.suffix == ".zip":
            with zipfile.ZipFile(path) as zipped:
                sizes = {member.filename: member.file_size for member in zipped.infolist()}
                _check_members(path, sizes, into)
                zipped.extractall(into)
        elif path.suffix == ".7z":
            with MultiVolume(path, "rb", ext_digits=3) as volumes, SevenZipFile(volumes) as zipped:
                sizes = {member.filename: member.uncompressed for member in zipped.list()}
                _check_members(path, sizes, into)
                zipped.extractall(into)  # refuses links that lead outside
        else:
            with tarfile.open(path) as tarred:
                sizes = {member.name: member.size for member in tarred}
                _check_members(path, sizes, into)
                tarred.extractall(into, filter="data")  # refuses links that lead outside
    except (zipfile.BadZipFile, tarfile.TarError, ArchiveError, EOFError) as error:
        raise AudioanomError(f"cannot unpack {path.name}: {first_line(error)}") from error
    return sorted({"/".join(Path(name).parts[:2]) for name in sizes if sizes[name]})


def _check_members(archive: Path, sizes: dict[str, int], into: Path) -> None:
    for name in sizes:
        if Path(name).anchor or ".." in Path(name).parts:
            raise AudioanomError(f"{archive.name} holds {name!r}, which lies outside its folder")
    require_space(into, sum(sizes.values()))


def require_space(folder: Path, needed: float) -> None:
    if (free := shutil.disk_usage(folder).free) < needed:
        raise AudioanomError(
            f"not enough space in {folder}: {needed / 1e9:.1f} GB is needed, and "
            f"{free / 1e9:.1f} GB is free"
        )
