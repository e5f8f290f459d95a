"""Resizing, sampling grids, regions of interest and Fourier transforms."""

from typing import Any

from fuzz.differential.draw import FLOAT, Draw, Size
from fuzz.differential.generators.operands import MICROSOFT, image, like, nearly
from fuzz.differential.registry import generator

_SCALES = (0.3, 0.5, 0.7, 1.0, 1.1, 1.5, 2.0, 2.0, 10 / 3)


@generator("Upsample", until=9, weight=0.5)
def upsample(g: Draw, op: str) -> None:
    x = g.tensor(FLOAT, (1, 4))
    scales = [max(g.pick(*_SCALES), 1.0) for _ in x.dims]
    if g.opset < 9:
        g.op(op, x, scales=scales)
    else:
        g.op(op, x, g.constant(scales))


@generator("Resize", since=10, weight=2)
def resize(g: Draw, op: str) -> None:
    x = g.tensor(FLOAT, (1, 5))
    mode = g.pick("nearest", "nearest", "linear", "cubic")
    changed = g.axes(x.rank) if mode == "nearest" else list(range(x.rank))[-2:]
    attributes: dict[str, Any] = {"mode": mode}
    axes = list(range(x.rank))
    if g.opset >= 18 and g.chance(0.6):
        axes = changed
        attributes["axes"] = [g.signed(axis, x.rank) for axis in axes]
        attributes["antialias"] = None if mode == "nearest" else g.flag()
    scales = g.constant([g.pick(*_SCALES) if axis in changed else 1.0 for axis in axes])
    absent = g.constant([], "float32") if g.opset < 13 else None
    if g.opset < 11:
        g.op(op, x, scales, **attributes)
    elif g.chance(0.5):
        g.op(op, x, absent, scales, **attributes)
    else:
        sizes: list[Size] = [g.extent() if i in changed else nearly(g, x.dims[i]) for i in axes]
        attributes["keep_aspect_ratio_policy"] = g.maybe(g.pick("not_larger", "not_smaller"), 18)
        g.op(op, x, absent, absent, g.vector(sizes), **attributes)


@generator("GridSample", since=16, weight=0.5)
def grid_sample(g: Draw, op: str) -> None:
    spatial = g.between(2, 3) if g.opset >= 20 else 2
    x = image(g, spatial)
    grid = like(g, x.dtype, [x.dims[0], *(g.extent() for _ in range(spatial)), spatial], (-1, 1))
    g.op(op, x, grid, domain=g.pick("", MICROSOFT) if spatial == 2 else "")


@generator("AffineGrid", since=20, weight=0.3)
def affine_grid(g: Draw, op: str) -> None:
    spatial = g.between(2, 3)
    x = image(g, spatial)
    g.op(op, like(g, x.dtype, [x.dims[0], spatial, spatial + 1]), g.op("Shape", x))


@generator("RoiAlign", "MaxRoiPool", "CropAndResize", since=10, until=21, weight=0.7)
def regions(g: Draw, op: str) -> None:
    x = image(g, 2)
    height, width = g.between(1, 3), g.between(1, 3)
    boxes = g.input(x.dtype, [g.extent(), 5 if op == "MaxRoiPool" else 4], (0, 0.9))
    if op == "MaxRoiPool":
        g.op(op, x, boxes, pooled_shape=[height, width])
        return
    indices = like(g, "int64" if op == "RoiAlign" else "int32", boxes.dims[:1], (0, 0))
    if op == "RoiAlign":
        g.op(op, x, boxes, indices, output_height=height, output_width=g.maybe(width))
    else:
        g.op(
            op,
            x,
            boxes,
            indices,
            g.constant([height, width], "int32"),
            domain=MICROSOFT,
        )


@generator("NonMaxSuppression", since=10, weight=0.5)
def non_max_suppression(g: Draw, op: str) -> None:
    scores = g.tensor(FLOAT, 3)
    boxes = like(g, scores.dtype, [scores.dims[0], scores.dims[2], 4])
    limit = g.pick(None, g.vector([g.extent()]), g.constant([g.pick(-1, 0, 2, 2**63 - 1)]))
    g.op(op, boxes, scores, limit, g.maybe(g.constant([0.9])), g.maybe(g.constant([0.5])))


@generator("DFT", since=17, weight=0.6)
def dft(g: Draw, op: str) -> None:
    x = g.input("float32", [*(g.extent() for _ in range(g.between(1, 3))), g.between(1, 2)])
    axis = g.maybe(g.signed(g.axis(x.rank - 1), x.rank))
    length = g.maybe(g.scalar(g.extent()))
    attributes: dict[str, Any] = {"onesided": g.flag(), "inverse": g.maybe(1)}
    if g.opset < 20:
        g.op(op, x, length, axis=axis, **attributes)
    else:
        g.op(op, x, length, None if axis is None else g.constant(axis), **attributes)


@generator("STFT", since=17, weight=0.5)
def stft(g: Draw, op: str) -> None:
    signal = g.input("float32", [g.extent(), g.symbol(), *g.pick([], [1], [2])])
    size = g.extent()
    window = g.maybe(like(g, "float32", [size]))
    length = g.scalar(size) if window is None or g.chance(0.5) else None
    g.op(op, signal, g.scalar(g.extent()), window, length, onesided=g.flag())


@generator(
    "HannWindow",
    "HammingWindow",
    "BlackmanWindow",
    "MelWeightMatrix",
    since=17,
    weight=0.4,
)
def spectrum_weights(g: Draw, op: str) -> None:
    inputs = [g.scalar(g.extent())]
    if op == "MelWeightMatrix":
        inputs += [
            g.scalar(g.extent()),
            g.constant(8000),
            g.constant(0.0),
            g.constant(2000.0),
        ]
    g.op(op, *inputs, output_datatype=g.maybe(11))
