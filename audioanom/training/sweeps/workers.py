"""Running a sweep's cells, each as a `fit` in a process of its own."""

import os
import subprocess
import sys
import time
from collections import deque
from dataclasses import dataclass

import torch
from filelock import BaseFileLock, FileLock, Timeout

from audioanom import run_folder
from audioanom.config.loading import load_config
from audioanom.errors import AudioanomError, inform
from audioanom.training.sweeps.grid import Cell, Sweep
from audioanom.training.tracking.run import PARENT_RUN_VARIABLE

LOGS, LOCKS = "logs", ".locks"
ERROR_START = "audioanom: error: "


@dataclass(frozen=True)
class _Job:
    cell: Cell
    process: subprocess.Popen[bytes]
    claim: BaseFileLock


def lock(sweep: Sweep, name: str) -> BaseFileLock:
    return FileLock(sweep.folder / LOCKS / name)


def is_finished(sweep: Sweep, cell: Cell) -> bool:
    """An error if its folder was finished with other settings, whose result it must not show."""
    config, folder = cell.load(), sweep.folder / cell.name
    if not (folder / run_folder.METRICS_FILE).exists():
        return False
    if difference := config.difference_from(load_config(folder / run_folder.CONFIG_FILE).stored()):
        raise AudioanomError(
            f"its folder was not made with {difference}; choose another output_dir"
        )
    return True


def run_cells(sweep: Sweep, jobs: int | None, parent_run: str) -> dict[str, str]:
    """Why each failed cell failed. Cells that another sweep process holds are left to it."""
    (sweep.folder / LOGS).mkdir(exist_ok=True)
    free = _environments(sweep, jobs)
    waiting, failures = deque(sweep.cells), {}
    running: list[tuple[_Job, dict[str, str]]] = []
    try:
        while waiting or running:
            while waiting and free:
                cell = waiting.popleft()
                try:
                    if job := _start(sweep, cell, free[-1] | {PARENT_RUN_VARIABLE: parent_run}):
                        running.append((job, free.pop()))
                except AudioanomError as error:
                    failures[cell.name] = str(error)
                    inform(f"Failed {cell.name}: {error}")
            time.sleep(0.1)
            for job, environment in [one for one in running if one[0].process.poll() is not None]:
                running.remove((job, environment))
                free.append(environment)
                job.claim.release()
                if job.process.returncode:
                    failures[job.cell.name] = _cause(sweep, job)
                    inform(f"Failed {job.cell.name}: {failures[job.cell.name]}")
    finally:
        for job, _ in running:
            job.process.terminate()  # it saves its checkpoint
        for job, _ in running:
            job.process.wait()
            job.claim.release()
    return failures


def _environments(sweep: Sweep, jobs: int | None) -> list[dict[str, str]]:
    """One for each fit at a time, with its GPU and its share of the cores."""
    trainer = sweep.example.trainer
    shares_out = trainer.get("accelerator") != "cpu" and trainer.get("devices", 1) == 1
    count = torch.cuda.device_count() * shares_out
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    gpus = visible.split(",")[:count] if visible else [str(index) for index in range(count)]
    jobs = min(jobs or len(gpus) or 1, len(sweep.cells))
    threads = {"OMP_NUM_THREADS": str(max(1, torch.get_num_threads() // jobs))}
    own = [{"CUDA_VISIBLE_DEVICES": gpus[job % len(gpus)]} if gpus else {} for job in range(jobs)]
    # Without SLURM's variables, or the fits of several tasks would join in one training.
    shared = {key: value for key, value in os.environ.items() if not key.startswith("SLURM_")}
    return [shared | threads | gpu for gpu in own]


def _start(sweep: Sweep, cell: Cell, environment: dict[str, str]) -> _Job | None:
    claim = lock(sweep, cell.name)
    try:
        with claim.acquire(blocking=False):
            if is_finished(sweep, cell):
                return None
            claim.acquire()  # once more, to outlast this block
    except Timeout:
        return None
    inform(f"Fitting {cell.name} ({sweep.cells.index(cell) + 1} of {len(sweep.cells)})")
    command = [sys.executable, "-m", "audioanom", "fit", f"--config={cell.config_path}", "--resume"]
    command += [*cell.overrides, f"output_dir={sweep.folder / cell.name}"]
    with (sweep.folder / LOGS / f"{cell.name}.log").open("ab") as log:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment
        )
    return _Job(cell, process, claim)


def _cause(sweep: Sweep, job: _Job) -> str:
    log = sweep.folder / LOGS / f"{job.cell.name}.log"
    last_line = log.read_text(errors="replace").strip().rpartition("\n")[2]
    if job.process.returncode == 1 and ERROR_START in last_line:
        return last_line.partition(ERROR_START)[2]
    return f"exit status {job.process.returncode}; see {log}"
