"""A detector's metrics: over windows, over clips, and over events."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from audioanom.audio.windows import WINDOW_S
from audioanom.data.recordings import Recording
from audioanom.inference.events import Event
from audioanom.run_folder import Metrics
from audioanom.training import metrics

Numbers = dict[str, float | None]
COUNTS = ("windows", "anomalous_windows", "clips", "events", "false_events", "hours")


@dataclass(frozen=True)
class Scored:
    recording: Recording
    scores: np.ndarray  # for each window, like the next two
    paper_scores: np.ndarray | None
    events: np.ndarray  # an index into the labelled events, or -1
    clip_score: float  # the mean over frames
    alarms: list[Event] | None  # None without a threshold


@dataclass(frozen=True)
class Items:
    """What a ROC curve ranks, with an array for each file."""

    scores: list[np.ndarray]
    labels: list[np.ndarray]
    paper_scores: np.ndarray | None = None


def ranked_items(scored: Sequence[Scored]) -> Items:
    """Windows, unless whole clips are all that is labelled."""
    if not (timed := _timed(scored)):
        return _clips(scored)
    paper_scores = [one.paper_scores for one in timed if one.paper_scores is not None]
    return Items(
        [one.scores for one in timed],
        [one.events >= 0 for one in timed],
        np.concatenate(paper_scores) if paper_scores else None,
    )


def measure_scenes(scenes: Mapping[str, Sequence[Scored]], prefix: str, seed: int) -> Metrics:
    """With several scenes, each is ranked apart; counts are summed, and the rest averaged."""
    each = {name: _measure(scored, seed) for name, scored in scenes.items() if scored}
    results: Numbers = {}
    for key in dict.fromkeys(key for one in each.values() for key in one):
        values = [value for one in each.values() if (value := one.get(key)) is not None]
        results[key] = sum(values) if key in COUNTS else float(np.mean(values)) if values else None
    if len(each) > 1:
        results |= {"auc_ci_low": None, "auc_ci_high": None}
        for key in results.keys() & {"auc", "auc_paper"}:
            results |= {f"{key}_by_scene/{name}": one.get(key) for name, one in each.items()}
    results |= _events([one for scored in scenes.values() for one in scored])
    return {f"{prefix}/{name}": value for name, value in results.items()}


def _measure(scored: Sequence[Scored], seed: int) -> Numbers:
    items, results = ranked_items(scored), _by_machine(scored)
    scores, labels = np.concatenate(items.scores), np.concatenate(items.labels)
    overall = {"auc": results["clip_auc"], "partial_auc": results["clip_partial_auc"]}
    if timed := _timed(scored):
        overall = _areas(scores, labels)
        results |= {"windows": len(labels), "anomalous_windows": int(labels.sum())}
        results |= _by_event_group(timed, scores[~labels])
    low, high = None, None
    if not scored[0].recording.labelled.machine:  # a mean over machines has no such interval
        low, high = metrics.interval(metrics.auc, [items.scores, items.labels], seed)
    overall |= {"auc_ci_low": low, "auc_ci_high": high, "pr_auc": metrics.pr_auc(scores, labels)}
    if items.paper_scores is not None:
        overall["auc_paper"] = metrics.auc(items.paper_scores, labels)
    return overall | results


def _timed(scored: Sequence[Scored]) -> list[Scored]:
    """The recordings whose every window has a label, if they are the ones to rank."""
    timed = [one for one in scored if not one.recording.labelled.anomalous_clip]
    has_events = any(one.recording.labelled.events for one in timed)
    return timed if has_events or len(timed) == len(scored) else []


def _clips(scored: Sequence[Scored]) -> Items:
    labels = [np.array([not one.recording.labelled.is_normal]) for one in scored]
    return Items([np.array([one.clip_score]) for one in scored], labels)


def _areas(scores: np.ndarray, labels: np.ndarray) -> Numbers:
    partial = metrics.auc(scores, labels, metrics.MAX_FPR)
    return {"auc": metrics.auc(scores, labels), "partial_auc": partial}


def _by_machine(scored: Sequence[Scored]) -> Numbers:
    results: Numbers = {"clips": len(scored)}
    areas = {}
    for machine in sorted({one.recording.labelled.machine for one in scored}):
        clips = _clips([one for one in scored if one.recording.labelled.machine == machine])
        areas[machine] = _areas(np.concatenate(clips.scores), np.concatenate(clips.labels))
    for key in ("auc", "partial_auc"):
        values = [value for one in areas.values() if (value := one[key]) is not None]
        results[f"clip_{key}"] = float(np.mean(values)) if values else None
        results |= {f"{key}_by_machine/{name}": one[key] for name, one in areas.items() if name}
    return results


def _by_event_group(timed: Sequence[Scored], normal: np.ndarray) -> Numbers:
    groups = defaultdict(list)
    for one in timed:
        for index, event in enumerate(one.recording.labelled.events):
            scores = one.scores[one.events == index]
            groups[f"auc_by_class/{event.label}"].append(scores)
            if event.ebr_db is not None:
                groups[f"auc_by_ebr/{event.ebr_db:g}dB"].append(scores)
    against = {group: np.concatenate([normal, *parts]) for group, parts in sorted(groups.items())}
    return {g: metrics.auc(s, np.arange(len(s)) >= len(normal)) for g, s in against.items()}


def _events(scored: Sequence[Scored]) -> Numbers:
    """An event is found when an alarm overlaps it, and an alarm that overlaps none is false."""
    found: list[bool] = []
    false, hours = 0, 0.0
    for one in scored:
        labelled = one.recording.labelled
        if one.alarms is None:
            return {}
        if labelled.anomalous_clip:
            found.append(bool(one.alarms))
            continue
        alarms = np.array([(a.onset_s, a.offset_s) for a in one.alarms]).reshape(-1, 1, 2)
        spans = np.array(labelled.spans).reshape(1, -1, 2)
        overlaps = (alarms[..., 0] <= spans[..., 1]) & (spans[..., 0] <= alarms[..., 1])
        found += map(any, overlaps.T)
        false += int((~overlaps.any(axis=1)).sum())
        hours += len(one.scores) * WINDOW_S / 3600
    results: Numbers = {"events": len(found), "false_events": false, "hours": hours}
    results["events_found"] = float(np.mean(found)) if found else None
    results["false_events_per_hour"] = false / hours if hours else None
    return results if scored else {}
