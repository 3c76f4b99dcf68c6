"""Fit every detector on every real recording and hard case, and print one table.

    make accuracy DATA=FOLDER

FOLDER holds machines/, fan/, scenes/, busy/, events/, noises/ and the build.py that mixes the
corpora. Each fit's results are kept in --output, so a second run only adds what is missing.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stderr
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import soundfile
import torch
from accuracy_cases import CHOSEN_ON, FLAWS, RATE, Case, Results, all_cases

import audioanom

MODELS = ("monitor", "dcase_ae", "wavenet", "cae")
Named = dict[str, Results]  # by a case's name


def run(case: Case, model: str, output: Path) -> None:
    folder, root = output / model / f"{case.kind}-{case.name}", case.train
    if (folder / "results.json").exists():
        return
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    torch.set_num_threads(1)
    if callable(root):
        soundfile.write(root := folder / "train.wav", case.train(), RATE, "FLOAT")
    keys = [f"model.name={model}", f"data.root={root}", f"output_dir={folder / 'run'}", *case.keys]
    with (folder / "log.txt").open("w") as log, redirect_stderr(log):
        fitted = audioanom.fit("monitor", *keys, "trainer.enable_progress_bar=false")
        with warnings.catch_warnings(action="ignore"):
            results = case.measure(audioanom.load(fitted.folder), fitted.metrics)
    (folder / "train.wav").unlink(missing_ok=True)
    (folder / "results.json").write_text(json.dumps({k: float(v) for k, v in results.items()}))
    print(model, case.kind, case.name, file=sys.stderr, flush=True)


def _run_numbered(number: int, model: str, data: Path, output: Path) -> None:
    run([*all_cases(data, output / "corpora")][number], model, output)


def total(cases: Named, key: str) -> float:
    return sum(one[key] for one in cases.values())


def mean_auc(cases: Named) -> str:
    return f"{np.mean([one['auc'] for one in cases.values()]):.3f}"


def lowest_auc(cases: Named) -> str:
    name = min(cases, key=lambda name: cases[name]["auc"])
    return f"{cases[name]['auc']:.3f}, {name}"


def share(part: str, whole: str) -> Callable[[Named], str]:
    return lambda cases: f"{total(cases, part) / total(cases, whole):.0%}"


def found_and_false(cases: Named) -> str:
    false_per_hour = total(cases, "false_events") / total(cases, "hours")
    return f"{share('found', 'events')(cases)}, {false_per_hour:.0f} false"


def most_false(cases: Named) -> str:
    rates = {name: one["false_events"] / one["hours"] for name, one in cases.items()}
    return f"{max(rates.values()):.0f}, {max(rates, key=rates.get)}"


def has_impacts(name: str) -> bool:
    return name.startswith(("valve", "slider"))


def is_unseen(name: str) -> bool:
    return name not in CHOSEN_ON


# A row's title, the kinds of case in it, a filter on their names, and its figure.
ROWS = [
    ("Machines: mean clip AUC", "machine", None, mean_auc),
    ("Fans and pumps: mean clip AUC", "machine", lambda name: not has_impacts(name), mean_auc),
    ("Valves and sliders: mean clip AUC", "machine", has_impacts, mean_auc),
    ("Their faulty clips found", "machine", has_impacts, share("faulty_flagged", "faulty")),
    (
        "Faulty clips of fans and pumps found",
        "machine",
        lambda name: not has_impacts(name),
        share("faulty_flagged", "faulty"),
    ),
    ("A fan that only confirms: clip AUC", "unseen", None, mean_auc),
    ("Machines: normal clips flagged", "machine", None, share("normal_flagged", "normal")),
    ("Bands moved by 3 to 8 dB: found", "machine", None, share("reshaped_flagged", "reshaped")),
    ("Field recordings: mean AUC", "dcase", None, mean_auc),
    ("Busy places: mean AUC", "busy", None, mean_auc),
    ("Busy places: lowest AUC", "busy", None, lowest_auc),
    ("Both, places that only confirm: mean AUC", "dcase busy", is_unseen, mean_auc),
    ("Both, 30 an hour asked: events found", "dcase busy", None, found_and_false),
    ("The most false alarms an hour", "dcase busy", None, most_false),
    ("50 to 140 s to train: +6 dB events found", "short", None, found_and_false),
    ("The same, places that only confirm", "short", is_unseen, found_and_false),
    ("A burst 34 dB up: found", "short", None, share("burst_found", "bursts")),
    ("Clicks stop or change rate: found", "rhythm", None, share("changes_found", "changes")),
    ("One click missing or doubled: found", "rhythm", None, share("slips_found", "slips")),
    ("Unchanged clicks: alarms", "rhythm", None, lambda c: f"{total(c, 'false_events'):.0f}"),
    *(
        (f"Rain, training flaw {flaw}: found", "flawed", flaw.__eq__, share("found", "events"))
        for flaw in FLAWS
    ),
    ("A whine after 30 clean minutes: found", "long", "clean".__eq__, found_and_false),
    ("The same with 3% of that whine in them", "long", "whine".__eq__, found_and_false),
]


def print_table(cases: list[Case], models: list[str], output: Path) -> None:
    print("| Measure |", " | ".join(f"`{model}`" for model in models), "|")
    print("|---" * (1 + len(models)) + "|")
    for title, kinds, wanted, figure in ROWS:
        chosen = [c for c in cases if c.kind in kinds.split() and (not wanted or wanted(c.name))]
        cells = []
        for model in models:
            files = {c.name: output / model / f"{c.kind}-{c.name}/results.json" for c in chosen}
            if chosen and all(file.exists() for file in files.values()):
                cells.append(figure({k: json.loads(file.read_text()) for k, file in files.items()}))
            else:
                cells.append("not run")
        print(f"| {title} |", " | ".join(cells), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--output", type=Path, default=Path("outputs/accuracy"))
    parser.add_argument("--models", nargs="+", default=MODELS)
    parser.add_argument("--kinds", nargs="*", help="fit only these kinds of case, such as machine")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    args = parser.parse_args()
    data, output = args.data.absolute(), args.output.absolute()
    if not (data / "machines").is_dir():
        sys.exit(f"{data} has no machines/ folder; give the data as make accuracy DATA=FOLDER")
    if not (corpora := output / "corpora").exists():
        subprocess.run([sys.executable, data / "build.py", output / "building"], check=True)
        (output / "building").rename(corpora)
    os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{output}/mlflow.db"
    cases = [*all_cases(data, corpora)]
    with ProcessPoolExecutor(args.jobs, get_context("spawn")) as pool:
        jobs = [
            pool.submit(_run_numbered, number, model, data, output)
            for model in args.models
            for number, case in enumerate(cases)
            if args.kinds is None or case.kind in args.kinds
        ]
        for job in jobs:
            job.result()
    print_table(cases, args.models, output)


if __name__ == "__main__":
    main()
