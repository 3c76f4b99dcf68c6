import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from audioanom.audio.windows import (
    WINDOW_S,
    normal_runs,
    window_count,
    window_events,
    window_length,
    window_start,
)


def span(first_sample, stop_sample):
    return first_sample / 44100, stop_sample / 44100


# Windows begin at samples 0, 4096, 8192, 12288 and 16384.
@pytest.mark.parametrize(
    ("event", "anomalous", "normal"),
    [
        (span(4096, 8192), [1], [0, 2, 3, 4]),  # exactly one window
        (span(4095, 8193), [1], [3, 4]),  # a sample more each side touches both neighbours
        (span(6144, 8192), [], [0, 2, 3, 4]),  # exactly half is not most
        (span(6143, 8192), [1], [0, 2, 3, 4]),  # 2049 samples are
        (span(7000, 9400), [], [0, 3, 4]),  # 1192 and 1208 samples
        (span(2000, 14400), [0, 1, 2, 3], [4]),  # 2096 in the first, 2112 in the last
        (span(100, 110), [], [1, 2, 3, 4]),
        (span(18000, 30000), [4], [0, 1, 2, 3]),  # runs past the end
    ],
)
def test_windows_worked_out_on_paper(event, anomalous, normal):
    assert [i for i, found in enumerate(window_events([event], 5)) if found == 0] == anomalous
    assert [i for run in normal_runs([event], 5) for i in run] == normal


def test_no_event_and_two_events():
    assert window_events([], 3).tolist() == [-1, -1, -1]
    assert normal_runs([], 3) == [range(3)]
    events = [span(0, 4000), span(8200, 12000)]
    assert window_events(events, 4).tolist() == [0, -1, 1, -1]
    assert normal_runs(events, 4) == [range(1, 2), range(3, 4)]


@pytest.mark.parametrize("rate", [8000, 11025, 16000, 44100, 48000])
def test_the_grid_is_the_same_at_every_rate(rate):
    assert window_count(30 * rate, rate) == 322  # the paper's 37,352 test windows are 116 files
    assert window_start(321, rate) / rate == pytest.approx(321 * 4096 / 44100, abs=1 / rate)


@settings(derandomize=True, database=None, deadline=None)
@given(st.integers(0, 10**9), st.integers(4000, 192000))
def test_windows_never_overlap_and_all_fit_at_any_rate(samples, rate):
    count, length = window_count(samples, rate), window_length(rate)
    assert window_start(count - 1, rate) + length <= min(samples, window_start(count, rate))
    assert window_start(count + 1, rate) >= samples


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.tuples(st.floats(0, 5), st.floats(0.001, 2)), max_size=4))
def test_normal_runs_are_exactly_the_windows_that_touch_no_event(starts_and_lengths):
    events = [(start, start + length) for start, length in starts_and_lengths]
    touched = {
        index
        for index in range(50)
        for onset, offset in events
        if min(index + 1, offset / WINDOW_S) - max(index, onset / WINDOW_S) > 5e-10
    }
    assert {index for run in normal_runs(events, 50) for index in run} == set(range(50)) - touched
