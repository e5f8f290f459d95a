"""Arithmetic on sizes, as exporters write it. Other generators draw their operands from here."""

import numpy as np

from fuzz.differential.draw import Draw, Size
from fuzz.differential.registry import generator
from fuzz.differential.value import Dim, Value

_SCALES = (0.5, 2.0, 0.25, 1.5, 0.7, 0.1, 1 / 3, 1.1, 3.0, -0.5)
_NARROW = ("int32", "int32", "int32", "int16", "int8", "uint8", "uint16", "uint32", "uint64")


def _is_size(value: Value) -> bool:
    # A formula may become an index, and no report answers for an index that an input supplies.
    return (
        value.has_one_rank
        and not value.from_contents
        and value.producer is not None
        and value.dtype == "int64"
        and all(x.size == 1 and x.ndim <= 1 for x in value.samples)
    )


def _leaf(g: Draw) -> Value:
    if g.chance(0.25) and (known := g.existing(_is_size)):
        return known
    x = g.tensor(rank=(1, 4))
    if g.chance(0.1):
        return g.op("Size", x)
    if g.chance(0.07):
        return g.op("ReduceProd", g.op("Shape", x), keepdims=g.flag())
    dim = g.pick(*[dim for dim in x.dims if dim.fixed is None] or x.dims)
    return g.scalar(dim) if g.chance(0.4) else g.vector([dim])


def _operand(g: Draw, x: Value, depth: int) -> Value:
    """Something to combine x with: most often a small constant."""
    if depth > 0 and g.chance(0.35):
        return g.cast(formula(g, depth - 1), x.dtype)
    return g.constant(np.array(g.pick(0, 1, 1, 2, 2, 3, 4, 5, 8, -1, -2, -3)).astype(x.dtype))


def _integer_step(g: Draw, x: Value, depth: int) -> Value:
    op = g.pick("Add", "Add", "Sub", "Sub", "Mul", "Div", "Div", "Mod", "Min", "Max", "Neg", "Abs")
    if op in ("Neg", "Abs"):
        return g.op(g.pick(op, op, "Sign", "Relu"), x)
    y = _operand(g, x, depth)
    if op in ("Div", "Mod"):
        g.require(y.elements.all())
    operands = (y, x) if g.chance(0.25) and x.elements.all() else (x, y)
    return g.op(op, *operands, fmod=g.flag() if op == "Mod" else None)


def _rounded_step(g: Draw, x: Value, _: int) -> Value:
    """Rounds up or down to a multiple, as padding and windowing code does."""
    step = g.pick(2, 2, 3, 4, 8)
    divisor = g.constant(step)
    if g.opset >= 10 and g.chance(0.4):
        return g.op("Mod", g.op("Sub", divisor, g.op("Mod", x, divisor)), divisor)
    quotient = g.op("Div", g.op("Add", x, g.constant(g.between(-step, step))), divisor)
    return g.op("Mul", quotient, divisor) if g.chance(0.6) else quotient


def _float_step(g: Draw, x: Value, depth: int) -> Value:
    dtype = g.pick("float32", "float32", "float32", "float64", "float16")
    real = g.cast(x, dtype)
    for _ in range(g.pick(0, 1, 1, 1, 2, 3)):
        op = g.pick("Mul", "Mul", "Div", "Div", "Add", "Sub", "Max", "Min", "Pow", "Sqrt", "round")
        if op == "Sqrt":
            real = g.op(g.pick("Sqrt", "Sqrt", "Reciprocal", "Neg"), real)
        elif op == "round":
            real = g.op(g.pick("Floor", "Ceil"), real)
        elif op == "Pow":
            real = g.op(op, real, g.constant(g.pick(2, 0.5, 1, -1), dtype))
        elif g.chance(0.3):
            real = g.op(op, real, _operand(g, real, depth))
        else:
            real = g.op(op, real, g.constant(g.pick(*_SCALES), dtype))
    if g.chance(0.6):
        real = g.op(g.pick("Floor", "Ceil", "Floor", "Ceil", "Round"), real)
    g.require(np.isfinite(real.elements).all())
    return g.cast(g.cast(real, g.pick("int64", "int64", "int32")), "int64")


def _narrow_step(g: Draw, x: Value, depth: int) -> Value:
    if g.chance(0.3):
        x = g.op("Mul", x, g.constant(g.pick(16, 50, -20, 5000, 1 << 29)))
    narrow = g.cast(x, g.pick(*_NARROW, "bool"))
    if narrow.dtype != "bool" and g.chance(0.6):
        narrow = _integer_step(g, narrow, depth)
    wide = g.cast(narrow, "int64")
    return wide if np.abs(wide.elements).max() < 300 else g.op("Mod", wide, g.constant(7))


def _choice_step(g: Draw, x: Value, depth: int) -> Value:
    if g.chance(0.2):
        return g.op("Clip", x, g.constant(g.between(0, 4)), g.constant(g.between(3, 9)))
    if g.chance(0.2):
        return g.cast(predicate(g, depth), "int64")
    return g.op("Where", predicate(g, depth), *g.rng.sample([x, _operand(g, x, depth)], 2))


def formula(g: Draw, depth: int = 2) -> Value:
    """An int64 with one element, of rank 0 or 1, computed from sizes."""
    x = _leaf(g)
    steps = (*[_integer_step] * 5, _rounded_step, _rounded_step, _float_step, _float_step)
    for _ in range(g.between(0, depth)):
        step = g.pick(*steps, _narrow_step, _choice_step)
        x = step(g, x, depth - 1)
    return x


def predicate(g: Draw, depth: int = 1) -> Value:
    """A bool with one element, computed from sizes."""
    x = formula(g, depth)
    near = g.constant(g.pick(1, *(int(element) for element in x.elements)))
    ops = ("Equal", "Less", "Greater", *("LessOrEqual", "GreaterOrEqual") * (g.opset >= 12))
    truth = g.op(g.pick(*ops), x, near if g.chance(0.75) else formula(g, 0))
    if g.chance(0.15):
        return g.op("Not", truth)
    if depth > 0 and g.chance(0.2):
        return g.op(g.pick("And", "Or", "Xor"), truth, predicate(g, depth - 1))
    return truth


def size(g: Draw, low: int = 0, high: int | Dim = 24) -> Size:
    """A constant or a formula that is within these bounds at every reference."""
    highs = high.sizes if isinstance(high, Dim) else (high,) * len(g.references)
    found: list[Value] = []

    def compute() -> None:
        x = formula(g, g.pick(0, 1, 1, 2))
        g.require(all(low <= s.item() <= top for s, top in zip(x.samples, highs, strict=True)))
        found.append(x)

    for _ in range(g.pick(0, 2, 2)):
        if g.attempt(compute) is None:
            return found[0]
    return g.between(max(low, min(-6, *highs)), min(max(low, 6), *highs))


def _shape_vector(g: Draw) -> Value:
    known = g.existing(
        lambda x: x.has_one_rank and x.dtype == "int64" and x.rank == 1 and 1 < x.count <= 8
    )
    if known and known.dims[0].fixed and g.chance(0.5):
        return known
    if g.chance(0.5):
        return g.op("Shape", g.tensor(rank=(2, 4)))
    return g.vector([formula(g, 1), *(size(g, -3) for _ in range(g.between(1, 3)))])


@generator("Shape", weight=1.5)
def shape(g: Draw, op: str) -> None:
    start, end = (g.maybe(g.between(-5, 5), since=15) for _ in range(2))
    g.op(op, g.tensor(), start=start, end=end)


@generator("Size", weight=0.5)
def element_count(g: Draw, op: str) -> None:
    g.op(op, g.tensor())


@generator("Div", "Mod", "Cast", weight=7)
def one_size(g: Draw, _: str) -> None:
    formula(g, 3)


@generator("Shape", weight=4)
def vector_arithmetic(g: Draw, _: str) -> None:
    """Works on several sizes at once. The other generators then move them about."""
    x = _shape_vector(g)
    for _step in range(g.between(1, 2)):
        if g.chance(0.4):
            op = g.pick("Add", "Sub", "Mul", "Div", "Max", "Min")
            x = g.op(op, x, g.weight(x.samples[0].shape, "int64", (1, 4)))
        else:
            x = g.pick(_integer_step, _rounded_step, _float_step, _narrow_step)(g, x, 0)
    if x.count % 2 == 0 and g.chance(0.4):
        g.op("Reshape", x, g.constant(g.pick([-1, 2], [2, -1])))
    if len(g.scopes) == 1:
        g.grow(1)
