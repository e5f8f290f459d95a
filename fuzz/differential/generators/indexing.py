"""Gathers and scatters, and operators whose output size depends on contents."""

import numpy as np

from fuzz.differential.draw import ANY, FLOAT, Draw, Size
from fuzz.differential.generators.arithmetic import size
from fuzz.differential.registry import generator
from fuzz.differential.value import Dim, Value
from onnx import numpy_helper

_SORTABLE = ("float32", "int64", "int32")


def _disguised(g: Draw, x: Value) -> Value:
    """The positions after one of the steps that lie between a Range and a table in real models."""
    number = g.constant(g.pick(1, 2, 2, 3, -1))
    step = g.between(0, 11)
    if step == 0:
        return g.with_axes("Unsqueeze", x, [g.between(0, x.rank)])
    if step == 1:
        return g.op("Expand", x, g.vector([size(g, 0, 6), 1]))
    if step == 2:
        return g.op(g.pick("Add", "Sub"), x, g.with_axes("Unsqueeze", x, [x.rank]))
    if step == 3:
        return g.op("Where", g.shaped("bool", x.dims), x, number)
    if step == 4:
        return g.op("Slice", x, *(g.vector([n]) for n in (size(g, -4, 2), size(g, 2), 0)))
    if step == 5:
        return g.cast(g.cast(x, g.pick("int32", "float32", "int8", "uint8")), "int64")
    if step == 6:
        return g.op(g.pick("Neg", "Abs"), x)
    if step == 7:
        return g.op("Concat", x, g.op("Add", x, number), axis=0)
    if step == 8:
        return g.op(g.pick("Add", "Sub", "Min"), x, g.scalar(size(g, -3)))
    return g.op(g.pick("Add", "Sub", "Mul", "Div", "Mod", "Min", "Max"), x, number)


def positions(g: Draw) -> Value:
    """Indices whose range follows from sizes."""
    if g.opset < 11 or g.chance(0.15):
        x = g.vector([size(g, -4) for _ in range(g.between(1, 2))])
    elif g.chance(0.2):
        counted = g.cast(g.input("bool", [g.symbol()]), "int64") if g.chance(0.6) else None
        one = numpy_helper.from_array(np.ones(1, np.int64))
        counted = counted or g.op("ConstantOfShape", g.vector([g.symbol()]), value=one)
        x = g.op("CumSum", counted, g.constant(0), exclusive=g.flag())
    else:
        start, count = g.scalar(g.pick(0, 0, 0, size(g, -3))), g.scalar(g.symbol())
        end = g.op("Add", start, count) if g.chance(0.6) else count
        step = g.pick(1, 1, 1, 2, -1)
        x = g.op("Range", *((end, start) if step < 0 else (start, end)), g.constant(step))
    for _ in range(g.pick(0, 0, 1, 1, 2, 3)):
        x = _disguised(g, x)
    return x


def _table(g: Draw, indices: Value) -> Value:
    """A table that is just long enough at the references, or whose length is computed."""
    g.require(indices.elements.size)
    rows = max(int(indices.elements.max()) + 1, -int(indices.elements.min())) + g.pick(0, 0, 1, 3)
    g.require(rows < 100)
    if g.chance(0.75):
        return g.weight([rows, 2], g.pick("float32", "int64"), (0, 5))
    return g.shaped("float32", [g.op("Add", g.vector([g.symbol()]), g.constant(rows // 2)), 2])


def _indices(g: Draw, dim: Dim, shape: list[Size]) -> Value:
    """Indices into the axis: constants, or an input of zeros, which are in range if any is."""
    fixed = [n for n in shape if isinstance(n, int)]
    dtype = g.pick("int64", "int64", "int32")
    if len(fixed) == len(shape) and dim.least > 0:
        return g.weight(fixed, dtype, (-dim.least if g.opset >= 11 else 0, dim.least - 1))
    return g.shaped(dtype, shape, (0, 0))


@generator("Gather", weight=3)
def gather(g: Draw, op: str) -> None:
    x = g.tensor(rank=(1, 4))
    dim = g.pick(*x.dims)
    if g.chance(0.25):
        indices = g.scalar(size(g, -dim.least, max(dim.least - 1, 0)))
    else:
        indices = _indices(g, dim, [g.pick(2, g.extent()) for _ in range(g.between(0, 2))])
    g.op(op, x, indices, axis=g.signed(dim.axis, x.rank) or g.maybe(0))


@generator("Gather", weight=4)
@generator("GatherND", "GatherElements", "ScatterND", since=11, weight=3)
def look_up_positions(g: Draw, op: str) -> None:
    indices = positions(g)
    table = _table(g, indices)
    if op == "Gather":
        g.op(op, table, indices)
        return
    column = g.op("Reshape", indices, g.constant([-1, 1]))
    if op == "GatherND" and g.chance(0.4):
        column = g.op("Concat", column, g.op("Mod", column, g.constant(2)), axis=1)
    updates = g.shaped(table.dtype, [column.dims[0], 2]) if op == "ScatterND" else None
    g.op(op, table, column, updates)


@generator("GatherElements", "ScatterElements", since=11, weight=2)
@generator("Scatter", since=9, until=10)
def by_elements(g: Draw, op: str) -> None:
    x = g.tensor(rank=(1, 3))
    along = g.pick(*x.dims)
    shape: list[Size] = [
        g.extent() if dim is along else g.pick_size(dim, dim, min(dim.least, 2)) for dim in x.dims
    ]
    updates = None if op == "GatherElements" else g.shaped(x.dtype, shape)
    reduction = g.maybe("add", since=16) if op == "ScatterElements" else None
    axis = g.signed(along.axis, x.rank)
    g.op(op, x, _indices(g, along, shape), updates, axis=axis, reduction=reduction)


@generator("GatherND", "ScatterND", since=11, weight=2)
def by_tuples(g: Draw, op: str) -> None:
    x = g.tensor(rank=(1, 4))
    batch = g.axis(x.rank) if op == "GatherND" and g.opset >= 12 and g.chance(0.4) else 0
    depth = g.between(1, x.rank - batch)
    outer: list[Size] = [*x.dims[:batch], *(g.extent() for _ in range(g.between(0, 2)))]
    indices = g.shaped("int64", [*outer, depth], (0, 0))
    updates = g.shaped(x.dtype, [*outer, *x.dims[depth:]]) if op == "ScatterND" else None
    g.op(op, x, indices, updates, batch_dims=batch or None)


@generator("TensorScatter", since=24, weight=0.7)
def tensor_scatter(g: Draw, op: str) -> None:
    cache = g.tensor(FLOAT, (2, 4))
    along = g.pick(*cache.dims[1:])
    update = g.shaped("float32", [size(g, 0, dim) if dim is along else dim for dim in cache.dims])
    starts = g.shaped("int64", cache.dims[:1], (0, 0)) if g.chance(0.5) else None
    g.op(op, cache, update, starts, axis=g.signed(along.axis, cache.rank), mode=g.maybe("circular"))


@generator("OneHot", since=9)
def one_hot(g: Draw, op: str) -> None:
    x = g.tensor(("int64",), (0, 3))
    classes = size(g, 1, 12)
    depth = g.scalar(classes) if g.chance(0.5) else g.vector([classes])
    values = g.constant([0, 1], g.pick("float32", "int64"))
    axis = g.maybe(g.between(-x.rank - 1, x.rank))
    g.op(op, x, g.cast(depth, g.pick("int64", "int64", "float32")), values, axis=axis)


@generator("NonZero", since=9, weight=2)
def non_zero(g: Draw, op: str) -> None:
    x = g.tensor(("bool", "int64", "float32"))
    found = g.op(op, x)
    if x.rank and g.opset >= 11 and g.chance(0.4):
        g.op("GatherND", x, g.op("Transpose", found))


@generator("Compress", since=9, weight=1.2)
def compress(g: Draw, op: str) -> None:
    x = g.tensor(ANY, (1, 3))
    dim = g.pick(*x.dims)
    if g.chance(0.4):
        mask = g.weight([g.between(1, 4)], "bool")
    else:
        mask = g.shaped("bool", [g.pick(dim, dim, g.extent())])
    g.op(op, x, mask, axis=g.signed(dim.axis, x.rank) if g.chance(0.7) else None)


@generator("Unique", since=11)
def unique(g: Draw, op: str) -> None:
    x = g.tensor(("int64", "float32", "int8"), (0, 3))
    axis = g.maybe(g.signed(g.axis(x.rank), x.rank)) if x.rank else None
    g.ops(op, x, outputs=g.between(1, 4), axis=axis, sorted=g.flag())


@generator("TopK", weight=2.5)
def top_k(g: Draw, op: str) -> None:
    x = g.tensor(_SORTABLE if g.opset >= 11 else FLOAT, (1, 4))
    dim = g.pick(*x.dims)
    axis = None if dim.axis == x.rank - 1 and g.chance(0.5) else g.signed(dim.axis, x.rank)
    if g.opset < 10:
        g.ops(op, x, outputs=2, axis=axis, k=g.between(1, dim.least))
        return
    k = g.input("int64", [1], (0, 1)) if g.chance(0.1) else g.vector([size(g, 0, dim)])
    _, indices = g.ops(op, x, k, outputs=2, axis=axis, largest=g.flag(since=11))
    if g.chance(0.2):
        g.op("Gather", _table(g, indices), indices)


@generator("Slice", "Expand", "Range", "Tile", since=11, weight=1.5)
def size_from_contents(g: Draw, op: str) -> None:
    count = g.input("int64", [1], (0, 4))
    if g.chance(0.4):
        count = g.with_axes("ReduceSum", g.cast(g.input("bool", [g.symbol()]), "int64"), None)
    if g.chance(0.4):
        count = g.op(g.pick("Add", "Mul", "Div", "Sub"), count, g.constant(2))
    if op == "Range":
        g.op(op, g.constant(0), g.scalar(count), g.constant(1))
    elif op == "Slice":
        g.op(op, g.tensor(rank=(1, 3)), g.constant([g.between(0, 1)]), count)
    else:
        g.op(op, g.tensor(rank=1 if op == "Tile" else 0), count)
