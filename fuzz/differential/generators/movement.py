"""Operators that rearrange, cut, join, repeat or pad."""

import numpy as np

from fuzz.differential.draw import ANY, FLOAT, NUMBERS, Draw, Size
from fuzz.differential.generators.arithmetic import size
from fuzz.differential.registry import generator
from fuzz.differential.value import Dim, Value
from onnx import numpy_helper

_FAR = (2**63 - 1, -(2**63), -(2**63) + 1, 2**31 - 1, -(2**31), 10**9, -(10**9))


def _divisors(dim: Dim) -> list[int]:
    return [d for d in (2, 3, 4) if all(size % d == 0 for size in dim.sizes)]


def _regrouped(g: Draw, x: Value) -> list[Size]:
    """The axes of x, some merged, split or added."""
    sizes: list[Size] = []
    dims = g.rng.sample(x.dims, x.rank) if g.chance(0.15) else list(x.dims)
    while dims:
        dim = dims.pop(0)
        if dims and g.chance(0.25):
            sizes.append(g.op("Mul", g.vector([dim]), g.vector([dims.pop(0)])))
        elif _divisors(dim) and g.chance(0.5):
            factor = g.pick(*_divisors(dim))
            parts: list[Size] = [g.op("Div", g.vector([dim]), g.constant(factor)), factor]
            sizes += g.rng.sample(parts, 2)
        elif dim.axis == len(sizes) and g.chance(0.3):
            sizes.append(0)
        else:
            sizes.append(dim.fixed if dim.fixed is not None and g.chance(0.8) else dim)
        if g.chance(0.1):
            sizes.append(1)
    return sizes


@generator("Reshape", weight=5)
def reshape(g: Draw, op: str) -> None:
    x = g.tensor()
    target = [size(g, -1, 6), -1] if g.chance(0.1) else _regrouped(g, x)
    if target and -1 not in target and g.chance(0.5):
        target[g.axis(len(target))] = -1
    g.op(op, x, g.vector(target), allowzero=g.pick(None, g.flag(since=14)))


@generator("Flatten")
def flatten(g: Draw, op: str) -> None:
    x = g.tensor()
    g.op(op, x, axis=g.pick(None, *range(-x.rank if g.opset >= 11 else 0, x.rank + 1)))


@generator("Transpose", weight=2)
def transpose(g: Draw, op: str) -> None:
    x = g.tensor(rank=(1, 5))
    g.op(op, x, perm=g.axes(x.rank, x.rank) if g.chance(0.8) else None)


@generator("Unsqueeze", weight=1.5)
def unsqueeze(g: Draw, op: str) -> None:
    x = g.tensor(rank=(0, 3))
    rank = x.rank + g.between(1, 2)
    g.with_axes(op, x, [g.signed(axis, rank) for axis in g.rng.sample(range(rank), rank - x.rank)])


@generator("Squeeze", weight=1.5)
def squeeze(g: Draw, op: str) -> None:
    x = g.tensor()
    ones = [g.signed(dim.axis, x.rank) for dim in x.dims if dim.fixed == 1 and g.chance(0.8)]
    g.with_axes(op, x, ones or g.pick(None, None, []))


def alike(g: Draw, x: Value, axis: int) -> Value:
    """A tensor that has the type and shape of x, except perhaps on that axis."""

    def others(y: Value) -> list[tuple[int, ...]]:
        return [dim.sizes for dim in y.dims if dim.axis != axis]

    def fits(y: Value) -> bool:
        same_type = y.kind == "tensor" and (y.dtype, y.rank) == (x.dtype, x.rank)
        return same_type and y is not x and others(y) == others(x)

    if g.chance(0.6) and (found := g.existing(fits)):
        return found
    sizes: list[Size] = [g.extent() if dim.axis == axis else dim for dim in x.dims]
    return x if g.chance(0.2) else g.shaped(x.dtype, sizes)


@generator("Concat", weight=3)
def concat(g: Draw, op: str) -> None:
    x = g.tensor(rank=(1, 4))
    axis = g.axis(x.rank)
    parts = [x, *(alike(g, x, axis) for _ in range(g.pick(0, 1, 1, 1, 2)))]
    g.rng.shuffle(parts)
    g.op(op, *parts, axis=g.signed(axis, x.rank))


def pieces(g: Draw, dim: Dim) -> list[Size]:
    """Sizes that add up to the axis."""
    first = size(g, 0, dim)
    if dim.fixed is not None and isinstance(first, int):
        return [first, dim.fixed - first]
    return [first, g.op("Sub", g.vector([dim]), g.vector([first]))]


@generator("Split", weight=2.5)
def split(g: Draw, op: str) -> None:
    x = g.tensor(rank=(1, 4))
    dim = g.pick(*x.dims)
    axis = g.signed(dim.axis, x.rank) or g.maybe(0)
    if g.opset >= 13 and g.chance(0.5):
        g.ops(op, x, g.vector(pieces(g, dim)), outputs=2, axis=axis)
    elif g.opset >= 18:
        count = g.between(1, 4)
        g.ops(op, x, outputs=count, axis=axis, num_outputs=count)
    elif g.opset < 13 and dim.fixed:
        first = g.between(0, dim.fixed)
        g.ops(op, x, outputs=2, axis=axis, split=[first, dim.fixed - first])
    else:
        g.ops(op, x, outputs=g.pick(1, *_divisors(dim) * 3), axis=axis)


@generator("Slice", until=9)
def slice_by_attributes(g: Draw, op: str) -> None:
    x = g.tensor(rank=(1, 4))
    axes = g.axes(x.rank)
    starts, ends = ([g.pick(g.between(-5, 5), far) for _ in axes] for far in (0, _FAR[0]))
    g.op(op, x, starts=starts, ends=ends, axes=g.maybe(axes))


@generator("Slice", since=10, weight=6)
def slice_by_inputs(g: Draw, op: str) -> None:
    x = g.tensor(rank=(1, 4))
    axes = [g.signed(axis, x.rank) for axis in g.axes(x.rank)[:2]]
    steps = [g.pick(1, 1, 1, 2, 3, -1, -1, -2, size(g, 1, 4) if g.chance(0.1) else 1) for _ in axes]

    def bound(usual: int) -> Size:
        return usual if g.chance(0.35) else g.pick(*_FAR) if g.chance(0.15) else size(g, -12)

    starts = [bound(-1 if step in (-1, -2) else 0) for step in steps]
    ends = [bound(_FAR[step in (-1, -2)]) for step in steps]
    operands = [g.vector(starts), g.vector(ends), g.vector(axes), g.vector(steps)]
    if g.chance(0.1):
        operands = [g.cast(operand, "int32") for operand in operands]
    g.op(op, x, *operands[: g.pick(2, 3, 4, 4, 4, 4)])


@generator("Expand", since=8, weight=3)
def expand(g: Draw, op: str) -> None:
    x = g.tensor(rank=(0, 3))
    sizes = [size(g, 0, 9) if dim.fixed == 1 else g.pick_size(dim, dim, 1) for dim in x.dims]
    sizes = [size(g, 0, 9), *sizes] if g.chance(0.4) else sizes[g.between(0, x.rank) // 2 :]
    if g.opset < 9 or not sizes or g.chance(0.75):
        g.op(op, x, g.vector(sizes))
        return
    # PyTorch's export of `expand`, in which -1 keeps an axis.
    target = g.vector([-1 if wanted == 1 else wanted for wanted in sizes])
    one = numpy_helper.from_array(np.ones(1, np.int64))
    ones = g.op("ConstantOfShape", g.op("Shape", target), value=one)
    kept = g.op("Equal", target, g.op("Mul", ones, g.constant(-1)))
    g.op(op, x, g.op("Where", kept, ones, target))


@generator("Tile", weight=1.5)
def tile(g: Draw, op: str) -> None:
    x = g.tensor(rank=(1, 3))
    g.op(op, x, g.vector([size(g, 0, 9) if g.chance(0.4) else g.between(1, 2) for _ in x.dims]))


@generator("Pad", weight=4)
def pad(g: Draw, op: str) -> None:
    x = g.tensor(NUMBERS if g.opset >= 11 else FLOAT, (1, 4))
    mode = g.pick(None, "constant", "edge", "reflect", "wrap" if g.opset >= 19 else None)
    axes = g.maybe([g.signed(axis, x.rank) for axis in g.axes(x.rank)], since=18)
    count = 2 * (len(axes) if axes else x.rank)
    amounts = [g.pick(0, 0, 0, 0, 1, 1, 2, 3, -1, -2) for _ in range(count)]
    if g.opset < 11:
        g.op(op, x, pads=amounts, mode=mode)
        return
    sizes: list[Size] = [*amounts]
    sizes[g.axis(count)] = size(g, -3, 9)
    pads = g.vector(sizes)
    if g.chance(0.2):
        # PyTorch lists the amounts in pairs from the last axis, and reorders them in the graph.
        pairs = g.op("Reshape", pads, g.constant([-1, 2]))
        flipped = g.op("Slice", pairs, *(g.constant([n]) for n in (-1, _FAR[2], 0, -1)))
        pads = g.op("Reshape", g.op("Transpose", flipped, perm=[1, 0]), g.constant([-1]))
    fill = g.constant(1, x.dtype) if g.chance(0.3) else None
    g.op(op, x, pads, fill, g.constant(axes) if axes else None, mode=mode)


@generator("CenterCropPad", since=18, weight=0.7)
def center_crop_pad(g: Draw, op: str) -> None:
    x = g.tensor(NUMBERS, (1, 3))
    axes = g.maybe([g.signed(axis, x.rank) for axis in g.axes(x.rank)])
    g.op(op, x, g.vector([size(g, 0, 12) for _ in axes or x.dims]), axes=axes)


@generator("DepthToSpace", "SpaceToDepth", weight=2)
def blocks(g: Draw, op: str) -> None:
    block = g.pick(1, 2, 2, 2, 3)
    if g.chance(0.4):
        x = g.tensor(FLOAT, 4)
    elif op == "DepthToSpace":
        x = g.shaped("float32", [g.extent(), g.pick_size(block**2, 36, g.symbol()), g.extent(), 2])
    else:
        x = g.shaped("float32", [g.extent(), 2, g.symbol(), g.pick_size(6, g.symbol())])
    mode = g.maybe("CRD", since=11) if op == "DepthToSpace" else None
    g.op(op, x, blocksize=block, mode=mode)


@generator("Trilu", since=14, weight=0.6)
def trilu(g: Draw, op: str) -> None:
    diagonal = g.scalar(size(g, -3)) if g.chance(0.5) else None
    g.op(op, g.tensor(("float32", "int64", "bool"), (2, 4)), diagonal, upper=g.flag())


@generator("ReverseSequence", since=10, weight=0.6)
def reverse_sequence(g: Draw, op: str) -> None:
    x = g.tensor(ANY, (2, 4))
    batch = g.axis(2)
    lengths = g.shaped("int64", [x.dims[batch]], (0, 0))
    g.op(op, x, lengths, batch_axis=batch, time_axis=1 - batch)


@generator("Resize", since=11, weight=2)
def resize_to_sizes(g: Draw, op: str) -> None:
    x = g.tensor(FLOAT, (1, 4))
    unused = None if g.opset >= 13 else g.constant([], "float32")
    g.op(op, x, unused, unused, g.vector([g.pick(dim, size(g, 1, 12)) for dim in x.dims]))


@generator("Resize", since=10, weight=2)
@generator("Upsample", since=9, until=9)
def resize_by_scales(g: Draw, op: str) -> None:
    x = g.tensor(FLOAT, (1, 4))
    if g.chance(0.5):
        factors = (1, 1, 2, 1.5, 2.3, *((0.5, 0.7, 1 / 3) if op == "Resize" else ()))
        scales = g.constant([g.pick(*factors) for _ in x.dims], "float32")
    else:
        wanted = g.vector([g.pick(dim, size(g, 1, 12)) for dim in x.dims])
        scales = g.op("Div", g.cast(wanted, "float32"), g.cast(g.op("Shape", x), "float32"))
    region = [g.constant([], "float32")] if g.opset >= 11 else []
    g.op(op, x, *region, scales)
