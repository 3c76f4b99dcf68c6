"""`audioanom sweep`: the fits, under one MLflow run that any number of processes can share."""

from audioanom.errors import AudioanomError, inform, require_between
from audioanom.run_folder import CONFIG_FILE
from audioanom.training.stopping import exiting_on_sigterm
from audioanom.training.sweeps.grid import Sweep
from audioanom.training.sweeps.results import MARKDOWN, TABLE, finished_cells, write_results
from audioanom.training.sweeps.workers import LOCKS, lock, run_cells
from audioanom.training.tracking.run import TrackedRun
from audioanom.training.tracking.store import Store

RUN_ID_FILE = "mlflow_run.txt"


@exiting_on_sigterm()
def run_sweep(sweep: Sweep, jobs: int | None) -> None:
    if jobs is not None:
        require_between("--jobs", jobs, 1, 1024)
    run, id_file = TrackedRun(Store()), sweep.folder / RUN_ID_FILE
    for name in (CONFIG_FILE, TABLE, MARKDOWN):
        if (sweep.folder / name).exists() and not id_file.exists():
            raise AudioanomError(f"output_dir {sweep.folder} already holds {name}; choose another")
    (sweep.folder / LOCKS).mkdir(parents=True, exist_ok=True)
    data = sweep.example.data
    with lock(sweep, "sweep"):
        tags = {"data": data.name, "run_folder": str(sweep.folder)}
        name = f"sweep-{sweep.name}" + "-synthetic" * (not data.root)
        run.start(name, tags, id_file.read_text().strip() if id_file.exists() else None)
        id_file.write_text(run.run_id + "\n")

    with run.recording():
        run.log_hyperparams({f"grid.{key}": one for key, one in sweep.axes.items()} | sweep.fixed)
        failures = run_cells(sweep, jobs, run.run_id)
        with lock(sweep, "sweep"):
            finished = finished_cells(sweep)
            for path in write_results(sweep, finished, failures):
                run.log_file(path)
            print((sweep.folder / MARKDOWN).read_text(encoding="utf-8"), end="")
        inform(f"The table and figures are in {sweep.folder}")
        if failures:
            raise AudioanomError(
                f"{len(failures)} of {len(sweep.cells)} cells failed; the same command retries them"
            )
        if len(finished) < len(sweep.cells):
            run.final_status = "RUNNING"  # other processes hold the rest, and the last one ends it
