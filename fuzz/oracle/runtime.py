"""Runs a model in ONNX Runtime and records the type and shape of every top-level value."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
from numpy.typing import NDArray

from fuzz.oracle.formula import Sizes

Array = NDArray[Any]
Feeds = Mapping[str, Array]


class RuntimeRefusalError(Exception):
    """ONNX Runtime did not load the model, or did not finish a run."""


@dataclass(frozen=True)
class Tensor:
    dtype: str
    shape: tuple[int, ...]

    @staticmethod
    def of(array: Array) -> "Tensor":
        return Tensor(array.dtype.name, array.shape)

    def __str__(self) -> str:
        return f"{self.dtype} {list(self.shape)}"


@dataclass(frozen=True)
class Run:
    """One run at `sizes`: what it made, or ONNX Runtime's message if it failed."""

    sizes: Sizes
    tensors: Mapping[str, Tensor] = field(default_factory=dict)
    sequences: Mapping[str, list[Tensor]] = field(default_factory=dict)
    error: str | None = None

    @property
    def failed_operator(self) -> str:
        """The innermost operator that the error names."""
        return ["", *re.findall(r"while running (\w+) node", self.error or "")][-1]


@cache
def _options() -> Any:
    ort.set_default_logger_severity(4)
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    # Buffers are planned from onnx's inferred shapes; where those are wrong, a good run would fail.
    options.enable_mem_pattern = False
    options.enable_mem_reuse = False
    options.enable_cpu_mem_arena = False
    return options


def load(model: onnx.ModelProto) -> Any:
    """An InferenceSession that runs the graph as it is written."""
    try:
        return ort.InferenceSession(
            model.SerializeToString(), _options(), ["CPUExecutionProvider"], enable_fallback=False
        )
    except Exception as error:  # Its error classes share no other base.
        raise RuntimeRefusalError(str(error)) from error


def execute(session: Any, feeds: Feeds, names: list[str] | None = None) -> list[Any]:
    try:
        return list(session.run(names, feeds))
    except Exception as error:
        raise RuntimeRefusalError(str(error)) from error


def produced(nodes: Iterable[onnx.NodeProto]) -> list[str]:
    return [name for node in nodes for name in node.output if name]


def _dtype_beyond_numpy(type_text: str) -> str | None:
    """The name of a tensor type that ONNX Runtime cannot hand to NumPy, such as bfloat16."""
    match = re.fullmatch(r"tensor\((bfloat16|float[468]e\w+|u?int[24])\)", type_text)
    if not match:
        return None
    number = onnx.TensorProto.DataType.Value(match[1].upper())
    return str(onnx.helper.tensor_dtype_to_np_dtype(number).name)


class ExposedModel:
    """A session in which every top-level value is an output."""

    def __init__(self, model: onnx.ModelProto) -> None:
        exposed = onnx.ModelProto()
        exposed.CopyFrom(model)
        graph = exposed.graph
        del graph.value_info[:]
        del graph.output[:]
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in produced(graph.node))
        self._session = load(exposed)
        types = {out.name: _dtype_beyond_numpy(out.type) for out in self._session.get_outputs()}
        self._plain = [name for name, dtype in types.items() if dtype is None]
        self._narrow = {name: dtype for name, dtype in types.items() if dtype is not None}

    def run(self, sizes: Sizes, feeds: Feeds) -> Run:
        try:
            results = execute(self._session, feeds, self._plain) if self._plain else []
            tensors = self._narrow_tensors(feeds) if self._narrow else {}
        except RuntimeRefusalError as error:
            return Run(sizes, error=str(error))
        sequences = {}
        for name, result in [*feeds.items(), *zip(self._plain, results, strict=True)]:
            if isinstance(result, np.ndarray):
                tensors[name] = Tensor.of(result)
            elif isinstance(result, list) and all(isinstance(x, np.ndarray) for x in result):
                sequences[name] = [Tensor.of(item) for item in result]
        return Run(sizes, tensors, sequences)

    def _narrow_tensors(self, feeds: Feeds) -> dict[str, Tensor]:
        try:
            wrapped = {name: ort.OrtValue.ortvalue_from_numpy(x) for name, x in feeds.items()}
            results = self._session.run_with_ort_values(list(self._narrow), wrapped)
        except Exception as error:
            raise RuntimeRefusalError(str(error)) from error
        return {
            name: Tensor(dtype, tuple(result.shape()))
            for (name, dtype), result in zip(self._narrow.items(), results, strict=True)
        }
