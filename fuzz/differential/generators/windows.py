"""Convolutions and pools."""

import math
from typing import Any

from fuzz.differential.draw import FLOAT, Draw, Size
from fuzz.differential.generators.operands import (
    BYTES,
    MICROSOFT,
    image,
    like,
    quantization,
)
from fuzz.differential.registry import generator
from fuzz.differential.value import Value


def _spatial(g: Draw) -> int:
    return g.pick(1, 1, 1, 2, 2, 3)


def _kernel(g: Draw, rank: int) -> list[int]:
    return [g.pick(1, 2, 2, 3, 3, 4, 5) for _ in range(rank)]


def _window(g: Draw, kernel: list[int], *, dilates: bool = True) -> dict[str, Any]:
    auto_pad = g.pick(None, None, None, "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
    pads = [g.between(0, size - 1) for size in kernel * 2]
    return {
        "auto_pad": auto_pad,
        "pads": pads if auto_pad in (None, "NOTSET") and g.chance(0.7) else None,
        "strides": [g.between(1, 4) for _ in kernel] if g.chance(0.7) else None,
        "dilations": [g.between(1, 3) for _ in kernel] if dilates and g.chance(0.3) else None,
    }


def _channels_last(g: Draw, x: Value) -> Value:
    return g.op("Transpose", x, perm=[0, *range(2, x.rank), 1])


def _filters(g: Draw, x: Value) -> tuple[Value, dict[str, Any]]:
    """Weights that suit `x`, and the attributes to go with them."""
    kernel = _kernel(g, x.rank - 2)
    channels = x.dims[1].fixed
    groups = g.pick(1, 2, channels) if channels and channels % 2 == 0 else 1
    depth: Size = channels // groups if channels else x.dims[1]
    filters: Size = g.extent() if groups == 1 else groups * g.between(1, 2)
    weights = like(g, x.dtype, [filters, depth, *kernel])
    return weights, {
        "group": groups,
        "kernel_shape": g.maybe(kernel),
        **_window(g, kernel),
    }


@generator("Conv", weight=2)
def conv(g: Draw, op: str) -> None:
    x = image(g, _spatial(g))
    weights, attributes = _filters(g, x)
    g.op(op, x, weights, g.maybe(like(g, x.dtype, weights.dims[:1])), **attributes)


@generator("FusedConv", weight=0.3)
def fused_conv(g: Draw, op: str) -> None:
    x = image(g, _spatial(g))
    weights, attributes = _filters(g, x)
    addend = like(g, x.dtype, g.op("Conv", x, weights, **attributes).dims)
    g.op(
        op,
        x,
        weights,
        None,
        g.maybe(addend),
        domain=MICROSOFT,
        activation="Relu",
        **attributes,
    )


@generator("ConvInteger", "QLinearConv", since=10, weight=0.7)
def quantized_conv(g: Draw, op: str) -> None:
    x = image(g, _spatial(g), BYTES)
    weights, attributes = _filters(g, x)
    scale, zero = quantization(g)
    if op == "ConvInteger":
        g.op(op, x, weights, g.maybe(zero), g.maybe(zero), **attributes)
        return
    if g.chance(0.3):
        x = _channels_last(g, x)
        attributes |= {"domain": MICROSOFT, "channels_last": 1}
    per_filter = quantization(g, weights.dims[: g.between(0, 1)])
    bias = g.maybe(like(g, "int32", weights.dims[:1]))
    g.op(op, x, scale, zero, weights, *per_filter, scale, zero, bias, **attributes)


@generator("ConvTranspose")
def conv_transpose(g: Draw, op: str) -> None:
    x = image(g, _spatial(g))
    kernel = _kernel(g, x.rank - 2)
    attributes = _window(g, kernel)
    strides = attributes["strides"] or [1] * len(kernel)
    attributes["output_padding"] = g.maybe([g.between(0, stride - 1) for stride in strides])
    if g.chance(0.2):
        reach = zip(x.dims[2:], strides, kernel, strict=True)
        attributes["output_shape"] = [dim.least * s + g.between(-1, k - 1) for dim, s, k in reach]
    groups, filters = g.pick(1, 1, 1, 2), g.between(1, 2)
    weights = like(g, x.dtype, [x.dims[1], filters, *kernel])
    g.op(
        op,
        x,
        weights,
        g.maybe(g.weight([groups * filters])),
        group=groups,
        **attributes,
    )


@generator("DeformConv", since=19, weight=0.3)
def deform_conv(g: Draw, op: str) -> None:
    x = image(g, 2)
    weights, attributes = _filters(g, x)
    del attributes["auto_pad"]
    batch, _, *positions = g.op("Conv", x, weights, **attributes).dims
    taps = math.prod(dim.least for dim in weights.dims[2:])
    offsets, mask = (like(g, x.dtype, [batch, n * taps, *positions]) for n in (2, 1))
    g.op(op, x, weights, offsets, None, g.maybe(mask), **attributes)


@generator("Col2Im", since=18, weight=0.4)
def col2im(g: Draw, op: str) -> None:
    x = image(g, g.between(1, 2))
    kernel = _kernel(g, x.rank - 2)
    attributes = _window(g, kernel)
    del attributes["auto_pad"]
    slid = g.op("Conv", x, like(g, x.dtype, [1, x.dims[1], *kernel]), **attributes)
    blocks = g.op("ReduceProd", g.vector(slid.dims[2:]))
    columns = g.shaped(x.dtype, [g.extent(), math.prod(kernel) * g.between(1, 2), blocks])
    g.op(op, columns, g.vector(x.dims[2:]), g.constant(kernel), **attributes)


@generator("MaxPool", "AveragePool", "LpPool", weight=3)
def pool(g: Draw, op: str) -> None:
    x = image(g, _spatial(g), ("float32", "float32", "uint8") if op == "MaxPool" else FLOAT)
    kernel = _kernel(g, x.rank - 2)
    dilates_since = {"MaxPool": 10, "AveragePool": 19, "LpPool": 18}[op]
    attributes = _window(g, kernel, dilates=g.opset >= dilates_since)
    attributes["ceil_mode"] = g.flag(since=18 if op == "LpPool" else 10)
    if op == "AveragePool":
        attributes["count_include_pad"] = g.flag()
    outputs = g.between(1, 2) if op == "MaxPool" and g.opset >= 8 else 1
    g.ops(op, x, outputs=outputs, kernel_shape=kernel, **attributes)


@generator("NhwcMaxPool", "QLinearAveragePool", weight=0.6)
def quantized_pool(g: Draw, op: str) -> None:
    x = image(g, _spatial(g), BYTES)
    kernel = _kernel(g, x.rank - 2)
    attributes = _window(g, kernel, dilates=op == "NhwcMaxPool")
    attributes |= {"kernel_shape": kernel, "ceil_mode": g.flag(), "domain": MICROSOFT}
    if op == "NhwcMaxPool":
        g.op(op, _channels_last(g, x), **attributes)
    else:
        g.op(
            op,
            x,
            *quantization(g),
            *quantization(g),
            channels_last=g.flag(),
            **attributes,
        )


@generator("GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool", weight=0.6)
def global_pool(g: Draw, op: str) -> None:
    g.op(op, image(g, _spatial(g)))


@generator("QLinearGlobalAveragePool", weight=0.2)
def quantized_global_pool(g: Draw, op: str) -> None:
    x = image(g, _spatial(g), BYTES)
    g.op(
        op,
        x,
        *quantization(g),
        *quantization(g),
        domain=MICROSOFT,
        channels_last=g.flag(),
    )


@generator("MaxUnpool", since=9, weight=0.4)
def max_unpool(g: Draw, op: str) -> None:
    x = image(g, _spatial(g))
    kernel = _kernel(g, x.rank - 2)
    attributes = _window(g, kernel, dilates=False)
    attributes |= {"auto_pad": None, "kernel_shape": kernel}
    indices = like(g, "int64", x.dims, (0, 0))
    sizes = g.vector([*x.dims[:2], *(5 * max(dim.sizes) for dim in x.dims[2:])])
    g.op(op, x, indices, sizes if g.chance(0.3) else None, **attributes)
