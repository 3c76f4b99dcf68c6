"""Sends to MLflow in the background, so that a store that is slow or gone costs no training."""

import threading
from collections import deque
from collections.abc import Callable

from mlflow.exceptions import MlflowException

from audioanom.errors import first_line, warn, without_secrets
from audioanom.training.tracking.store import Store

RETRY_S = 15
BAD_REQUEST = 400


class Outbox:
    """In order, trying each call again until it succeeds or the outbox closes."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._calls: deque[Callable[[], object]] = deque()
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
        if self._calls:
            warn(f"MLflow at {self._store} lacks the end of this run; the run folder is whole")

    def _send(self) -> None:
        was_down = False
        while self._calls or not self._closing.is_set():
            if not self._calls:
                self._news.wait()
                self._news.clear()
                continue
            is_last_try = self._closing.is_set()
            try:
                self._calls[0]()
            except Exception as error:  # each kind of artifact store raises its own
                cause = without_secrets(first_line(error))
                if (
                    isinstance(error, MlflowException)
                    and error.get_http_status_code() == BAD_REQUEST
                ):
                    warn(f"MLflow at {self._store} refused a record: {cause}")
                    self._calls.popleft()
                    continue
                if not was_down:
                    warn(f"MLflow at {self._store} failed; going on, and trying it again: {cause}")
                if is_last_try:
                    return
                was_down = True
                self._closing.wait(RETRY_S)
            else:
                self._calls.popleft()
                was_down = False
