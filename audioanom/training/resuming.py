"""What `fit --resume` continues from."""

from pathlib import Path

from audioanom import run_folder
from audioanom.config.loading import load_config
from audioanom.config.schema import RunConfig
from audioanom.errors import AudioanomError
from audioanom.training.checkpoints import read_checkpoint


def run_to_resume(config: RunConfig) -> str | None:
    """The MLflow run of the checkpoint in `output_dir`. Without one, None: a requeued job may
    have been stopped before its first, so the fit then starts from the beginning.
    """
    if not config.output_dir:
        raise AudioanomError("--resume needs output_dir: the folder of the run to continue")
    folder = Path(config.output_dir)
    checkpoint, saved = folder / run_folder.CHECKPOINT_FILE, folder / run_folder.CONFIG_FILE
    if (folder / run_folder.METRICS_FILE).exists():
        raise AudioanomError(f"the run in {folder} is finished; there is nothing to resume")
    if checkpoint.is_file():
        about = read_checkpoint(checkpoint)["audioanom"]
        before, run_id = about["config"], about["run_id"]
    elif run_folder.results_in(folder):
        raise AudioanomError(f"{folder} has results, but no {checkpoint.name} to resume from")
    elif saved.is_file() and saved.stat().st_size:
        before, run_id = load_config(saved).stored(), None
    else:
        return None
    if difference := config.difference_from(before):
        raise AudioanomError(f"cannot resume with {difference}; use --config {saved}")
    return run_id
