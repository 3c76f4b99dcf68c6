"""One MLflow run, as a Lightning logger.

Lightning's MLFlowLogger would mark the run finished before it is tested.
"""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from lightning.pytorch.loggers import Logger
from mlflow.entities import Metric, Param
from mlflow.exceptions import MlflowException

from audioanom.training.store import Store


class TrackedRun(Logger):
    def __init__(self, store: Store) -> None:
        super().__init__()
        self.store = store
        self._client, self.experiment_id = store.open()
        self.run_id = ""

    @property
    def name(self) -> str:
        return self.experiment_id

    @property
    def version(self) -> None:
        return None  # or the progress bar would show it

    @contextmanager
    def running(self, name: str, tags: dict[str, str], run_id: str | None) -> Iterator[None]:
        """Continue `run_id` if this store has it, or start a run; record how it ends."""
        with self.store.errors():
            query = f"attributes.run_id = '{run_id}'"
            if run_id and self._client.search_runs([self.experiment_id], query):
                self._client.update_run(run_id, "RUNNING")
            else:
                run_id = self._client.create_run(self.experiment_id, None, tags, name).info.run_id
            self.run_id = run_id
            try:
                yield
            except BaseException as error:
                with suppress(MlflowException):  # the first error is the one to report
                    status = "FAILED" if isinstance(error, Exception) else "KILLED"
                    self._client.set_terminated(run_id, status)
                raise
            self._client.set_terminated(run_id)

    def log_hyperparams(self, params: Any, *args: Any, **kwargs: Any) -> None:
        # MLflow refuses to change a parameter, so a resumed run keeps its first values.
        known = self._client.get_run(self.run_id).data.params
        new = [Param(key, str(value)) for key, value in params.items() if key not in known]
        self._client.log_batch(self.run_id, params=new)

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        now_ms = int(time.time() * 1000)
        batch = [Metric(key, value, now_ms, step or 0) for key, value in metrics.items()]
        self._client.log_batch(self.run_id, metrics=batch)

    def log_file(self, path: Path) -> None:
        if path.is_dir():
            self._client.log_artifacts(self.run_id, str(path), path.name)
        else:
            self._client.log_artifact(self.run_id, str(path))
