"""Attention and the other fused operators of transformers.

Batch sizes and lengths are symbols, and widths are numbers, as in real models. An axis that must
match another is at times a different symbol, so that the demand becomes a condition.
"""

import math

import numpy as np

from fuzz.differential.builder import Operand
from fuzz.differential.draw import Draw, Size
from fuzz.differential.registry import generator
from fuzz.differential.value import Value

_DOMAIN = "com.microsoft"
_ZEROS = (0, 0)
_ONES = (1, 1)


def _twin(g: Draw, size: Size) -> Size:
    """The size, or another symbol that equals it at the reference sizes."""
    if not isinstance(size, str):
        return size
    first = g.references[0]
    return g.pick(*(name for name in first if all(at[name] == at[size] for at in g.references)))


def _floats(g: Draw, *sizes: Size) -> Value:
    return g.shaped("float32", [_twin(g, size) for size in sizes], (-1, 1))


def _integers(g: Draw, dtype: str, contents: tuple[int, int], *sizes: Size) -> Value:
    return g.shaped(dtype, [_twin(g, size) for size in sizes], contents)


def _total(g: Draw, past: Size | None, new: Size) -> Size:
    return new if past is None else g.op("Add", g.scalar(past), g.scalar(new))


def _past(g: Draw) -> Size | None:
    return g.maybe(g.extent())


def _score_bias(g: Draw, batch: Size, heads: int, queries: Size, keys: Size) -> Value | None:
    if g.chance(0.5):
        return None
    return _floats(g, g.pick(batch, 1), g.pick(heads, 1), queries, keys)


def _key_mask(g: Draw, batch: Size, queries: Size, keys: Size) -> Value | None:
    shape = g.pick(None, [batch], [batch, keys], [batch, queries, keys])
    return None if shape is None else _integers(g, "int32", _ZEROS, *shape)


def _offset(g: Draw) -> Size:
    return g.symbol() if g.chance(0.3) else g.between(0, 2)


def _positions(g: Draw, batch: Size, length: Size) -> Value:
    """Either zeros, or a count from an offset in each row."""
    if g.opset < 11 or g.chance(0.5):
        return _integers(g, "int64", _ZEROS, batch, length)
    first = g.scalar(_offset(g))
    counted = g.op("Range", first, g.op("Add", first, g.scalar(length)), g.scalar(1))
    return g.op("Expand", counted, g.vector([batch, length]))


def _rows(g: Draw) -> int:
    """The rows of a position table: enough for the references, and not for all sizes."""
    return max(size for at in g.references for size in at.values()) * g.pick(1, 2) + g.between(0, 3)


@generator("Attention", since=23)
def standard_attention(g: Draw, op: str) -> None:
    batch, queries, keys, past = g.extent(), g.extent(), g.extent(), _past(g)
    key_heads, key_size, value_size = g.pick(1, 2), g.pick(2, 4), g.pick(2, 3)
    heads = key_heads * g.pick(1, 2)
    parts = [(heads, queries, key_size), (key_heads, keys, key_size), (key_heads, keys, value_size)]
    flat = g.chance(0.4)
    inputs: list[Operand] = [
        _floats(g, batch, length, count * size) if flat else _floats(g, batch, count, length, size)
        for count, length, size in parts
    ]
    mask = [g.pick(batch, 1), g.pick(heads, 1), queries, _total(g, past, keys)]
    inputs.append(_floats(g, *mask[g.between(0, 2) :]) if g.chance(0.6) else None)
    if past is not None:
        inputs += [_floats(g, batch, key_heads, past, size) for size in (key_size, value_size)]
    g.ops(
        op,
        *inputs,
        outputs=g.pick(1, 3, 4) if past is None else g.pick(3, 4),
        q_num_heads=heads if flat else None,
        kv_num_heads=key_heads if flat else None,
        is_causal=g.flag(),
    )


@generator("Attention", "QAttention")
def projected_attention(g: Draw, op: str) -> None:
    batch, length, past = g.extent(), g.extent(), _past(g)
    width, heads, size = g.between(2, 5), g.pick(1, 2), g.pick(2, 4)
    keys = _total(g, past, length)
    mask = _key_mask(g, batch, length, keys)
    cache = None if past is None else _floats(g, 2, batch, heads, past, size)
    columns = 3 * heads * size
    inputs: list[Operand]
    if op == "QAttention":
        scale = g.weight([], bounds=(0.01, 0.1))
        inputs = [
            _integers(g, "uint8", (0, 3), batch, length, width),
            g.weight([width, columns], "uint8", (0, 3)),
            g.weight([columns]),
            *[scale, g.pick(scale, g.weight([columns])), mask, None, None, cache],
        ]
    else:
        bias = _score_bias(g, batch, heads, length, keys) if past is None else None
        inputs = [_floats(g, batch, length, width), g.weight([width, columns]), g.weight([columns])]
        inputs += [mask, cache, bias]
    outputs = g.between(1, 2) if past is None else 2
    g.ops(op, *inputs, outputs=outputs, domain=_DOMAIN, num_heads=heads, unidirectional=g.flag())


@generator("MultiHeadAttention")
def multi_head_attention(g: Draw, op: str) -> None:
    batch, queries, keys, past = g.extent(), g.extent(), g.extent(), _past(g)
    heads, size = g.pick(1, 2), g.pick(2, 4)
    value_size = size
    if past is None and g.chance(0.3):
        key, value = (_floats(g, batch, heads, keys, size) for _ in range(2))
    else:
        value_size = g.pick(size, 3) if past is None else size
        key, value = (_floats(g, batch, keys, heads * each) for each in (size, value_size))
    total = _total(g, past, keys)
    g.ops(
        op,
        _floats(g, batch, queries, heads * size),
        key,
        value,
        g.maybe(g.weight([heads * (2 * size + value_size)])),
        _key_mask(g, batch, queries, total),
        _score_bias(g, batch, heads, queries, total),
        *([] if past is None else [_floats(g, batch, heads, past, size) for _ in range(2)]),
        outputs=g.pick(1, 3) if past is None else 3,
        domain=_DOMAIN,
        num_heads=heads,
    )


@generator("GroupQueryAttention", since=9)
def group_query_attention(g: Draw, op: str) -> None:
    past = _past(g)
    batch, length = g.extent(), g.extent()
    if past is not None:
        batch, length = g.pick((1, length), (batch, 1), (batch, length))
    key_heads, size = g.pick(1, 2), 16
    heads = key_heads * g.pick(1, 2)
    total = g.scalar(_total(g, past, length))
    counts = [heads + 2 * key_heads] if g.chance(0.4) else [heads, key_heads, key_heads]
    inputs: list[Operand] = [_floats(g, batch, length, count * size) for count in counts]
    inputs += [None] * (3 - len(counts))
    inputs += [None if past is None else _floats(g, batch, key_heads, past, size) for _ in range(2)]
    last = g.op("Expand", g.op("Sub", total, g.scalar(1)), g.vector([batch]))
    table = g.maybe(g.weight([_rows(g), size // 2]))
    inputs += [g.cast(last, "int32"), g.cast(total, "int32"), table, table, None]
    g.ops(
        op,
        *inputs,
        _score_bias(g, batch, heads, length, total),
        outputs=3,
        domain=_DOMAIN,
        num_heads=heads,
        kv_num_heads=key_heads,
        do_rotary=int(table is not None),
    )


@generator("RotaryEmbedding")
def rotary_embedding(g: Draw, op: str) -> None:
    batch, length, heads, size = g.extent(), g.extent(), g.between(1, 3), g.pick(4, 8)
    rotated = g.pick(None, None, 2, 4)
    width = (rotated or size) // 2
    x = _floats(g, *g.pick([batch, length, heads * size], [batch, heads, length, size]))
    table = g.weight([_rows(g), width])
    attributes = {"num_heads": heads, "rotary_embedding_dim": rotated, "interleaved": g.flag()}
    if g.opset < 23 or g.chance(0.3):
        offset = g.chance(0.3)
        positions = g.vector([_offset(g)]) if offset else _positions(g, batch, length)
        g.ops(op, x, positions, table, table, outputs=1, domain=_DOMAIN, **attributes)
    elif g.chance(0.5):
        g.ops(op, x, table, table, _positions(g, batch, length), outputs=1, domain="", **attributes)
    else:
        tables = [_floats(g, batch, length, width) for _ in range(2)]
        g.ops(op, x, *tables, outputs=1, domain="", **attributes)


@generator("EmbedLayerNormalization")
def embed_layer_normalization(g: Draw, op: str) -> None:
    batch, length, width = g.extent(), g.extent(), g.between(2, 5)
    segments = g.chance(0.5)
    positions = g.maybe(g.cast(_positions(g, g.pick(batch, 1), length), "int32"))
    # Ids of 0 stay in range even if a table's rows are later made a symbol.
    g.ops(
        op,
        _integers(g, "int32", (0, 0), batch, length),
        _integers(g, "int32", (0, 0), batch, length) if segments else None,
        g.weight([4, width]),
        g.weight([_rows(g), width]),
        g.weight([2, width]) if segments else None,
        g.weight([width]),
        g.weight([width]),
        g.maybe(_integers(g, "int32", _ONES, batch, length)),
        positions,
        outputs=g.between(2, 3),
        domain=_DOMAIN,
    )


@generator("SkipLayerNormalization", "SkipSimplifiedLayerNormalization")
def skip_normalization(g: Draw, op: str) -> None:
    x = g.tensor(["float32"], (2, 3))
    *leading, length, width = x.dims
    batch: list[Size] = []
    if leading and g.chance(0.7):
        batch = [leading[0] if g.chance(0.4) else g.extent()]
    vectors = [_floats(g, width) for _ in range(g.between(1, 2))]
    outputs = g.pick([True], [True, False, False, True], [True] * 4)
    g.ops(op, x, _floats(g, *batch, length, width), *vectors, outputs=outputs, domain=_DOMAIN)


@generator("Gelu", "QuickGelu", "BiasGelu", "FastGelu", "GatedAdd", "GatedRMSNorm", weight=0.5)
def fused_activation(g: Draw, op: str) -> None:
    x = g.tensor(["float32"], (1, 4))
    others: list[Operand] = []
    if op == "GatedAdd":
        others = [_floats(g, *x.dims), _floats(g, *x.dims[:-1], 1)]
    elif op == "GatedRMSNorm":
        others = [_floats(g, x.dims[-1] if g.chance(0.4) else g.between(1, 2)), _floats(g, *x.dims)]
    elif op == "BiasGelu" or (op == "FastGelu" and g.chance(0.7)):
        others = [_floats(g, x.dims[-1])]
    g.op(op, x, *others, domain=_DOMAIN)


@generator("MatMulNBits", "MatMulBnb4")
def quantized_product(g: Draw, op: str) -> None:
    rows, columns, bits, block = g.pick(16, 24, 32), g.between(1, 5), g.pick(4, 8), g.pick(16, 32)
    x = _floats(g, *[g.extent() for _ in range(g.between(0, 2))], rows)
    sizes = {"K": rows, "N": columns, "block_size": block}
    if op == "MatMulBnb4":
        weights = g.weight([rows * columns // 2], "uint8")
        scales = g.weight([math.ceil(rows * columns / block)])
        g.ops(op, x, weights, scales, outputs=1, domain=_DOMAIN, quant_type=1, **sizes)
        return
    blocks = math.ceil(rows / block)
    g.ops(
        op,
        x,
        g.weight([columns, blocks, block * bits // 8], "uint8"),
        g.weight(g.pick([columns, blocks], [columns * blocks])),
        g.maybe(g.weight([columns, math.ceil(blocks * bits / 8)], "uint8")),
        None,
        g.maybe(g.weight([columns])),
        outputs=1,
        domain=_DOMAIN,
        bits=bits,
        **sizes,
    )


@generator("GatherBlockQuantized", weight=0.5)
def gather_block_quantized(g: Draw, op: str) -> None:
    rows, width, bits = _rows(g), g.pick(16, 24, 32), g.pick(4, 8)
    blocks = math.ceil(width / 16)
    g.op(
        op,
        g.weight([rows, width * bits // 8], "uint8"),
        _positions(g, g.extent(), g.extent()),
        g.weight([rows, blocks]),
        g.maybe(g.weight([rows, math.ceil(blocks * bits / 8)], "uint8")),
        domain=_DOMAIN,
        bits=bits,
        block_size=16,
    )


@generator("MoE", "QMoE", weight=0.5)
def mixture_of_experts(g: Draw, op: str) -> None:
    batch, length, width, inner, experts = g.extent(), g.extent(), 8, g.pick(4, 8), g.between(2, 4)
    if g.chance(0.5):
        x, tokens = _floats(g, length, width), length
        router = _floats(g, tokens, experts)
    else:
        x = _floats(g, batch, length, width)
        router = _floats(g, g.op("Mul", g.scalar(batch), g.scalar(length)), experts)
    layers: list[Operand] = []
    for outputs, inputs in ((2 * inner, width), (width, inner)):
        if op == "QMoE":
            layers.append(g.weight([experts, outputs, inputs // 2], "uint8"))
        layers.append(g.weight([experts, outputs, inputs][: 2 if op == "QMoE" else 3]))
        layers.append(g.maybe(g.weight([experts, outputs])))
    chosen = g.between(1, 2)
    g.op(
        op, x, router, *layers, domain=_DOMAIN, k=chosen, activation_type="swiglu", swiglu_fusion=1
    )


@generator("LinearAttention", weight=0.5)
def linear_attention(g: Draw, op: str) -> None:
    batch, length, key_size, value_size = g.extent(), g.extent(), g.pick(2, 4), g.pick(2, 3)
    heads, key_heads = g.pick(1, 2, 4), g.pick(1, 2)
    rule = g.pick("linear", "gated", "delta", "gated_delta")
    widths = [heads * key_size, key_heads * key_size, key_heads * value_size]
    g.ops(
        op,
        *[_floats(g, batch, length, width) for width in widths],
        g.maybe(_floats(g, batch, key_heads, key_size, value_size)),
        _floats(g, batch, length, key_heads * g.pick(1, key_size)) if "gated" in rule else None,
        _floats(g, batch, length, g.pick(1, key_heads)) if "delta" in rule else None,
        outputs=2,
        domain=_DOMAIN,
        q_num_heads=heads,
        kv_num_heads=key_heads,
        update_rule=rule,
    )


@generator("CausalConvWithState", weight=0.5)
def causal_convolution(g: Draw, op: str) -> None:
    batch, length, channels = g.extent(), g.extent(), g.between(1, 3)
    taps, dilation, channels_last = g.between(1, 4), g.pick(1, 1, 2), g.chance(0.3)

    def samples(count: Size) -> Value:
        return _floats(g, batch, *([count, channels] if channels_last else [channels, count]))

    g.ops(
        op,
        samples(length),
        g.weight([channels, 1, taps]),
        g.maybe(np.zeros(channels, np.float32)),
        g.maybe(samples((taps - 1) * dilation)),
        outputs=2,
        domain=_DOMAIN,
        dilation=dilation,
        channels_last=int(channels_last),
    )
