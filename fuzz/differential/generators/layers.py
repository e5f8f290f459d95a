"""Normalizations, quantization and losses."""

from typing import Any

from fuzz.differential.draw import FLOAT, Draw, Size
from fuzz.differential.generators.operands import (
    BYTES,
    MICROSOFT,
    broadcastable,
    image,
    like,
    nearly,
    quantization,
)
from fuzz.differential.registry import generator


@generator("BatchNormalization", "InstanceNormalization")
def channel_normalization(g: Draw, op: str) -> None:
    is_batch = op == "BatchNormalization"
    x = image(g, g.between(0 if is_batch else 1, 2))
    parameters = [like(g, x.dtype, x.dims[1:2]) for _ in range(4 if is_batch else 2)]
    training = g.flag(since=14) if is_batch else None
    g.ops(op, x, *parameters, outputs=3 if training else 1, training_mode=training)


@generator("LayerNormalization", "SimplifiedLayerNormalization", "RMSNormalization", since=17)
def layer_normalization(g: Draw, op: str) -> None:
    x = g.tensor(("float32", "float32", "float16"), (1, 4))
    axis = g.axis(x.rank)
    shapes = [x.dims[axis:] if g.chance(0.7) else broadcastable(g, x.dims) for _ in range(2)]
    count = g.between(1, 2) if op == "LayerNormalization" else 1
    most_outputs = {"LayerNormalization": 3, "RMSNormalization": 1}.get(op, 2)
    parameters = [like(g, x.dtype, shape) for shape in shapes[:count]]
    g.ops(
        op,
        x,
        *parameters,
        outputs=g.between(1, most_outputs),
        axis=g.signed(axis, x.rank),
    )


@generator("GroupNormalization", since=21, weight=0.3)
def group_normalization(g: Draw, op: str) -> None:
    x = image(g, g.between(0, 2))
    scale, bias = (like(g, x.dtype, x.dims[1:2]) for _ in range(2))
    g.op(op, x, scale, bias, num_groups=g.between(1, 2))


@generator("LpNormalization", "MeanVarianceNormalization", "LRN", since=9, weight=0.6)
def plain_normalization(g: Draw, op: str) -> None:
    x = g.tensor(FLOAT, 4 if op == "LRN" else (1, 4))
    attributes: dict[str, dict[str, Any]] = {
        "LpNormalization": {
            "axis": g.signed(g.axis(x.rank), x.rank),
            "p": g.between(1, 2),
        },
        "MeanVarianceNormalization": {"axes": g.maybe(g.axes(x.rank))},
        "LRN": {"size": g.pick(1, 3, 5)},
    }
    g.op(op, x, **attributes[op])


@generator("QuantizeLinear", "DequantizeLinear", since=10)
def convert(g: Draw, op: str) -> None:
    x = g.tensor(FLOAT if op == "QuantizeLinear" else BYTES, (1, 4))
    axis = g.axis(x.rank)
    shape: list[Size] = [1] * g.between(0, 1)
    attributes: dict[str, Any] = {"domain": g.pick("", "", "", MICROSOFT)}
    if g.opset >= 13 and g.chance(0.6):
        attributes["axis"] = g.signed(axis, x.rank)
        shape = [x.dims[axis]]
    if g.opset >= 21 and "axis" in attributes and g.chance(0.5):
        block = g.between(2, 4)
        attributes |= {"block_size": block, "domain": ""}
        padded = g.op("Add", g.scalar(nearly(g, x.dims[axis])), g.constant(block - 1))
        shape = [
            *x.dims[:axis],
            g.op("Div", padded, g.constant(block)),
            *x.dims[axis + 1 :],
        ]
    scale, zero = quantization(g, shape)
    g.op(op, x, scale, g.maybe(zero), **attributes)


@generator("DynamicQuantizeLinear", since=11, weight=0.3)
def dynamic_quantize(g: Draw, op: str) -> None:
    g.ops(op, g.tensor(FLOAT), outputs=3)


@generator("QLinearSigmoid", "QLinearLeakyRelu", "QLinearSoftmax", weight=0.5)
def quantized_unary(g: Draw, op: str) -> None:
    x = g.tensor(BYTES, (1, 4))
    softmax = {"opset": g.pick(11, 13), "axis": g.signed(g.axis(x.rank), x.rank)}
    attributes = softmax if op == "QLinearSoftmax" else {}
    g.op(op, x, *quantization(g), *quantization(g), domain=MICROSOFT, **attributes)


@generator("QLinearAdd", "QLinearMul", "QLinearWhere", "QLinearConcat", weight=0.8)
def quantized_binary(g: Draw, op: str) -> None:
    a = g.tensor(BYTES, (1, 4))
    both = quantization(g)
    if op == "QLinearConcat":
        axis = g.axis(a.rank)
        b = like(g, a.dtype, [*a.dims[:axis], g.extent(), *a.dims[axis + 1 :]])
        g.op(op, *both, a, *both, b, *both, domain=MICROSOFT, axis=g.signed(axis, a.rank))
        return
    b = like(g, a.dtype, broadcastable(g, a.dims))
    condition = [like(g, "bool", broadcastable(g, a.dims))] if op == "QLinearWhere" else []
    g.op(op, *condition, a, *both, b, *both, *both, domain=MICROSOFT)


@generator("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss", since=12, weight=0.5)
def loss(g: Draw, op: str) -> None:
    scores = g.tensor(FLOAT, (2, 4))
    labels = like(g, "int64", [scores.dims[0], *scores.dims[2:]], (0, 0))
    weights = g.maybe(like(g, scores.dtype, scores.dims[1:2]))
    outputs = g.between(1, 2) if op == "SoftmaxCrossEntropyLoss" else 1
    reduction = g.pick(None, "none", "none", "sum")
    g.ops(
        op,
        scores,
        labels,
        weights,
        outputs=outputs,
        reduction=reduction,
        ignore_index=g.maybe(1),
    )
