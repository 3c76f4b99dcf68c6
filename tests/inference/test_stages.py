import numpy as np
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from audioanom.inference.stages import Stage, run_through


@settings(derandomize=True, database=None, deadline=None)
@given(
    length=st.integers(1, 60),
    cuts=st.lists(st.integers(0, 60), max_size=6),
    before=st.integers(0, 7),
    after=st.integers(0, 7),
    step=st.integers(1, 4),
    chunk=st.integers(1, 20),
)
def test_any_blocks_give_each_item_once_with_its_context(length, cuts, before, after, step, chunk):
    def context(data, wanted):
        """The first and last item within reach of each wanted one."""
        assert wanted.start % step == data[wanted.start] % step == 0
        assert wanted.stop - wanted.start < chunk + 2 * step
        places = torch.arange(wanted.start, wanted.stop)[:, None] + torch.tensor([-before, after])
        return data[places.clamp(0, len(data) - 1)]

    blocks = np.split(np.arange(length), sorted(cuts))
    found = torch.cat([*run_through([Stage(context, before, after, step, chunk)], blocks)])
    assert found.tolist() == [
        [max(0, n - before), min(length - 1, n + after)] for n in range(length)
    ]


def test_output_waits_only_for_its_context_and_old_input_is_let_go():
    held = []
    stage = Stage(lambda data, wanted: held.append(len(data)) or data[wanted], before=3, after=2)
    outputs = [[*map(int, stage.push([torch.tensor([n])], last=False))] for n in range(50)]
    assert outputs == [[], [], *([n] for n in range(48))]
    assert torch.cat(stage.push([], last=True)).tolist() == [48, 49]
    assert max(held) == 3 + 1 + 2
