"""A value of the graph being built, known by its contents at a few reference sizes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

import onnx
from fuzz.oracle.runtime import Array
from onnx import helper


def type_number(dtype: str) -> int:
    """The TensorProto.DataType for a NumPy name."""
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


@dataclass(frozen=True, eq=False)
class Dim:
    """An axis of a value."""

    value: "Value"
    axis: int
    sizes: tuple[int, ...]  # One for each reference.

    @property
    def fixed(self) -> int | None:
        """The size, if it is the same at every reference."""
        return self.sizes[0] if len(set(self.sizes)) == 1 else None

    @property
    def least(self) -> int:
        return min(self.sizes)


@dataclass(eq=False)
class Value:
    name: str
    # For each reference: an array, a list of arrays for a sequence, or None for an empty optional.
    samples: list[Any]
    # "tensor", "sequence" or "other" (optionals and maps).
    kind: str = "tensor"
    constant: onnx.TensorProto | None = None
    producer: onnx.NodeProto | None = None
    # Its elements may depend on those of an input, and not only on sizes.
    from_contents: bool = False

    @cached_property
    def dtype(self) -> str:
        return str(self.samples[0].dtype.name)

    @property
    def rank(self) -> int:
        """The lowest at any reference; after an If, they may differ."""
        return len(self.dims)

    @cached_property
    def has_one_rank(self) -> bool:
        return self.kind == "tensor" and all(x.ndim == self.rank for x in self.samples)

    @cached_property
    def dims(self) -> list[Dim]:
        shapes = (x.shape for x in self.samples)
        return [Dim(self, axis, sizes) for axis, sizes in enumerate(zip(*shapes, strict=False))]

    @cached_property
    def count(self) -> int:
        """The most elements at any reference."""
        return max(int(x.size) for x in self.samples)

    @property
    def elements(self) -> Array:
        """The elements at all references, in one vector."""
        return np.concatenate([x.ravel() for x in self.samples])

    def declaration(self, *, with_shape: bool = False) -> onnx.ValueInfoProto:
        """Its type, and if asked, what the references agree on of its shape."""
        if self.kind != "tensor":
            return onnx.ValueInfoProto(name=self.name)
        shape = [dim.fixed for dim in self.dims] if with_shape and self.has_one_rank else None
        return helper.make_tensor_value_info(self.name, type_number(self.dtype), shape)
