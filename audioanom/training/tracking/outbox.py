"""Sends to MLflow in the background, so that a store that is slow or gone costs no training."""

import threading
import time
from collections import deque
from collections.abc import Callable

from mlflow.exceptions import MlflowException

from audioanom.errors import first_line, warn, without_secrets
from audioanom.training.tracking.store import Store

RETRY_S = 15
GIVE_UP_S = 2  # spent on failures after closing; a server that is down takes longer over each call
BAD_REQUEST = 400


class Outbox:
    """In order, trying each call again until it succeeds. On closing, each has one last try."""

    def __init__(self, store: Store, contents: str) -> None:
        self._store, self._contents = store, contents
        self._calls: deque[Callable[[], object]] = deque()
        self._last_cause = ""
        self._lost_any = False
        self._news, self._closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._send, daemon=True)
        self._thread.start()

    def put(self, call: Callable[[], object]) -> None:
        self._calls.append(call)
        self._news.set()

    def close(self, patience_s: float | None = None) -> None:
        self._closing.set()
        self._news.set()
        self._thread.join(patience_s)
        if self._calls or self._lost_any:
            warn(
                f"MLflow at {self._store} lacks {self._contents} of this run, and the run folder "
                f"is whole: {self._last_cause or 'it did not answer in time'}"
            )

    def _send(self) -> None:
        was_down, wasted_s = False, 0.0
        while (self._calls or not self._closing.is_set()) and wasted_s < GIVE_UP_S:
            if not self._calls:
                self._news.wait()
                self._news.clear()
                continue
            is_last_try, started = self._closing.is_set(), time.monotonic()
            try:
                self._calls[0]()
                was_down = False
            except Exception as error:  # each kind of artifact store raises its own
                cause = self._last_cause = without_secrets(first_line(error))
                if _is_refusal(error):
                    warn(f"MLflow at {self._store} refused a record: {cause}")
                elif is_last_try:
                    self._lost_any = True
                    wasted_s += time.monotonic() - started
                else:
                    if not was_down:
                        warn(f"MLflow at {self._store} failed; going on, and trying again: {cause}")
                    was_down = True
                    self._closing.wait(RETRY_S)
                    continue
            self._calls.popleft()


def _is_refusal(error: Exception) -> bool:
    return isinstance(error, MlflowException) and error.get_http_status_code() == BAD_REQUEST
