"""A model as one ONNX graph, from samples to scores, that runs without torch."""

import functools
import json
import logging
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from audioanom.errors import AudioanomError
from audioanom.files import replacing
from audioanom.inference.classifier import Classifier
from audioanom.inference.detector import Detector
from audioanom.inference.stages import all_at_once

OPSET = 20


class _Graph(nn.Module):
    """`function` as a module, which owns the weights that it uses."""

    def __init__(self, network: nn.Module | None, function: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.network, self._function = network, function

    def forward(self, audio: Tensor) -> Tensor:
        return self._function(audio)


def export_onnx(model: Detector | Classifier, path: Path) -> None:
    """`model` must be on the CPU. The graph is float32, whatever the model trained in."""
    try:
        import onnxscript  # noqa: F401
    except ImportError as error:
        raise AudioanomError("export needs the extra audioanom[onnx]") from error
    rate, free = model.sample_rate, torch.export.Dim.DYNAMIC
    about: dict[str, Any] = {"sample_rate": rate, "synthetic": model.settings.synthetic}
    if isinstance(model, Detector):
        if not model.scorer.exports_to_onnx:
            raise AudioanomError(f"{model.settings.network.name} cannot be exported to ONNX")
        model.scorer.bf16 = False
        graph = _Graph(model.scorer.network, functools.partial(all_at_once, model.scorer.stages()))
        example, axes, output = torch.randn(20 * rate + 1), {0: free}, "score"
        about |= {"frame_s": model.scorer.frame / rate, "threshold": model.threshold}
        about |= {"shortest_s": model.scorer.shortest / rate}
    else:
        graph = _Graph(model.network, lambda audio: model.activation(model.network(audio)))
        example, axes, output = (
            torch.randn(3, model.export_samples),
            {0: free, 1: free},
            "probability",
        )
        about |= {"labels": model.labels, "stretch_s": model.settings.stretch_s}
        about |= {"shortest_s": model.min_input_s}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            graph.eval(),
            (0.01 * example,),
            input_names=["audio"],
            output_names=[output],
            dynamic_shapes=(axes,),
            opset_version=OPSET,
            optimize=False,  # the optimizer would drop the floors under logarithms, as if zero
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this machine's paths
    program.model.metadata_props["audioanom"] = json.dumps(about)
    with replacing(path) as partial:
        partial.write_bytes(program.model_proto.SerializeToString())
