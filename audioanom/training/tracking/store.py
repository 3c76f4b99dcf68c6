"""The MLflow store: where it is, opening it safely, and its UI."""

import itertools
import os
import socket
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from sqlalchemy import make_url
from sqlalchemy.exc import SQLAlchemyError

from audioanom.errors import AudioanomError, first_line, require_between, without_secrets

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
    first = os.environ.get("MLFLOW_EXPERIMENT_NAME") or "audioanom"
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


def serve_ui(host: str, port: int, create: bool) -> None:
    """Become MLflow's server."""
    store = Store()
    if store.uri.startswith(("http:", "https:")):
        print(f"MLFLOW_TRACKING_URI names a server, which has its own UI: {store}")
        return
    if store.database and not (create or store.database.is_file()):
        raise AudioanomError(f"no runs at {store}: start the UI where you ran fit, or add --create")
    require_between("--port", port, 1, 65535)
    try:
        socket.create_server((host, port)).close()
    except OSError as error:
        raise AudioanomError(
            f"cannot listen on {host}:{port}; choose another with --port"
        ) from error
    page = f"#/experiments/{store.open()[1]}/runs?workflowType=machine_learning"
    print(f"MLflow UI for {store}: http://{host}:{port}/{page}", flush=True)
    environment = os.environ | {
        "MLFLOW_BACKEND_STORE_URI": store.uri,  # not an argument, where `ps` would show a password
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # with one worker, saves 2.7 GB
    }
    options = ["--host", host, "--port", str(port), "--workers", "1", "--no-serve-artifacts"]
    options += ["--uvicorn-opts=--log-level=warning"]
    os.execve(sys.executable, [sys.executable, "-m", "mlflow", "server", *options], environment)
