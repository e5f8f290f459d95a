"""Writes the example models. Run it from the repository's root: python -m examples.make_models"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import onnx
from examples.sketch import Sketch
from onnx import TensorProto

WIDTH = 16
VOCABULARY = 100
POSITIONS = 128


def unet() -> onnx.ModelProto:
    """Three halvings, whose skip connections fit only at multiples of 8."""
    s = Sketch("unet")
    x, channels = s.input("image", ["batch", 3, "height", "width"]), 3
    skips = []
    for level, wider in enumerate([6, 12, 24]):
        s.scope = f"/down.{level}"
        x = s.op("Relu", s.op("Conv", x, s.weight(wider, channels, 3, 3), pads=[1] * 4))
        skips.append((x, wider))
        x, channels = s.op("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2]), wider
    s.scope = "/middle"
    x = s.op("Relu", s.op("Conv", x, s.weight(channels, channels, 3, 3), pads=[1] * 4))
    for level, (skip, narrower) in enumerate(reversed(skips)):
        s.scope = f"/up.{level}"
        x = s.op("ConvTranspose", x, s.weight(channels, narrower, 2, 2), strides=[2, 2])
        x, channels = s.op("Concat", x, skip, axis=1), narrower
        x = s.op("Relu", s.op("Conv", x, s.weight(channels, 2 * channels, 1, 1)))
    s.scope = "/head"
    s.output("mask", s.op("Conv", x, s.weight(2, channels, 1, 1)), rank=4)
    return s.model()


@dataclass(frozen=True)
class Layer:
    heads: int = 2
    head_size: int = 8
    hidden: int = 32
    past: str = "past"


def normalize(s: Sketch, x: str) -> str:
    return s.op("LayerNormalization", x, s.weight(WIDTH), s.weight(WIDTH))


def linear(s: Sketch, x: str, columns_in: int, columns_out: int) -> str:
    return s.op("Add", s.op("MatMul", x, s.weight(columns_in, columns_out)), s.weight(columns_out))


def causal_mask(s: Sketch, query: str, key: str) -> str:
    """[seq, past + seq]: whether a new token may attend to a position."""
    total = s.size(key, 2)
    past = s.op("Sub", total, s.size(query, 2))
    rows = s.op("Range", past, total, s.constant(1))
    columns = s.op("Range", s.constant(0), total, s.constant(1))
    return s.op("LessOrEqual", columns, s.unsqueeze(rows, 1))


def attend(s: Sketch, x: str, index: int, layer: Layer) -> str:
    inner = layer.heads * layer.head_size

    def project() -> str:
        flat = linear(s, x, WIDTH, inner)
        heads = s.reshape(flat, s.size(flat, 0), s.size(flat, 1), -1, layer.head_size)
        return s.op("Transpose", heads, perm=[0, 2, 1, 3])

    def extend_cache(role: str) -> str:
        past = s.input(f"past.{index}.{role}", ["batch", layer.heads, layer.past, layer.head_size])
        present = s.op("Concat", past, project(), axis=2)
        s.output(f"present.{index}.{role}", present, rank=4)
        return present

    query, key, value = project(), extend_cache("key"), extend_cache("value")
    scores = s.op("MatMul", query, s.op("Transpose", key, perm=[0, 1, 3, 2]))
    scores = s.op("Div", scores, s.op("Sqrt", s.constant(float(layer.head_size))))
    scores = s.op("Where", causal_mask(s, query, key), scores, s.constant(-1e9))
    mixed = s.op("MatMul", s.op("Softmax", scores, axis=-1), value)
    mixed = s.op("Transpose", mixed, perm=[0, 2, 1, 3])
    return linear(s, s.reshape(mixed, s.size(x, 0), s.size(x, 1), -1), inner, WIDTH)


def decoder(layers: Sequence[Layer] = (Layer(), Layer())) -> onnx.ModelProto:
    """A transformer decoder with a key-value cache, whose position table limits past + seq."""
    s = Sketch("decoder")
    s.scope = "/embed"
    ids = s.input("input_ids", ["batch", "seq"], TensorProto.INT64)
    past = s.size("past.0.key", 2)
    positions = s.op("Range", past, s.op("Add", past, s.size(ids, 1)), s.constant(1))
    x = s.op("Gather", s.weight(VOCABULARY, WIDTH), ids)
    s.scope = "/positions"
    x = s.op("Add", x, s.op("Gather", s.weight(POSITIONS, WIDTH), positions))
    for index, layer in enumerate(layers):
        s.scope = f"/layers.{index}/attention"
        x = s.op("Add", x, attend(s, normalize(s, x), index, layer))
        s.scope = f"/layers.{index}/mlp"
        hidden = s.op("Relu", linear(s, normalize(s, x), WIDTH, layer.hidden))
        x = s.op("Add", x, linear(s, hidden, layer.hidden, WIDTH))
    s.scope = "/head"
    s.output("logits", linear(s, normalize(s, x), WIDTH, VOCABULARY), rank=3)
    s.graph.output.sort(key=lambda output: output.name != "logits")
    return s.model()


EXAMPLES: dict[str, Callable[[], onnx.ModelProto]] = {"unet.onnx": unet, "decoder.onnx": decoder}


def main() -> None:
    for name, build in EXAMPLES.items():
        onnx.save(build(), Path(__file__).with_name(name))


if __name__ == "__main__":
    main()
