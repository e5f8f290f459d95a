"""Writing small models, and running the program on them."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import onnx
from onnx import TensorProto, helper

PROGRAM = Path(os.environ.get("DIMWISE", "build/release/dimwise")).resolve()


@dataclass
class Outcome:
    status: int
    report: dict

    def shape(self, name):
        return self.report["values"][name]["shape"]

    def codes(self, severity):
        return [d["code"] for d in self.report["diagnostics"] if d["severity"] == severity]

    def message(self, code):
        (found,) = [d["message"] for d in self.report["diagnostics"] if d["code"] == code]
        return found

    def least_sizes(self):
        return {name: symbol["min"] for name, symbol in self.report["symbols"].items()}


def shapes(source, *flags):
    """Runs `shapes --json` on a path, or through standard input on bytes, a model or its text."""
    if isinstance(source, str):
        source = parse(source)
    if isinstance(source, onnx.ModelProto):
        source = source.SerializeToString()
    is_path = isinstance(source, Path)
    command = [PROGRAM, "shapes", source if is_path else "-", "--json", *flags]
    stdin = b"" if is_path else source
    done = subprocess.run(command, input=stdin, capture_output=True, timeout=600, check=False)
    return Outcome(done.returncode, json.loads(done.stdout))


def parse(text, opset=18):
    header = f'<ir_version: 10, opset_import: ["" : {opset}, "com.microsoft" : 1, "local" : 1]>'
    return onnx.parser.parse_model(text if text.lstrip().startswith("<") else header + text)


def with_axes(**inputs):
    """A model that only passes on inputs with these axes."""
    infos = [helper.make_tensor_value_info(n, TensorProto.FLOAT, a) for n, a in inputs.items()]
    nodes = [helper.make_node("Relu", [name], [f"{name}_out"]) for name in inputs]
    outputs = [onnx.ValueInfoProto(name=f"{name}_out") for name in inputs]
    graph = helper.make_graph(nodes, "g", infos, outputs)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)])


def varint(number):
    number &= 2**64 - 1
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(tag, value):
    """One protobuf field, from an integer or from bytes."""
    if isinstance(value, int):
        return varint(tag << 3) + varint(value)
    return varint(tag << 3 | 2) + varint(len(value)) + value


def extended(model, graph_fields):
    """The model's bytes, with hand-encoded fields added to its graph."""
    return model.SerializeToString() + field(7, graph_fields)


def contents_of(folder):
    """The bytes of each file within it, and False for each folder."""
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def peak_megabytes(path):
    """Through a fresh Python, since a child's peak starts at that of its parent."""
    script = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-S", "-c", script, PROGRAM, "check", path]
    return int(subprocess.check_output(command, timeout=60)) / 1024
