"""`audioanom classify`: a CSV row for each label of each stretch, and a summary by file."""

import csv
import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from audioanom.audio.faults import CLEAN
from audioanom.commands.batch import Batch, cell, listed_files, require_writable, table
from audioanom.errors import AudioanomError, FaultsFound, require_between, unknown
from audioanom.inference.classifier import SILENCE, Classifier
from audioanom.inference.model_file import PACKAGED_MODEL, load_every_scene, model_path
from audioanom.inference.summary import Summary, summarise

ANY = "any"


def classify(args: Namespace) -> None:
    model = args.model or PACKAGED_MODEL
    classifier, files = _open_classifier(model), listed_files(args.paths)
    labels = [*classifier.labels, SILENCE]
    unwanted = _unwanted(args.fail_on, labels)
    require_between("--tolerate", args.tolerate, 0, 1)
    require_writable([args.summary, args.report], [*files, model_path(model)])
    if args.report:
        from audioanom.report.diagnosis import DiagnosisReport  # only a report pays for it

        page = DiagnosisReport(classifier, args.model, args.channel)
    batch = Batch(
        files, lambda file: classifier.classify(file, channel=args.channel), classifier.device
    )
    rows, summaries = csv.writer(sys.stdout, lineterminator="\n"), {}
    rows.writerow(["file", "start_s", "end_s", "label", "probability"])
    for file, found in batch:
        name, summaries[file] = cell(file), summarise(found)
        rows.writerows(
            [name, f"{one.start_s:.3f}", f"{one.end_s:.3f}", one.label, f"{one.probability:.4f}"]
            for one in found
        )
        if args.report:
            page.add(file, found, summaries[file])
    if args.summary:
        _write_summaries(args.summary, files, summaries, labels)
    if args.report:
        page.write(args.report, batch.failures)
    batch.require_all("classified")
    _require_none(unwanted, args.tolerate, summaries)


def _open_classifier(model: Path) -> Classifier:
    classifier = load_every_scene(model)
    if not isinstance(classifier, Classifier):
        raise AudioanomError(f"{model} is a detector; classify needs a classifier")
    if classifier.settings.synthetic:
        print("This model was trained on synthetic speech.", file=sys.stderr)
    return classifier


def _unwanted(given: Sequence[str], labels: Sequence[str]) -> set[str]:
    names = {name.strip().lower() for text in given for name in text.split(",")}
    for name in sorted(names - {ANY, *labels}):
        raise unknown("--fail-on label", name, [ANY, *labels])
    return names - {ANY} | ({*labels} - {CLEAN, SILENCE} if ANY in names else set())


def _write_summaries(
    path: Path, files: Sequence[Path], summaries: dict[Path, Summary], labels: Sequence[str]
) -> None:
    with table(path, ["file", "seconds", "verdict", "faulty", *labels]) as rows:
        for file in files:
            if summary := summaries.get(file):
                shares = [summary.faulty_share, *(summary.shares.get(one, 0) for one in labels)]
                about = [cell(file), f"{summary.seconds:.3f}", summary.verdict]
                rows.writerow([*about, *map("{:.4f}".format, shares)])
            else:
                rows.writerow([cell(file), "", "error", "", *[""] * len(labels)])


def _require_none(unwanted: set[str], tolerated: float, summaries: dict[Path, Summary]) -> None:
    failing = {
        file: found
        for file, summary in summaries.items()
        if (
            found := [
                k for k, share in summary.shares.items() if k in unwanted and share > tolerated
            ]
        )
    }
    if failing:
        file, labels = next(iter(failing.items()))
        raise FaultsFound(
            f"{len(failing)} of {len(summaries)} files fail, first {file}: {', '.join(labels)}"
        )
