"""One MLflow run, as a Lightning logger.

Lightning's MLFlowLogger would mark the run finished before it is tested.
"""

import re
import time
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from lightning.pytorch.loggers import Logger
from mlflow.entities import Metric, Param

from audioanom.training.tracking.outbox import Outbox
from audioanom.training.tracking.store import Store

PARENT_RUN_VARIABLE = "AUDIOANOM_PARENT_RUN"  # how a sweep adopts its fits
INVALID_IN_A_NAME = re.compile(r"[^\w /-]|/(?=/|$)")  # metric names can hold users' labels
METRICS_AT_ONCE = 1000  # MLflow's limit for one request
PATIENCE_WHEN_KILLED_S, FILE_PATIENCE_WHEN_KILLED_S = 4, 1


class TrackedRun(Logger):
    def __init__(self, store: Store) -> None:
        super().__init__()
        self.store = store
        self._client, self.experiment_id = store.open()
        self._unsent: deque[Metric] = deque()
        self.run_id = ""
        self.final_status = "FINISHED"

    @property
    def name(self) -> str:
        return self.experiment_id

    @property
    def version(self) -> None:
        return None  # or the progress bar would show it

    def start(self, name: str, tags: dict[str, str], run_id: str | None) -> None:
        """Continue `run_id` if this store has it, or start a run."""
        with self.store.errors():
            query = f"attributes.run_id = '{run_id}'"
            if run_id and (found := self._client.search_runs([self.experiment_id], query)):
                self._client.update_run(run_id, "RUNNING")
                run = found[0]
            else:
                run = self._client.create_run(self.experiment_id, None, tags, name)
        self.run_id, self._logged_params = run.info.run_id, set(run.data.params)

    @contextmanager
    def recording(self) -> Iterator[None]:
        """After `start`: log, and record how the work ends."""
        # Files go to another place, which can fail while the store works.
        self._files, self._outbox = Outbox(self.store, "files"), Outbox(self.store, "the end")
        status = "KILLED"
        try:
            yield
            status = self.final_status
        except Exception:
            status = "FAILED"
            raise
        finally:
            self._files.close(FILE_PATIENCE_WHEN_KILLED_S if status == "KILLED" else None)
            if status != "RUNNING":
                self._outbox.put(partial(self._client.set_terminated, self.run_id, status))
            self._outbox.close(PATIENCE_WHEN_KILLED_S if status == "KILLED" else None)

    def log_hyperparams(self, params: Any, *args: Any, **kwargs: Any) -> None:
        # MLflow refuses to change a parameter, so a resumed run keeps its first values.
        new = [Param(k, str(v)) for k, v in params.items() if k not in self._logged_params]
        self._outbox.put(partial(self._client.log_batch, self.run_id, params=new))

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        now_ms = int(time.time() * 1000)
        for key, value in metrics.items():
            name = INVALID_IN_A_NAME.sub("_", key)[:250]
            self._unsent.append(Metric(name, value, now_ms, step or 0))
        self._outbox.put(self._send_metrics)

    def log_file(self, path: Path) -> None:
        if path.is_dir():
            self._files.put(partial(self._client.log_artifacts, self.run_id, str(path), path.name))
        else:
            self._files.put(partial(self._client.log_artifact, self.run_id, str(path)))

    def _send_metrics(self) -> None:
        """All that have gathered, so that a backlog takes few requests."""
        while batch := list(islice(self._unsent.copy(), METRICS_AT_ONCE)):
            self._client.log_batch(self.run_id, metrics=batch)
            for _ in batch:
                self._unsent.popleft()
