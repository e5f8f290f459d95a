"""Scores dimwise and its peers on the same models, against shapes recorded from ONNX Runtime.

Each folder holds NAME.onnx.gz beside NAME.truth.json.gz. The scorer is the Python file that comes
with those recordings; its `score_model(report, truth)` judges every tool alike.
"""

import argparse
import contextlib
import gzip
import io
import json
import runpy
import subprocess
import sys
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import onnx
from bench.shape_peers import PEERS, Peer, silence
from fuzz.oracle.report import Json, add_program_flag

Tool = Callable[[bytes], Json]

HEADINGS = (
    "tool",
    "values exact",
    "wrong",
    "models exact throughout",
    "failing sizes foreseen",
    "working sizes refused",
)


def dimwise_report(program: Path, model: bytes) -> Json:
    command = [str(program), "shapes", "-", "--json"]
    done = subprocess.run(command, input=model, capture_output=True, check=False)
    report: Json = json.loads(done.stdout)
    return report


def claim(tensor: onnx.TypeProto.Tensor) -> Json:
    found: Json = {}
    if tensor.elem_type:
        found["dtype"] = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type).name
    if tensor.HasField("shape"):
        # A negative size is some tools' way to say "unknown", and is not held against them.
        found["shape"] = [
            axis.dim_value
            if axis.HasField("dim_value") and axis.dim_value >= 0
            else axis.dim_param or None
            for axis in tensor.shape.dim
        ]
    return found


def peer_report(peer: Peer, model: bytes) -> Json:
    """What the peer wrote into the model, in the form of dimwise's JSON."""
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            graph = peer(onnx.load_from_string(model)).graph
    except Exception as error:
        print(f"  no result: {error!r:.200}", file=sys.stderr)
        return {}
    # A tool may move a Constant node's value among the initializers.
    stated = [
        onnx.helper.make_tensor_value_info(weight.name, weight.data_type, weight.dims)
        for weight in graph.initializer
    ]
    # Where an output is also in value_info, that entry is the one that the tool derived.
    stated += [*graph.input, *graph.output, *graph.value_info]
    return {"values": {value.name: claim(value.type.tensor_type) for value in stated}}


def score_folder(folder: Path, tool: Tool, scorer: dict[str, Any]) -> Counter[str]:
    total: Counter[str] = Counter()
    for packed in sorted(folder.glob("*.onnx.gz")):
        recorded = packed.with_name(packed.name.replace(".onnx.gz", ".truth.json.gz"))
        truth = json.loads(gzip.decompress(recorded.read_bytes()))
        report = tool(gzip.decompress(packed.read_bytes()))
        total.update(scorer["score_model"](report, truth).counts)
    return total


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.compare_accuracy", description=__doc__)
    parser.add_argument("scorer", type=Path)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--only", default="", help="the tools whose name contains this")
    add_program_flag(parser)
    args = parser.parse_args()
    for folder in args.folders:
        if not any(folder.glob("*.onnx.gz")):
            parser.error(f"{folder} holds no NAME.onnx.gz")

    silence()
    scorer = runpy.run_path(str(args.scorer), run_name="scorer")
    tools: dict[str, Tool] = {"dimwise": partial(dimwise_report, args.dimwise.program)}
    tools |= {name: partial(peer_report, peer) for name, peer in PEERS.items()}
    faults = 0
    for folder in args.folders:
        print(f"\n{folder.name}\n")
        print_row(*HEADINGS)
        print("|" + "---|" * len(HEADINGS))
        for name in (name for name in tools if args.only in name):
            n = score_folder(folder, tools[name], scorer)
            print_row(
                name,
                f"{n['exact']:,} of {n['values']:,} ({n['exact'] / n['values']:.1%})",
                f"{n['wrong']:,}",
                f"{n['whole']} of {n['models']}",
                f"{n['caught']:,} of {n['bad']:,}",
                f"{n['refused']:,} of {n['good']:,}",
            )
            faults += (n["wrong"] + n["refused"]) * (name == "dimwise")
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main())
