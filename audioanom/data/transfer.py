"""HTTP for `download`: it retries, and continues a broken transfer where it stopped."""

import hashlib
from http import HTTPStatus
from pathlib import Path

import requests
from requests.adapters import HTTPAdapter, Retry
from tqdm import tqdm

from audioanom import __version__
from audioanom.errors import AudioanomError, inform

TIMEOUT_S = 60
RETRIES = 5
BACKOFF_S = 1.0  # doubled at each retry, unless the host sends Retry-After
BUSY_STATUSES = (408, 429, 500, 502, 503, 504)
CHUNK_BYTES = 1 << 16


def open_session() -> requests.Session:
    session = requests.Session()
    session.headers["User-Agent"] = f"audioanom/{__version__}"  # Zenodo has refused the default
    retry = Retry(RETRIES, backoff_factor=BACKOFF_S, status_forcelist=BUSY_STATUSES)
    for scheme in ("http://", "https://"):
        session.mount(scheme, HTTPAdapter(max_retries=retry))
    return session


def fetch(url: str, checksum: str, path: Path) -> None:
    """Completes `path`, which may hold the start of the file. `checksum` is algorithm:digest."""
    path.touch()
    furthest, fruitless = path.stat().st_size, 0
    with open_session() as session:
        while error := _continue(session, url, path):
            size = path.stat().st_size
            furthest, fruitless = max(size, furthest), 0 if size > furthest else fruitless + 1
            if fruitless > RETRIES:
                raise error
            inform(f"The transfer broke at {size / 1e6:.1f} MB, and goes on from there.")
    algorithm, _, expected = checksum.partition(":")
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, algorithm).hexdigest()
    if digest != expected:
        path.unlink()
        raise AudioanomError(f"{path.name} does not match its checksum; try again")


def _continue(session: requests.Session, url: str, path: Path) -> requests.RequestException | None:
    """The error that broke the transfer, if one did."""
    held = path.stat().st_size
    # A range counts the bytes as sent, so they must not be compressed on the way.
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={held}-"} if held else {})
    with session.get(url, headers=headers, stream=True, timeout=TIMEOUT_S) as response:
        if held and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return None  # nothing is left to send
        response.raise_for_status()
        if response.status_code != HTTPStatus.PARTIAL_CONTENT:
            held = 0  # the host sends the whole file again
        length = response.headers.get("Content-Length", "")
        total = held + int(length) if length.isdigit() else None
        with (
            path.open("ab" if held else "wb") as file,
            tqdm(initial=held, total=total, unit="B", unit_scale=True, leave=False) as progress,
        ):
            try:
                for chunk in response.iter_content(CHUNK_BYTES):
                    progress.update(file.write(chunk))
            except requests.RequestException as error:
                return error
    return None
