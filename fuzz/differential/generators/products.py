"""Matrix products, Einsum and recurrent layers."""

from typing import Any

from fuzz.differential.draw import FLOAT, Draw, Size
from fuzz.differential.generators.operands import (
    BYTES,
    MICROSOFT,
    broadcastable,
    like,
    quantization,
)
from fuzz.differential.registry import generator
from fuzz.differential.value import Dim, Value


def _right_operand(g: Draw, a: Value, dtype: str) -> Value:
    if g.chance(0.15):
        return like(g, dtype, a.dims[-1:])
    batch = broadcastable(g, a.dims[:-2])
    if len(batch) == max(a.rank - 2, 0) and g.chance(0.3):
        batch.insert(0, g.extent())
    return like(g, dtype, [*batch, a.dims[-1], g.extent()])


def _columns(g: Draw, b: Value) -> list[Size]:
    """A shape for the scales or zero points of `b`."""
    if b.rank < 2 or g.chance(0.5):
        return [1] * g.between(0, 1)
    return [b.dims[1]] if b.rank == 2 else [*b.dims[:-2], 1, b.dims[-1]]


@generator("MatMul", weight=2)
def matmul(g: Draw, op: str) -> None:
    a = g.tensor(("float32", "float32", "float64", "int64"), (1, 4))
    g.op(op, a, _right_operand(g, a, a.dtype))


@generator("FusedMatMul", "TransposeMatMul", weight=0.5)
def fused_matmul(g: Draw, op: str) -> None:
    a = g.tensor(FLOAT, (1, 4))
    operands = {"A": a, "B": _right_operand(g, a, a.dtype)}
    same_rank = op == "FusedMatMul" and a.rank == operands["B"].rank >= 3
    attributes: dict[str, Any] = {}
    for side, x in operands.items():
        order = list(range(x.rank))
        if g.chance(0.5):
            attributes[f"trans{side}"] = 1
            order[-2:] = reversed(order[-2:])
        if same_rank and g.chance(0.5):
            attributes[f"transBatch{side}"] = 1
            order.insert(0, order.pop(-2))
        operands[side] = g.op("Transpose", x, perm=order)
    g.op(op, *operands.values(), domain=MICROSOFT, **attributes)


@generator("Gemm", "FusedGemm", "QGemm")
def gemm(g: Draw, op: str) -> None:
    a = g.tensor(BYTES if op == "QGemm" else FLOAT, 2)
    attributes: dict[str, Any] = {"transA": g.flag(), "transB": g.flag()}
    rows, inner = a.dims[::-1] if attributes["transA"] else a.dims
    sizes: list[Size] = [inner, g.extent()]
    b = like(g, a.dtype, sizes[::-1] if attributes["transB"] else sizes)
    columns = b.dims[0 if attributes["transB"] else 1]
    bias = like(g, "int32" if op == "QGemm" else a.dtype, broadcastable(g, [rows, columns]))
    if op == "QGemm":
        of_b = quantization(g, [columns] * g.between(0, 1))
        of_result = quantization(g) if g.chance(0.5) else ()
        g.op(
            op,
            a,
            *quantization(g),
            b,
            *of_b,
            bias,
            *of_result,
            domain=MICROSOFT,
            **attributes,
        )
    elif op == "FusedGemm":
        g.op(op, a, b, bias, domain=MICROSOFT, activation="Relu", **attributes)
    else:
        g.op(op, a, b, bias if g.opset < 11 else g.maybe(bias), **attributes)


@generator("MatMulInteger", "QLinearMatMul", "MatMulIntegerToFloat", since=10)
def quantized_matmul(g: Draw, op: str) -> None:
    a = g.tensor(BYTES, (1, 4))
    b = _right_operand(g, a, a.dtype)
    (scale, zero), (b_scale, b_zero) = quantization(g), quantization(g, _columns(g, b))
    if op == "MatMulInteger":
        g.op(op, a, b, g.maybe(zero), g.maybe(b_zero))
    elif op == "QLinearMatMul":
        g.op(op, a, scale, zero, b, b_scale, b_zero, scale, zero)
    else:
        bias = g.maybe(like(g, "float32", b.dims[-1:]))
        g.op(
            op,
            a,
            b,
            scale,
            b_scale,
            g.maybe(zero),
            g.maybe(b_zero),
            bias,
            domain=MICROSOFT,
        )


@generator("DynamicQuantizeMatMul", "MatMulInteger16", weight=0.4)
def other_quantized_matmul(g: Draw, op: str) -> None:
    if op == "MatMulInteger16":
        a = g.tensor(("int16",), (1, 3))
        g.op(op, a, _right_operand(g, a, a.dtype), domain=MICROSOFT)
        return
    a = g.tensor(FLOAT, (1, 4))
    b = _right_operand(g, a, "uint8")
    bias = g.maybe(like(g, "float32", b.dims[-1:]))
    g.op(op, a, b, *quantization(g, _columns(g, b)), bias, domain=MICROSOFT)


@generator("Einsum", since=12)
def einsum(g: Draw, op: str) -> None:
    first = g.tensor(FLOAT, (1, 4))
    hidden = g.between(0, first.rank - 1) if g.chance(0.3) else None
    dots = "" if hidden is None else "..."
    sizes: dict[str, Size] = dict(zip("cadb", first.dims[hidden:], strict=False))
    operands, terms = [first], [dots + "".join(sizes)]
    for fresh in "ef"[: g.between(0, 2)]:
        sizes[fresh] = g.extent()
        labels = [g.pick(*sizes) for _ in range(g.between(0, 3))]
        own = [1 if labels.count(x) == 1 and g.chance(0.2) else sizes[x] for x in labels]
        operands.append(like(g, first.dtype, [*first.dims[: hidden or 0], *own]))
        terms.append(dots + "".join(labels))
    used = sorted(set("".join(terms)) - {"."})
    result = "".join(g.rng.sample(used, g.between(0, len(used))))
    g.op(
        op,
        *operands,
        equation=",".join(terms) + (f" -> {result}{dots}" * g.between(0, 1)),
    )


@generator("Det", "Inverse", "CDist", since=11, weight=0.5)
def linear_algebra(g: Draw, op: str) -> None:
    x = g.tensor(FLOAT, 2 if op == "CDist" else (2, 3))
    if op == "CDist":
        g.op(op, x, like(g, x.dtype, [g.extent(), x.dims[1]]), domain=MICROSOFT)
    else:
        square = like(g, x.dtype, [*x.dims[:-1], x.dims[-2]])
        g.op(op, square, domain="" if op == "Det" else MICROSOFT)


@generator("RNN", "GRU", "LSTM", "DynamicQuantizeLSTM", weight=1.2)
def recurrent(g: Draw, op: str) -> None:
    x = g.tensor(FLOAT, 3)
    direction = g.pick("forward", "reverse", "bidirectional")
    directions, hidden = 1 + (direction == "bidirectional"), g.between(1, 3)
    rows = {"RNN": 1, "GRU": 3}.get(op, 4) * hidden
    has_cell = op.endswith("LSTM")
    batch: Dim = x.dims[1]
    states = [like(g, x.dtype, [directions, batch, hidden]) for _ in range(1 + has_cell)]
    optional = [
        g.weight([directions, 2 * rows]),
        like(g, "int32", [batch], (0, 0)),
        *states,
    ]
    if has_cell:
        optional.append(g.weight([directions, 3 * hidden]))
    rest = [g.maybe(value) for value in optional]
    attributes: dict[str, Any] = {"hidden_size": hidden, "direction": direction}
    depths: list[Size] = [x.dims[2], hidden]
    if op == "DynamicQuantizeLSTM":
        weights = [like(g, "uint8", [directions, depth, rows]) for depth in depths]
        rest += quantization(g, [directions, rows][: g.between(1, 2)]) * 2
        attributes["domain"] = MICROSOFT
    else:
        weights = [like(g, x.dtype, [directions, rows, depth]) for depth in depths]
    outputs = [g.chance(0.8) for _ in range(1 + has_cell)] + [True]
    g.ops(op, x, *weights, *rest, outputs=outputs, **attributes)
