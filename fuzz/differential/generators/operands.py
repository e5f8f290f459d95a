"""Operands that the generators of network and classical operators share."""

from collections.abc import Sequence

from fuzz.differential.draw import FLOAT, Draw, Size
from fuzz.differential.value import Dim, Value

MICROSOFT = "com.microsoft"
BYTES = ("uint8",)


def nearly(g: Draw, dim: Dim) -> Size:
    """The axis, or at times a size that equals it at the references but not far from them."""
    if g.opset < 12 or dim.fixed is not None or g.chance(0.7):
        return dim
    op, limit = g.pick(("Max", dim.least), ("Min", max(dim.sizes)))
    return g.op(op, g.scalar(dim), g.constant(limit))


def like(g: Draw, dtype: str, sizes: Sequence[Size], bounds: tuple[float, float] = (1, 2)) -> Value:
    """A tensor whose shape is `sizes` at the references: a weight where that is fixed."""
    fixed = [size.fixed if isinstance(size, Dim) else size for size in sizes]
    if all(isinstance(size, int) for size in fixed) and g.chance(0.8):
        return g.weight([size for size in fixed if isinstance(size, int)], dtype, bounds)
    return g.shaped(dtype, [nearly(g, s) if isinstance(s, Dim) else s for s in sizes], bounds)


def image(g: Draw, spatial: int, dtypes: Sequence[str] = FLOAT) -> Value:
    """A tensor of [batch, channels, spatial...]."""
    if g.chance(0.6):
        return g.tensor(dtypes, spatial + 2)
    sizes = [g.extent(), g.pick(1, 2, 4), *(g.extent() for _ in range(spatial))]
    return g.input(g.pick(*dtypes), sizes)


def broadcastable(g: Draw, dims: Sequence[Dim]) -> list[Size]:
    """Some trailing axes, a few of them replaced by 1."""
    return [1 if g.chance(0.3) else dim for dim in dims[g.between(0, len(dims)) :]]


def quantization(g: Draw, shape: Sequence[Size] = ()) -> tuple[Value, Value]:
    """A scale and a uint8 zero point."""
    return like(g, "float32", shape), like(g, "uint8", shape, (1, 1))
