"""A small aid for writing ONNX graphs in the manner of PyTorch's exporter."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

import onnx
from onnx import TensorProto, helper, numpy_helper

Axes = Sequence[int | str]


class Sketch:
    """Names nodes after the current `scope`: /up.0/Concat, /up.0/Concat_1."""

    def __init__(self, name: str) -> None:
        self.graph = onnx.GraphProto(name=name)
        self.scope = ""
        self._uses: Counter[str] = Counter()

    def _fresh_name(self, stem: str) -> str:
        name = f"{self.scope}/{stem}"
        self._uses[name] += 1
        return name if self._uses[name] == 1 else f"{name}_{self._uses[name] - 1}"

    def input(self, name: str, axes: Axes, dtype: int = TensorProto.FLOAT) -> str:
        self.graph.input.append(helper.make_tensor_value_info(name, dtype, axes))
        return name

    def output(self, name: str, value: str, rank: int) -> None:
        """States no sizes, so that every size that a tool prints is one that it derived."""
        node = helper.make_node("Identity", [value], [name], self._fresh_name("Identity"))
        self.graph.node.append(node)
        unknown = [None] * rank
        self.graph.output.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, unknown))

    def weight(self, *dims: int) -> str:
        """Small values that are the same on every machine."""
        name = self._fresh_name("weight")
        values = (np.arange(math.prod(dims)) * 7 % 31 - 15).astype(np.float32) / 256
        self.graph.initializer.append(numpy_helper.from_array(values.reshape(dims), name))
        return name

    def op(self, op_type: str, *inputs: str, **attributes: object) -> str:
        name = self._fresh_name(op_type)
        node = helper.make_node(op_type, inputs, [f"{name}_output_0"], name)
        node.attribute.extend(helper.make_attribute(*item) for item in sorted(attributes.items()))
        self.graph.node.append(node)
        return f"{name}_output_0"

    def constant(self, value: float | Sequence[int]) -> str:
        dtype = np.float32 if isinstance(value, float) else np.int64
        return self.op("Constant", value=numpy_helper.from_array(np.array(value, dtype)))

    def size(self, value: str, axis: int) -> str:
        return self.op("Gather", self.op("Shape", value), self.constant(axis), axis=0)

    def unsqueeze(self, value: str, axis: int) -> str:
        return self.op("Unsqueeze", value, self.constant([axis]))

    def reshape(self, value: str, *sizes: int | str) -> str:
        """Each size is a number or the name of a scalar."""
        parts = [self.constant([s]) if isinstance(s, int) else self.unsqueeze(s, 0) for s in sizes]
        return self.op("Reshape", value, self.op("Concat", *parts, axis=0))

    def model(self) -> onnx.ModelProto:
        opsets = [helper.make_opsetid("", 18)]
        return helper.make_model(self.graph, ir_version=8, opset_imports=opsets)
