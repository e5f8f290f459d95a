"""Deep graphs for timing, each at two depths."""

from pathlib import Path

import onnx
from examples.make_models import Layer, decoder
from examples.sketch import Sketch


def uniform_decoder(depth: int) -> onnx.ModelProto:
    return decoder([Layer()] * depth)


def varied_decoder(depth: int) -> onnx.ModelProto:
    """Each layer has its own widths and its own cache length, so that none repeats a formula."""
    return decoder([Layer(1 + i % 2, 2 + i // 2, 8 + i, f"past_{i}") for i in range(depth)])


def ladder(depth: int) -> onnx.ModelProto:
    """Each layer lengthens a signal and works on it at a stride, so that every length is new."""
    s = Sketch("ladder")
    x = s.input("signal", ["batch", 4, "length"])
    for i in range(6 * depth):
        s.scope = f"/layers.{i}"
        stride = 2 + i % 7
        x = s.op("Pad", x, s.constant([0, 0, 1, 0, 0, 1 + i]))
        y = s.op("Relu", s.op("Conv", x, s.weight(4, 4, 3), strides=[stride], pads=[1, 1]))
        y = s.reshape(s.op("Transpose", y, perm=[0, 2, 1]), s.size(y, 0), -1)
        x = s.op("Add", x, s.unsqueeze(s.op("ReduceMean", y, s.constant([1])), 2))
    s.output("result", x, rank=3)
    return s.model()


def write_pairs(folder: Path, depth: int) -> list[tuple[Path, Path]]:
    """Each kind of graph at a tenth of `depth`, and at `depth`."""
    pairs = []
    for build in (uniform_decoder, varied_decoder, ladder):
        small, large = (folder / f"{build.__name__}_{n}.onnx" for n in (depth // 10, depth))
        onnx.save(build(depth // 10), small)
        onnx.save(build(depth), large)
        pairs.append((small, large))
    return pairs
