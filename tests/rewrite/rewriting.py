"""Running annotate and fix, and looking at what they write."""

import json
import subprocess
from dataclasses import dataclass

import onnx
from tests.onnx.model_files import PROGRAM, parse
from tools.score_rewrites import open_session

KEY = "dimwise.assumptions"


def as_bytes(model):
    if isinstance(model, str):
        model = parse(model)
    return model if isinstance(model, bytes) else model.SerializeToString()


def run(*words, **options):
    command = [PROGRAM, *map(str, words)]
    return subprocess.run(command, capture_output=True, timeout=120, check=False, **options)


@dataclass
class Rewritten:
    data: bytes

    @property
    def model(self):
        return onnx.load_from_string(self.data)

    @property
    def record(self):
        stored = {entry.key: entry.value for entry in self.model.metadata_props}
        return json.loads(stored[KEY]) if KEY in stored else None

    @property
    def shapes(self):
        return shapes_in(self.model.graph)


def rewrite(command, model, *flags):
    done = run(command, "-", "-o", "-", *flags, input=as_bytes(model))
    assert done.returncode == 0, done.stderr.decode()
    return Rewritten(done.stdout)


def shape_of(value):
    tensor = value.type.tensor_type
    if value.type.HasField("sequence_type"):
        tensor = value.type.sequence_type.elem_type.tensor_type
    if not tensor.HasField("shape"):
        return None
    return [
        getattr(dim, kind) if (kind := dim.WhichOneof("value")) else None
        for dim in tensor.shape.dim
    ]


def shapes_in(graph):
    """By name, with those of bodies."""
    listed = [*graph.input, *graph.output] if isinstance(graph, onnx.GraphProto) else []
    shapes = {value.name: shape_of(value) for value in (*listed, *graph.value_info)}
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                shapes |= shapes_in(attribute.g)
    return shapes


def outputs(model, feeds, is_optimized=False):
    session = open_session(as_bytes(model), is_optimized)
    return [(x.shape, x.tobytes()) for x in session.run(None, feeds)]
