import numpy as np
import pytest
from conftest import QUICK, TINY, Run, hum, mlflow_run

import audioanom
from audioanom.cli import main
from audioanom.detectors import DETECTORS
from audioanom.models import BUILT_IN, config_class

pytestmark = [pytest.mark.gpu, pytest.mark.slow]
# Chance is 0.5, 0.2 and about 0.2.
BEATS_CHANCE = {
    "detection": ("test/auc", 0.7),
    "distortions": ("test/accuracy", 0.35),
    "faults": ("test/macro_f1", 0.3),
}


@pytest.mark.parametrize("precision", ["32", "16-mixed", "bf16-mixed"])
@pytest.mark.parametrize("network", [n for n in BUILT_IN if config_class(n).network_class])
def test_every_model_learns_in_every_precision(network, precision, corpus, speech, tmp_path):
    is_detector = network in DETECTORS
    if is_detector:
        keys = ["monitor_beach", f"data.root={corpus}", *QUICK, *TINY.get(network, [])]
        if network == "dcase_ae":
            keys += ["data.batch_size=32", "optimizer.lr=0.1", "trainer.max_epochs=8"]
    elif network == "fault_finder":
        keys = ["diagnose", f"data.root={speech}", "data.epoch_clips=512", "data.test_clips=96"]
        keys += ["data.batch_size=16", "data.clip_s=0.5", "trainer.max_epochs=2"]
    else:
        keys = ["tcan_timit", f"data.root={speech}", "data.batch_size=4", "data.snr_db=0"]
        keys += ["trainer.max_epochs=20"]
    keys += [f"model.name={network}", f"output_dir={tmp_path}", "trainer.log_every_n_steps=1"]
    assert (
        main(
            ["fit", "--config", *keys, "trainer.accelerator=gpu", f"trainer.precision={precision}"]
        )
        == 0
    )
    client, run = mlflow_run(tmp_path)
    assert run.data.params["device"] == "cuda"
    losses = [one.value for one in client.get_metric_history(run.info.run_id, "train/loss")]
    assert np.mean(losses[-len(losses) // 4 :]) < np.mean(losses[: len(losses) // 4 + 1])
    metrics = Run(tmp_path).metrics
    metric, lowest = BEATS_CHANCE[config_class(network).task]
    assert metrics[metric] > lowest

    on_gpu, on_cpu = (audioanom.load(tmp_path, device) for device in ("cuda", "cpu"))
    audio, tolerance = hum(4, seed=0), 0.03 if precision == "bf16-mixed" else 2e-3
    if is_detector:
        results = [model.score(audio, 8000).score for model in (on_gpu, on_cpu)]
    else:
        results = [
            [row.probability for row in model.classify(audio, 8000)] for model in (on_gpu, on_cpu)
        ]
    np.testing.assert_allclose(*results, rtol=tolerance, atol=tolerance)
