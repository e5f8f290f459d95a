"""Compares `peak_bytes` with the figure computed from shapes that ONNX Runtime was seen to give.

The folder holds NAME.onnx.gz and NAME.truth.json.gz. A truth file has `runs`, each with the input
sizes under `bind` and every top-level tensor's `dtype` and `shape` under `values`, and lists under
`data_dependent` the values whose shapes depend on contents.

Run it from the repository's root: python -m bench.peak_truth FOLDER
"""

import argparse
import gzip
import json
import math
import subprocess
import sys
from collections.abc import Iterator, Mapping
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

import onnx
from fuzz.oracle.formula import Formulas

Json = Mapping[str, Any]


def reads(node: onnx.NodeProto) -> Iterator[str]:
    yield from node.input
    for attribute in node.attribute:
        yield from (output.name for output in attribute.g.output)
        for inner in attribute.g.node:
            yield from reads(inner)


def peak_bytes(graph: onnx.GraphProto, sizes: Mapping[str, int]) -> int:
    """By the definition, from the bytes of each top-level tensor."""
    weights = {tensor.name for tensor in graph.initializer}
    first = {value.name: 0 for value in graph.input if value.name not in weights}
    last: dict[str, int] = {}
    for step, node in enumerate(graph.node, start=1):
        last.update(dict.fromkeys(reads(node), step))
        if node.op_type != "Constant":
            first.update({name: step for name in node.output if name})
    last.update({value.name: len(graph.node) for value in graph.output})
    changes = [0] * (len(graph.node) + 2)
    for name, step in first.items():
        changes[step] += sizes.get(name, 0)
        changes[last.get(name, step) + 1] -= sizes.get(name, 0)
    return max(accumulate(changes))


def recorded_bytes(graph: onnx.GraphProto, run: Json) -> dict[str, int]:
    sizes = {
        name: math.prod(value["shape"]) * np.dtype(value["dtype"]).itemsize
        for name, value in run["values"].items()
    }
    for value in graph.input:
        tensor = value.type.tensor_type
        dims = [run["bind"].get(dim.dim_param, dim.dim_value) for dim in tensor.shape.dim]
        width = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type).itemsize
        sizes.setdefault(value.name, math.prod(dims) * width)
    return sizes


def check(program: Path, model: bytes, sizes: Mapping[str, int]) -> Json:
    flags = [f"--dim={name}={size}" for name, size in sizes.items()]
    command = [str(program), "check", "-", "--json", *flags]
    report: Json = json.loads(subprocess.run(command, input=model, capture_output=True).stdout)
    return report


def compare(program: Path, path: Path) -> str:
    """Says how well the stated peak matches; a fault begins with "wrong"."""
    truth = json.loads(gzip.decompress(path.read_bytes()))
    model = gzip.decompress(Path(str(path).replace(".truth.json", ".onnx")).read_bytes())
    graph = onnx.load_from_string(model).graph
    # Sequences and the tensors in bodies are not recorded, so with those the truth is too low.
    recorded = {"", *truth["runs"][0]["values"]}
    is_partial = any(
        any(a.HasField("g") for a in node.attribute)
        or (node.op_type != "Constant" and not recorded.issuperset(node.output))
        for node in graph.node
    )
    must_be_exact = not is_partial and not truth.get("data_dependent")
    general = check(program, model, {})
    names = {one.get("dim_param", name): name for name, one in general["symbols"].items()}
    outcomes = {"at least the recorded part" if is_partial else "exact"}
    for run in truth["runs"]:
        expected = peak_bytes(graph, recorded_bytes(graph, run))
        sizes = {names[name]: size for name, size in run["bind"].items() if name in names}
        for form, report in [("formula", general), ("number", check(program, model, sizes))]:
            stated = report["cost"]["peak_bytes"]
            if stated is None or "peak_bytes" in report["cost"]["upper_bounds"]:
                outcomes.add("unknown" if stated is None else "bound")
            if must_be_exact and len(outcomes) > 1:
                return f"wrong: the {form} is not exact at {sizes}"
            if stated is None:
                continue
            value = Formulas({}).evaluate(str(stated), sizes)
            is_bound = "peak_bytes" in report["cost"]["upper_bounds"]
            if value < expected or (value > expected and not is_bound and not is_partial):
                return f"wrong: the {form} gives {value}, not {expected}, at {sizes}"
    return next(one for one in ("unknown", "bound", *outcomes) if one in outcomes)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--dimwise", type=Path, default=Path("build/release/dimwise"))
    arguments = parser.parse_args()
    paths = sorted(arguments.folder.glob("*.truth.json.gz"))
    if not paths:
        parser.error(f"{arguments.folder} holds no truth files")
    outcomes = {path.name.split(".")[0]: compare(arguments.dimwise, path) for path in paths}
    for name, outcome in outcomes.items():
        if outcome != "exact":
            print(f"{name}: {outcome}")
    print(f"exact for {list(outcomes.values()).count('exact')} of {len(outcomes)} models")
    return int(any(outcome.startswith("wrong") for outcome in outcomes.values()))


if __name__ == "__main__":
    sys.exit(main())
