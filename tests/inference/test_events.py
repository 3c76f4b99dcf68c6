import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from audioanom import AudioanomError
from audioanom.inference.events import Event, EventFinder, Frames, Onset, find_events
from audioanom.inference.threshold import calibrated_threshold


def frames(scores, first=0, frame_s=0.0625):
    starts = (first + np.arange(len(scores))) * frame_s
    return Frames(starts, starts + frame_s, np.array(scores, float))


def spans(scores):
    return [(e.onset_s * 16, e.offset_s * 16) for e in find_events(frames(scores), threshold=2)]


def test_an_event_starts_at_the_threshold_and_lasts_until_the_release():
    assert spans([1, 1.9, 1.9, 2, 3, 1.8, 1.75, 1.6, 1.9]) == [(3, 7)]
    assert find_events(frames([1, 2, 5, 3]), 2) == [Event(1 / 16, 4 / 16, 5, 2 / 16)]


def test_a_single_frame_is_dropped_and_near_events_merge():
    assert spans([1, 9, 1, 1]) == []
    assert spans([3, 3, *[1] * 16, 3, 3]) == [(0, 20)]
    assert spans([3, 3, *[1] * 17, 3, 3]) == [(0, 2), (19, 21)]


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.tuples(st.sampled_from([1, 1.8, 3]), st.integers(1, 20))), st.integers(1, 30))
def test_any_split_gives_the_same_announced_events(runs, size):
    scores = [score for score, count in runs for _ in range(count)]
    finder, news = EventFinder(2), []
    for at in range(0, len(scores), size):
        news += finder.push(frames(scores[at : at + size], at))
    news += finder.finish()
    events = find_events(frames(scores), 2)
    assert news == [one for event in events for one in (Onset(event.onset_s), event)]
    for index in range(len(scores) - 1):
        if scores[index] == scores[index + 1] == 3:
            assert sum(e.onset_s <= index / 16 < e.offset_s for e in events) == 1


def test_a_threshold_must_be_a_number():
    with pytest.raises(AudioanomError, match="finite"):
        EventFinder(float("nan"))


def bumpy(hours, seed):
    """A bump every 4 s, of exponential height in the logarithm."""
    heights = np.random.default_rng(seed).exponential(0.1, int(900 * hours))
    return frames(np.exp(np.outer(heights, [0, 1, 1, *[0] * 13])).ravel(), frame_s=0.25)


@pytest.mark.parametrize("hours", [0.15, 12])
@pytest.mark.parametrize("per_hour", [1, 30])
def test_the_threshold_gives_the_rate_asked_for_even_from_minutes(hours, per_hour):
    thresholds = np.array([calibrated_threshold([bumpy(hours, n)], per_hour) for n in range(30)])
    true_rates = 900 * np.exp(-np.log(thresholds) / 0.1)
    assert (0.7 if hours > 10 else 0.25) * per_hour < true_rates.mean() < 1.4 * per_hour


@pytest.mark.parametrize("scores", [[1.0], [1.0] * 500, [1, 2, 1]])
def test_little_or_unvarying_audio_gives_a_threshold_above_it(scores):
    assert max(scores) < calibrated_threshold([frames(scores)], 1) < np.inf
