"""The commands and links in the README and the docs."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from conftest import ROOT, hum, with_whistles

from audioanom.cli import main, parse_arguments
from audioanom.config.loading import find_config, load_config
from audioanom.training.sweeps.grid import load_sweep

PAGES = [
    ROOT / "README.md",
    ROOT / "audioanom/pretrained/README.md",
    *sorted((ROOT / "docs").glob("*.md")),
]
COMMAND = re.compile(r"(?:\baudioanom[ .]|slurm\.sh |trainer )((?:[a-z]+) (?:--|[\w\"']).*)")
QUICK = ["trainer.max_epochs=1", "trainer.limit_train_batches=3", "trainer.limit_val_batches=1"]


def commands(page):
    for block in re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL):
        for match in COMMAND.finditer(block.replace("\\\n", "")):
            yield shlex.split(match[1], comments=True)


@pytest.fixture
def places(corpus, speech, tmp_path, monkeypatch):
    """The files and folders that the examples name."""
    monkeypatch.chdir(tmp_path)
    for name, target in {"DCASE": corpus, "SCENES": corpus, "MACHINES": corpus}.items():
        Path(name).symlink_to(target)
    for name in ("TIMIT", "SPEECH", "BACKGROUNDS", "interviews"):
        Path(name).symlink_to(speech)
    for folder in ("recordings/normal", "outputs/my-run", "FAN"):
        Path(folder).mkdir(parents=True)
    shutil.copy(find_config("monitor"), "outputs/my-run/config.yaml")
    soundfile.write("recordings/normal/day.wav", hum(40, seed=0), 8000)
    for name in ("last_night.wav", "recording.wav"):
        soundfile.write(name, with_whistles(hum(10, seed=1), 5), 8000)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_is_accepted_and_every_link_leads_somewhere(page, places):
    for words in commands(page):
        args = parse_arguments([word.replace("=/data", "=DCASE") for word in words])
        if args.command in ("fit", "sweep"):
            load = load_config if args.command == "fit" else load_sweep
            load(find_config(args.config), args.overrides)
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text()):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings
            ]


@pytest.mark.slow
def test_the_readmes_commands_and_the_python_examples_run(
    places, tmp_path_factory, monkeypatch, capsys
):
    store = tmp_path_factory.getbasetemp() / "work0/mlruns/mlflow.db"  # creating one is slow
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{store}")
    for words in commands(ROOT / "README.md"):
        assert main(words + QUICK * (words[0] == "fit")) == 0
    assert "Score over time" in Path("last_night.html").read_text()
    assert "recording.wav,0.000,2.000," in capsys.readouterr().out
    for page in ("monitoring.md", "diagnosing.md"):
        text = (ROOT / "docs" / page).read_text()
        (example,) = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
        exec(example, {"blocks": np.zeros((3, 48000))})
        assert capsys.readouterr().out
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/runs.md").read_text(), re.DOTALL)
    exec(example, {})
    assert "outputs/monitor-" in capsys.readouterr().out
