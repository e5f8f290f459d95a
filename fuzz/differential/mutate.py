"""Disturbs a finished graph, so that it makes demands which its generators always meet."""

import dataclasses

import onnx
from fuzz.differential.builder import Input
from fuzz.differential.draw import Draw
from fuzz.oracle import runtime
from onnx import numpy_helper

LOOSE_SYMBOL = "d"


def _is_valid_at_any_size(spec: Input) -> bool:
    """False if its contents may be indices or lengths that were chosen to suit other inputs."""
    return not callable(spec.contents) and ("int" not in spec.dtype or spec.contents == (0, 0))


def loosen_axis(g: Draw) -> int | str | None:
    """Gives one axis of one input a symbol of its own. Returns what the axis was before."""
    axes = [(index, axis) for index, x in enumerate(g.inputs) for axis in range(len(x.dims))]
    if not axes or not all(map(_is_valid_at_any_size, g.inputs)):
        return None
    index, axis = g.pick(*axes)
    dims = list(g.inputs[index].dims)
    before, dims[axis] = dims[axis], LOOSE_SYMBOL
    g.inputs[index] = dataclasses.replace(g.inputs[index], dims=dims)
    return before


def nudge_constant(g: Draw, model: onnx.ModelProto) -> None:
    """Changes one element of a small int64 weight a little, if the model then still loads."""
    arrays = [(weight, numpy_helper.to_array(weight)) for weight in model.graph.initializer]
    small = [(weight, x) for weight, x in arrays if x.dtype == "int64" and 0 < x.size <= 8]
    if not small or not all(map(_is_valid_at_any_size, g.inputs)):
        return
    weight, before = g.pick(*small)
    after = before.copy()
    after.reshape(-1)[g.axis(after.size) :][:1] += g.pick(1, 1, -1, -1, 2, -3)
    weight.CopyFrom(numpy_helper.from_array(after, weight.name))
    try:
        runtime.load(model)
    except runtime.RuntimeRefusalError:
        weight.CopyFrom(numpy_helper.from_array(before, weight.name))
