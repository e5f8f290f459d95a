"""Other tools that infer the shapes of an ONNX model, each set up to give its best result."""

import contextlib
import logging
from collections.abc import Callable
from functools import partial

import onnx_ir
from onnx_shape_inference import infer_symbolic_shapes
from onnxruntime.tools.symbolic_shape_infer import SymbolicShapeInference

import onnx

Peer = Callable[[onnx.ModelProto], onnx.ModelProto]


def with_onnx(model: onnx.ModelProto) -> onnx.ModelProto:
    return onnx.shape_inference.infer_shapes(model, data_prop=True)


def with_runtime_script(model: onnx.ModelProto, auto_merge: bool = True) -> onnx.ModelProto:
    """The steps of its `infer_shapes`, which would discard everything if one shape were missing."""
    script = SymbolicShapeInference(2**31 - 1, auto_merge, guess_output_rank=False, verbose=0)
    script._preprocess(model)
    with contextlib.suppress(Exception):
        while script.run_:
            script._infer_impl()
        script._update_output_from_vi()
    result: onnx.ModelProto = script.out_mp_
    return result


def with_onnx_shape_inference(model: onnx.ModelProto) -> onnx.ModelProto:
    """It works in place, so what it found before an exception still counts."""
    graph = onnx_ir.from_proto(model)
    with contextlib.suppress(Exception):
        infer_symbolic_shapes(graph, warn_on_missing=False)
    result: onnx.ModelProto = onnx_ir.to_proto(graph)
    return result


def silence() -> None:
    logging.disable(logging.CRITICAL)


PEERS: dict[str, Peer] = {
    "onnx": with_onnx,
    "symbolic_shape_infer": partial(with_runtime_script, auto_merge=False),
    "symbolic_shape_infer --auto_merge": with_runtime_script,
    "onnx-shape-inference": with_onnx_shape_inference,
}
