"""Posting lines to a URL from a thread of its own, so that scoring never waits for it."""

import queue
import threading
from collections.abc import Mapping

import requests
from requests.adapters import HTTPAdapter, Retry

from audioanom.errors import AudioanomError, warn
from audioanom.live.urls import public_name

TIMEOUT_S = 5.0
RETRIES, BACKOFF_S = 4, 1.0  # it waits 0, 2, 4 and 8 times this
MAX_WAITING = 1000
CLOSING_S = 10.0


class Webhook:
    def __init__(self, url: str) -> None:
        self._url, self._session = url, requests.Session()
        try:
            requests.Request("POST", url).prepare()
            self._session.get_adapter(url)
        except ValueError:
            raise AudioanomError("--webhook must be a valid http:// or https:// URL") from None
        retry = Retry(
            RETRIES,
            backoff_factor=BACKOFF_S,
            allowed_methods=["POST"],
            status_forcelist=[408, 429, *range(500, 600)],
            raise_on_status=False,
            respect_retry_after_header=False,  # it has no bound
        )
        for scheme in ("http://", "https://"):
            self._session.mount(scheme, HTTPAdapter(max_retries=retry))
        self._lines = queue.Queue[Mapping[str, object] | None]()
        self.lost = 0  # lines that were given up on
        self._thread = threading.Thread(target=self._post_all, daemon=True)
        self._thread.start()

    def send(self, line: Mapping[str, object]) -> None:
        if self._lines.qsize() < MAX_WAITING:
            self._lines.put(line)
        else:
            self._give_up(line, f"{MAX_WAITING} lines are waiting already")

    def close(self) -> None:
        self._lines.put(None)
        self._thread.join(CLOSING_S)
        if self._thread.is_alive() and (left := self._lines.qsize()):
            warn(f"stopped with {left} of the lines not posted to {public_name(self._url)}")

    def _post_all(self) -> None:
        for line in iter(self._lines.get, None):
            try:
                # The answer's body is not read. A redirect would turn the POST into a GET.
                with self._session.post(
                    self._url, json=line, timeout=TIMEOUT_S, stream=True, allow_redirects=False
                ) as response:
                    if response.status_code >= 300:
                        self._give_up(line, f"it answered {response.status_code}")
            except (OSError, ValueError) as error:
                self._give_up(line, type(error).__name__)  # its text quotes the URL

    def _give_up(self, line: Mapping[str, object], cause: str) -> None:
        self.lost += 1
        warn(f"could not post a line of type {line['type']} to {public_name(self._url)}: {cause}")
