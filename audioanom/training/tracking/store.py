"""The MLflow store: where it is, and opening it safely."""

import itertools
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from sqlalchemy import make_url
from sqlalchemy.exc import SQLAlchemyError

from audioanom.errors import AudioanomError, first_line, without_secrets

PORTABLE_TAG = "audioanom.artifacts_beside_database"


class Store:
    """`MLFLOW_TRACKING_URI`, or SQLite under ./mlruns."""

    def __init__(self) -> None:
        self.uri = os.environ.get("MLFLOW_TRACKING_URI", "")
        self.database = None
        if not self.uri:
            self.database = Path("mlruns/mlflow.db").absolute()
            # These two mean something in a URI, and are legal in a folder's name.
            escaped = self.database.as_posix().replace("%", "%25").replace("?", "%3F")
            self.uri = f"sqlite:///{escaped}"
        elif self.uri.startswith("sqlite:"):
            with self.errors():
                self.database = Path(make_url(self.uri).database or "").absolute()

    def __str__(self) -> str:
        return str(self.database or without_secrets(self.uri))

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except (MlflowException, SQLAlchemyError, sqlite3.Error, ImportError) as error:
            cause = without_secrets(first_line(error))
            raise AudioanomError(f"MLflow at {without_secrets(self.uri)}: {cause}") from None

    def open(self) -> tuple[MlflowClient, str]:
        """A client, and the id of the experiment that runs go to."""
        with self.errors():
            if not self.database:
                client = MlflowClient(self.uri)
                return client, _experiment(client, None)
            artifacts = self.database.parent / "artifacts"
            artifacts.mkdir(parents=True, exist_ok=True)
            # Processes that create one SQLite store at once all fail, and leave it broken.
            with FileLock(f"{self.database}.lock"):
                client = MlflowClient(self.uri)
                experiment = _experiment(client, artifacts)
                _point_at(artifacts, self.database)
            return client, experiment


def _experiment(client: MlflowClient, artifacts: Path | None) -> str:
    named = os.environ.get("MLFLOW_EXPERIMENT_NAME")
    if chosen := os.environ.get("MLFLOW_EXPERIMENT_ID"):
        return _experiment_by_id(client, chosen, named)
    first = named or "audioanom"
    # An experiment that was deleted in the UI keeps its name.
    for name in itertools.chain([first], (f"{first}-{n}" for n in itertools.count(2))):
        if (found := client.get_experiment_by_name(name)) is None:
            break
        if found.lifecycle_stage == "active":
            return found.experiment_id
    tags = {"mlflow.experimentKind": "custom_model_development"}  # opens on runs, not LLM traces
    if artifacts:
        return client.create_experiment(name, artifacts.as_uri(), tags | {PORTABLE_TAG: "true"})
    return client.create_experiment(name, tags=tags)


def _experiment_by_id(client: MlflowClient, chosen: str, name: str | None) -> str:
    try:
        found = client.get_experiment(chosen)
    except MlflowException as error:
        raise MlflowException(f"MLFLOW_EXPERIMENT_ID={chosen}: {error}") from error
    if found.lifecycle_stage != "active":
        raise AudioanomError(f"MLFLOW_EXPERIMENT_ID={chosen} is deleted; restore it, or unset that")
    if name and name != found.name:
        raise AudioanomError(
            f"MLFLOW_EXPERIMENT_ID={chosen} is '{found.name}', but MLFLOW_EXPERIMENT_NAME is "
            f"'{name}'; unset one of them"
        )
    return found.experiment_id


def _point_at(artifacts: Path, database: Path) -> None:
    """MLflow stores absolute artifact paths, which are wrong once the folder is somewhere else."""
    location = artifacts.as_uri()
    with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
        connection.execute(
            "UPDATE experiments SET artifact_location = :new WHERE artifact_location != :new "
            "AND experiment_id IN (SELECT experiment_id FROM experiment_tags WHERE key = :tag)",
            {"new": location, "tag": PORTABLE_TAG},
        )
        connection.executemany(
            "UPDATE runs SET artifact_uri = :new WHERE run_uuid = :run AND artifact_uri != :new",
            [
                {"new": f"{location}/{run.name}/artifacts", "run": run.name}
                for run in artifacts.iterdir()
            ],
        )
