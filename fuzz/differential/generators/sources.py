"""Operators that make a tensor from sizes or from nothing."""

import numpy as np

from fuzz.differential.draw import ANY, FLOAT, Draw
from fuzz.differential.generators.arithmetic import size
from fuzz.differential.registry import generator
from fuzz.differential.value import type_number
from onnx import TensorProto, numpy_helper

_FLOAT_TYPES = (None, TensorProto.FLOAT, TensorProto.DOUBLE)


@generator("Constant", since=12, weight=0.7)
def constant(g: Draw, op: str) -> None:
    key, contents = g.pick(
        ("value_int", g.between(-2, 5)),
        ("value_ints", [g.between(-2, 5) for _ in range(g.between(1, 4))]),
        ("value_float", 2.5),
        ("value_floats", [0.5, 3.0]),
        ("value_string", "a"),
        ("value_strings", ["a", "b"]),
    )
    attributes: dict[str, object] = {key: contents}
    g.ops(op, outputs=1, domain="", **attributes)


@generator("ConstantOfShape", since=9, weight=2)
def constant_of_shape(g: Draw, op: str) -> None:
    fill = np.array([g.between(0, 3)]).astype(g.pick(*ANY))
    shape = g.vector([size(g, 0, 16) for _ in range(g.between(0, 3))])
    g.op(op, shape, value=g.maybe(numpy_helper.from_array(fill)))


@generator("Range", since=11, weight=4)
def arithmetic_range(g: Draw, op: str) -> None:
    dtype = g.pick("int64", "int64", "int64", "int32", "int16", "float32", "float32", "float64")
    start, limit = (g.cast(g.scalar(end), dtype) for end in (g.pick(0, size(g, -9)), size(g, -9)))
    if dtype.startswith("float") and g.chance(0.7):
        step = g.constant(g.pick(0.5, 0.3, 0.1, 1.5, 2.0, -0.7), dtype)
    else:
        step = g.cast(
            g.scalar(size(g, 1, 9) if g.chance(0.2) else g.pick(1, 1, 2, 3, -1, -2)), dtype
        )
    backwards = (step.elements < 0).all() and g.chance(0.8)
    g.op(op, *((limit, start) if backwards else (start, limit)), step)


@generator("EyeLike", since=9, weight=0.5)
def eye_like(g: Draw, op: str) -> None:
    dtype = g.maybe(type_number(g.pick("float32", "int64", "int32")))
    g.op(op, g.tensor((*FLOAT, "int64"), 2), dtype=dtype, k=g.maybe(g.between(-2, 2)))


@generator("RandomNormal", "RandomUniform", weight=0.5)
def random_of_shape(g: Draw, op: str) -> None:
    shape = [g.between(1, 3) for _ in range(g.between(1, 3))]
    g.op(op, shape=shape, dtype=g.pick(*_FLOAT_TYPES), seed=1.0)


@generator("RandomNormalLike", "RandomUniformLike", weight=0.5)
@generator("Bernoulli", since=15, weight=0.3)
def random_like(g: Draw, op: str) -> None:
    g.op(op, g.tensor(FLOAT), dtype=g.pick(*_FLOAT_TYPES), seed=1.0)


@generator("Multinomial", weight=0.4)
def multinomial(g: Draw, op: str) -> None:
    dtype = g.maybe(TensorProto.INT64)
    g.op(op, g.tensor(FLOAT, 2), sample_size=g.maybe(g.between(1, 4)), dtype=dtype, seed=1.0)
