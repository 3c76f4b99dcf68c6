import pytest
import soundfile
from conftest import hum, with_whistles

import audioanom


@pytest.mark.slow
def test_training_lowers_the_error_on_normal_audio_so_that_a_whistle_stands_out(tmp_path):
    soundfile.write(tmp_path / "normal.wav", hum(60, seed=0), 8000)
    keys = [f"data.root={tmp_path}/normal.wav", "data.batch_size=32", "scoring.bands=32"]
    keys += ["trainer.max_epochs=8", "trainer.precision=32", "trainer.accelerator=cpu"]
    untrained, trained = (
        audioanom.load(audioanom.fit("dcase_ae", *keys, f"optimizer.lr={lr}").folder)
        for lr in (1e-12, 1e-2)
    )
    errors = [one.scorer.calibration["usual_error"] for one in (untrained, trained)]
    assert errors[1] < errors[0] / 20
    (event,) = trained.detect(with_whistles(hum(20, seed=1), 8), 8000)
    assert (event.onset_s, event.offset_s) == pytest.approx((8, 9), abs=0.2)
