"""Inputs for a model that the fuzzer did not make."""

import argparse
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

import onnx
from fuzz.oracle.formula import Formulas, Sizes
from fuzz.oracle.report import Report
from fuzz.oracle.runtime import Array, Feeds

# For an input's name, formulas over the sizes that give its elements, repeated as needed.
Fills = Mapping[str, Sequence[str]]


def named_list(text: str) -> tuple[str, list[str]]:
    """Parses the NAME=A,B,... of a flag."""
    name, _, items = text.rpartition("=")
    if not name or not items:
        raise argparse.ArgumentTypeError(f"expected NAME=A,B,... but got {text!r}")
    return name, items.split(",")


def add_fill_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--fill",
        type=named_list,
        action="append",
        default=[],
        metavar="INPUT=A,B,...",
        help="its elements, as formulas; default: 1 for integers, and random otherwise",
    )


@dataclass(frozen=True)
class _Input:
    name: str
    dtype: str
    dims: list[int | str]

    def shape(self, sizes: Sizes) -> list[int]:
        return [dim if isinstance(dim, int) else sizes[dim] for dim in self.dims]


class Feeder:
    """Types and fixed sizes come from the file; the report only lends its names to other axes."""

    def __init__(self, model: onnx.ModelProto, report: Report, fills: Fills) -> None:
        self._fills = fills
        self._inputs: list[_Input] = []
        weights = {weight.name for weight in model.graph.initializer}
        for value in model.graph.input:
            if value.name in weights:
                continue
            declared = value.type.tensor_type
            names = report.values.get(value.name, {}).get("shape")
            if names is None:
                raise ValueError(f"the input {value.name!r} is not a tensor of known rank")
            dims = [
                dim.dim_value if dim.dim_value > 0 else name
                for dim, name in zip(declared.shape.dim, names, strict=True)
            ]
            dtype = onnx.helper.tensor_dtype_to_np_dtype(declared.elem_type).name
            self._inputs.append(_Input(value.name, dtype, dims))

    @property
    def symbols(self) -> list[str]:
        dims = (dim for spec in self._inputs for dim in spec.dims)
        return list(dict.fromkeys(dim for dim in dims if isinstance(dim, str)))

    def symbol(self, axis: str) -> str:
        """The symbol of an axis that is given as INPUT:POSITION or by that symbol."""
        for spec in self._inputs:
            for position, dim in enumerate(spec.dims):
                if isinstance(dim, str) and axis in (dim, f"{spec.name}:{position}"):
                    return dim
        raise ValueError(f"no dynamic axis {axis!r}; the model has {', '.join(self.symbols)}")

    def count(self, sizes: Sizes) -> int:
        """The elements of all inputs."""
        return sum(math.prod(spec.shape(sizes)) for spec in self._inputs)

    def feeds(self, sizes: Sizes) -> Feeds:
        return {spec.name: self._contents(spec, sizes).astype(spec.dtype) for spec in self._inputs}

    def _contents(self, spec: _Input, sizes: Sizes) -> Array:
        shape = spec.shape(sizes)
        if spec.name in self._fills:
            elements = [float(Formulas({}).evaluate(x, sizes)) for x in self._fills[spec.name]]
            return np.resize(elements, shape)
        rng = np.random.default_rng(0)
        if spec.dtype == "object":
            return np.asarray(rng.choice(["red", "green", "red and blue"], shape))
        return np.asarray(rng.uniform(-1, 1, shape)) if "float" in spec.dtype else np.ones(shape)
