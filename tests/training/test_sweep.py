import csv
import json

import pytest
from conftest import QUICK, TINY, Run, mlflow_run

from audioanom.cli import main
from audioanom.config.loading import find_config
from audioanom.training.sweeps import paper, results, workers
from audioanom.training.sweeps.grid import load_sweep


def table(folder):
    return list(csv.DictReader((folder / "results.csv").read_text().splitlines()))


@pytest.mark.slow
def test_a_sweep_outlives_a_failure_shares_its_cells_and_skips_finished_ones(
    corpus, tmp_path, capsys
):
    keys = [
        *QUICK,
        *TINY["cae"],
        "trainer.max_epochs=1",
        f"data.root={corpus}",
        f"output_dir={tmp_path}",
    ]
    command = ["sweep", "--config", "cae_beach", *keys]
    assert main([*command, "grid.data.scene=[=moon,beach]"]) == 1
    out, err = capsys.readouterr()
    assert "unknown data.scene '=moon'" in err
    auc = Run(tmp_path / "scene=beach").metrics["test/auc"]
    assert f"| beach | {auc:.3f} |" in out
    rows = [(row["data.scene"], row["status"], row["test/auc"]) for row in table(tmp_path)]
    assert rows == [("'=moon", "failed", ""), ("beach", "finished", str(auc))]
    client, parent = mlflow_run(tmp_path)
    assert parent.info.status == "FAILED"
    assert (
        mlflow_run(tmp_path / "scene=beach")[1].data.tags["mlflow.parentRunId"]
        == parent.info.run_id
    )
    assert "results.png" in {
        artifact.path for artifact in client.list_artifacts(parent.info.run_id)
    }

    with workers.lock(load_sweep(find_config("cae_beach"), [*keys, "grid.seed=1"]), "scene=park"):
        assert main([*command, "grid.data.scene=[beach,park]"]) == 0  # another task has the park
    assert [row["status"] for row in table(tmp_path)] == ["finished", "pending"]
    assert mlflow_run(tmp_path)[1].info.status == "RUNNING"
    assert main([*command, "grid.data.scene=every"]) == 0
    assert "Fitting" not in capsys.readouterr().err
    assert mlflow_run(tmp_path)[1].info.status == "FINISHED"

    assert main([*command, "grid.data.scene=beach", "seed=5"]) == 1
    assert "not made with seed=5" in capsys.readouterr().err
    assert table(tmp_path)[0]["test/auc"] == ""


@pytest.mark.parametrize(("name", "cells"), [("scenes", 2), ("snr", 30), ("dilation", 7)])
def test_the_papers_sweeps_load_and_show_its_figures_only_for_its_data(
    name, cells, corpus, speech, tmp_path, monkeypatch
):
    keys = [f"data.root={corpus if name == 'scenes' else speech}", f"output_dir={tmp_path}"]
    sweep = load_sweep(find_config(f"paper/sweep_{name}"), keys)
    assert len({cell.load().to_yaml() for cell in sweep.cells}) == cells
    first = tmp_path / sweep.cells[0].name
    first.mkdir()
    (first / "config.yaml").write_text(sweep.cells[0].load().to_yaml())
    (first / "metrics.json").write_text(json.dumps({"data": "somewhere", sweep.metric: 0.25}))
    if name == "dilation":
        (first / "confusion.csv").write_text(",a,b\na,3,1\nb,0,4\n")
    written = results.write_results(sweep, results.finished_cells(sweep), {})
    assert (tmp_path / "confusions.png" in written) == (name == "dilation")
    assert "| 0.250 |" in (tmp_path / "results.md").read_text()

    monkeypatch.setattr(paper, "DCASE_SIZE", (1, 6))
    monkeypatch.setattr(paper, "TIMIT_SIZE", (10, 20))
    results.write_results(sweep, results.finished_cells(sweep), {})
    figure = {"scenes": 0.69, "snr": 0.708, "dilation": 0.486}[name]
    assert f"| 0.250 (paper {figure}) |" in (tmp_path / "results.md").read_text()


def test_each_job_gets_a_gpu_of_those_visible(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    monkeypatch.setattr(workers.torch.cuda, "device_count", lambda: 2)
    sweep = load_sweep(find_config("paper/sweep_snr"), [])
    for jobs, gpus in ((None, "35"), (4, "3535")):
        assert (
            "".join(e["CUDA_VISIBLE_DEVICES"] for e in workers._environments(sweep, jobs)) == gpus
        )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["sweep", "--config", "cae_beach"], "values to try"),
        (["sweep", "--config", "paper/sweep_snr", "data.rooot=x"], "'data.rooot'"),
        (["sweep", "--config", "cae_beach", "grid.seed=[1"], "not valid YAML"),
        (["fit", "--config", "paper/sweep_snr"], "is a sweep"),
    ],
)
def test_mistakes_stop_a_sweep_before_it_starts(arguments, cause, fails):
    assert cause in fails(*arguments)
