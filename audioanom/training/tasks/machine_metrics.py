"""Clip metrics for each machine apart, and the official score of DCASE 2021 to 2025 Task 2."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import harmonic_mean

import numpy as np

from audioanom.data.annotations import LabelledFile
from audioanom.training import metrics

Numbers = dict[str, float | None]
ScoredClip = tuple[LabelledFile, float]
DOMAINS = ("source", "target")


def by_machine(clips: Sequence[ScoredClip]) -> dict[str, Numbers]:
    """The clips are of one scene. Outside the machine corpora, all have the empty machine id."""
    machines = defaultdict(list)
    for clip in clips:
        machines[clip[0].machine].append(clip)
    return {machine: _measure(machines[machine]) for machine in sorted(machines)}


def official_score(machines: Sequence[Numbers]) -> Numbers:
    """The harmonic mean of every machine's AUC in each domain, and its partial AUCs."""
    if not any("auc_source" in one for one in machines):
        return {}
    terms = []
    for one in machines:
        partial = [f"partial_auc_{domain}" for domain in DOMAINS]
        keys = [f"auc_{domain}" for domain in DOMAINS]
        terms += [
            one.get(key) for key in keys + (partial if partial[0] in one else ["partial_auc"])
        ]
    defined = [term for term in terms if term is not None]
    return {"official_score": harmonic_mean(defined) if defined == terms else None}


def _measure(clips: Sequence[ScoredClip]) -> Numbers:
    scores = np.array([score for _, score in clips])
    labels = np.array([not labelled.is_normal for labelled, _ in clips])
    results = metrics.areas(scores, labels) | {"pr_auc": metrics.pr_auc(scores, labels)}
    domains = np.array([labelled.domain for labelled, _ in clips])
    for domain in DOMAINS if any(domains) else ():
        if clips[0][0].has_domain_test_set:  # 2021
            areas = metrics.areas(scores[domains == domain], labels[domains == domain])
            results |= {f"{key}_{domain}": value for key, value in areas.items()}
        else:  # its normal clips against the anomalies of both domains
            kept = (domains == domain) | labels
            results[f"auc_{domain}"] = metrics.auc(scores[kept], labels[kept])
    return results
