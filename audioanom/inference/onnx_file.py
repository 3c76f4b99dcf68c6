"""Reading an exported file, and running its parts in ONNX Runtime.

The file's graph calls a function for each part: a detector's stages, or a classifier's network.
For each part the metadata holds a model of one node, which calls that function alone. So a part
needs no copy of its weights, and is loaded without the rest.
"""

import base64
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from audioanom.errors import AudioanomError, first_line

FORMAT_VERSION = 2
PUBLIC_KEY, RUNTIME_KEY = "audioanom", "audioanom.runtime"  # of the metadata
METADATA_FIELD, FUNCTION_FIELD = 14, 25  # of ONNX's ModelProto
VARINT, LENGTH_PREFIXED = 0, 2  # protobuf's wire types, of which ModelProto has no others


class Part:
    """It may be pickled, and may be used in a forked process that asks for one thread."""

    def __init__(self, model: bytes) -> None:
        self._model = model
        self._sessions: dict[int, Any] = {}

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return Part, (self._model,)

    def run(self, inputs: dict[str, np.ndarray], threads: int = 1) -> list[np.ndarray]:
        return self.session(threads).run(None, inputs)

    def session(self, threads: int = 1) -> Any:
        import onnxruntime

        if threads not in self._sessions:
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads, options.log_severity_level = threads, 4
            options.enable_mem_pattern = False  # it would keep a plan for every length of input
            options.add_session_config_entry("session.intra_op.allow_spinning", "0")
            try:
                self._sessions[threads] = onnxruntime.InferenceSession(
                    self._model, options, ["CPUExecutionProvider"], enable_fallback=False
                )
            except Exception as error:  # its errors have no common class
                raise ValueError(first_line(error)) from error
        return self._sessions[threads]


def read_onnx_file(path: Path) -> tuple[dict[str, Any], list[Part]]:
    """What `export` wrote for the runtime, and the parts in order."""
    metadata, functions = {}, []
    for field in _fields(path.read_bytes()):
        if field.number == METADATA_FIELD:
            key, value = (one.value.decode() for one in _fields(field.value))
            metadata[key] = value
        elif field.number == FUNCTION_FIELD:
            functions.append(field.whole)
    if PUBLIC_KEY not in metadata:
        raise ValueError("it lacks the metadata that audioanom export writes")
    if RUNTIME_KEY not in metadata:
        raise AudioanomError(f"{path} is from an earlier audioanom: export its model again")
    about = json.loads(metadata[RUNTIME_KEY], object_hook=_decoded)
    if about["format_version"] > FORMAT_VERSION:
        raise AudioanomError(f"{path} is from a later audioanom: upgrade this one")
    # Protobuf merges messages that are joined.
    pairs = zip(about["callers"], functions, strict=True)
    return about, [Part(caller.tobytes() + function) for caller, function in pairs]


def encoded(array: np.ndarray) -> dict[str, Any]:
    """As a value of JSON."""
    data = base64.b64encode(array.tobytes()).decode()
    return {"dtype": array.dtype.str, "shape": array.shape, "base64": data}


def _decoded(value: dict[str, Any]) -> Any:
    if "base64" not in value:
        return value
    return np.frombuffer(base64.b64decode(value["base64"]), value["dtype"]).reshape(value["shape"])


class _Field(NamedTuple):
    number: int
    value: bytes
    whole: bytes  # with its key and length


def _fields(message: bytes) -> Iterator[_Field]:
    """Those of a protobuf message. The library that reads them all is as large as the runtime."""
    at = 0

    def varint() -> int:
        nonlocal at
        value = 0
        for shift in range(0, 70, 7):
            value, at = value | (message[at] & 0x7F) << shift, at + 1
            if message[at - 1] < 0x80:
                break
        return value

    while at < len(message):
        start, (number, wire_type), size = at, divmod(varint(), 8), varint()
        if wire_type == VARINT:
            continue
        if wire_type != LENGTH_PREFIXED or (at := at + size) > len(message):
            raise ValueError("it is cut short, or is not ONNX")
        yield _Field(number, message[at - size : at], message[start:at])
