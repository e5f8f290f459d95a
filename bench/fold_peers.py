"""The simplifiers that folding is measured against, with their default settings."""

from collections.abc import Callable

import onnxsim
import onnxslim

import onnx

Simplifier = Callable[[onnx.ModelProto], onnx.ModelProto]

PEERS: dict[str, Simplifier] = {
    "onnxslim": onnxslim.slim,
    "onnxsim": lambda model: onnxsim.simplify(model)[0],
}
