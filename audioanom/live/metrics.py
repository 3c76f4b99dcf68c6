"""The state of a listener, for Prometheus."""

from collections.abc import Mapping

from prometheus_client import CollectorRegistry, Counter, Gauge, start_http_server

from audioanom.errors import AudioanomError
from audioanom.inference.events import CAUSES


class Metrics:
    def __init__(self, threshold: float) -> None:
        self._registry = registry = CollectorRegistry()

        def gauge(name: str, meaning: str) -> Gauge:
            return Gauge(f"audioanom_{name}", meaning, registry=registry)

        gauge("threshold", "The score at which an event starts.").set(threshold)
        self.score = gauge("score", "The latest score. Normal audio scores about 1.")
        self.score.set(float("nan"))
        self.last_audio = gauge("last_audio_timestamp_seconds", "When audio last came, or 0.")
        self.webhook_lost = gauge("webhook_lost_lines", "Lines that the webhook never took.")
        self._event_open = gauge("event_open", "1 while an event is going on.")
        self._stalled = gauge("stalled", "1 while audio is overdue.")
        self._events = Counter(
            "audioanom_events", "Events that have ended.", ["cause"], registry=registry
        )
        # Each counter must exist before its first event, or increase() would not see that one.
        for cause in (*CAUSES, "unknown"):
            self._events.labels(cause)

    def serve(self, address: str) -> None:
        """`address` is PORT or HOST:PORT."""
        host, _, port = address.rpartition(":")
        if not (port.isdecimal() and 0 < int(port) < 2**16):
            raise AudioanomError("--metrics-port must be a port from 1 to 65535, or HOST:PORT")
        try:
            start_http_server(int(port), host.strip("[]") or "127.0.0.1", self._registry)
        except OSError as error:
            raise AudioanomError(f"cannot serve metrics on {address}: {error.strerror}") from error

    def note_scoring(self, score: float, is_event_open: bool) -> None:
        self.score.set(score)
        self._event_open.set(is_event_open)

    def note_line(self, line: Mapping[str, object]) -> None:
        self._stalled.set(line["type"] == "stalled")
        self._event_open.set(line["type"] == "start")
        if line["type"] == "end":
            self._events.labels(line["cause"] or "unknown").inc()
