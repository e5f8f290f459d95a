"""Times `dimwise.analyze` beside ONNX Runtime's symbolic_shape_infer and onnx-shape-inference.

Each side goes from a file in the page cache to the shapes of its values, in this one process, with
its imports done. Run it from the repository's root: python -m bench.python_analyze [MODEL]
"""

import argparse
import gc
import gzip
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import dimwise
import onnx_ir
from onnx_shape_inference import infer_symbolic_shapes

import onnx
from bench.graphs import uniform_decoder
from bench.shape_peers import silence, with_runtime_script

LEAST_RATIO = 30
LAYERS = 72
OUR_RUNS = 5  # for each of a peer's


def analyze_and_list(path: Path) -> list[dimwise.Value]:
    return list(dimwise.analyze(path).values.values())


def load_and_infer(path: Path) -> onnx.ModelProto:
    return dimwise.infer_shapes(onnx.load(path))


def runtime_script(path: Path) -> onnx.ModelProto:
    return with_runtime_script(onnx.load(path))


def onnx_shape_inference(path: Path) -> onnx_ir.Model:
    """Its result stays in its own form, since writing that back is no part of the inference."""
    return infer_symbolic_shapes(onnx_ir.load(path), warn_on_missing=False)


Side = Callable[[Path], object]
OURS: dict[str, Side] = {
    "analyze": dimwise.analyze,
    "analyze, and every value as an object": analyze_and_list,
    "onnx.load and infer_shapes": load_and_infer,
}
PEERS: dict[str, Side] = {
    "symbolic_shape_infer": runtime_script,
    "onnx-shape-inference": onnx_shape_inference,
}


def seconds_for(side: Side, path: Path) -> float:
    """Freeing the result is not timed."""
    gc.collect()
    start = time.perf_counter()
    result = side(path)
    seconds = time.perf_counter() - start
    del result
    return seconds


def measure(path: Path, rounds: int) -> dict[str, float]:
    """The sides take turns, so that all meet the same load; the best run of each counts."""
    turns = [*PEERS.items(), *OUR_RUNS * list(OURS.items())]
    times = [(name, seconds_for(side, path)) for name, side in rounds * turns]
    return {name: min(t for who, t in times if who == name) for name in PEERS | OURS}


def print_coverage(path: Path) -> None:
    """A tool that gave up early would look quick."""
    graph = onnx.load(path).graph
    made = {name for node in graph.node for name in node.output if name}
    script = runtime_script(path).graph
    theirs = [value for node in onnx_shape_inference(path).graph for value in node.outputs]
    typed = {
        "dimwise": {value.name for value in analyze_and_list(path) if value.dtype},
        "symbolic_shape_infer": {
            value.name for value in script.value_info if value.type.tensor_type.elem_type
        },
        "onnx-shape-inference": {value.name or "" for value in theirs if value.dtype},
    }
    reached = ", ".join(f"{name} {len(names & made):,}" for name, names in typed.items())
    print(f"{path.name}: {len(graph.node):,} nodes; of {len(made):,} values, typed by {reached}")


def model_file(given: Path | None, folder: Path) -> Path:
    if given is None:
        onnx.save(uniform_decoder(LAYERS), path := folder / f"uniform_decoder_{LAYERS}.onnx")
    elif given.suffix == ".gz":
        (path := folder / given.stem).write_bytes(gzip.decompress(given.read_bytes()))
    else:
        path = given
    return path


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", type=Path, help=f"default: a {LAYERS}-layer decoder")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    if arguments.model and not arguments.model.is_file():
        parser.error(f"{arguments.model} does not exist")
    silence()
    with tempfile.TemporaryDirectory() as folder:
        path = model_file(arguments.model, Path(folder))
        print_coverage(path)
        best = measure(path, arguments.rounds)

    print(f"{'':40}{'ms':>9}", *(f"{'vs ' + peer:>25}" for peer in PEERS))
    for name, seconds in best.items():
        ratios = (f"{best[peer] / seconds:25.1f}" for peer in PEERS if name in OURS)
        print(f"{name:40}{seconds * 1e3:9.1f}", *ratios)
    misses = [peer for peer in PEERS if best[peer] < LEAST_RATIO * best["analyze"]]
    for peer in misses:
        print(f"analyze misses its target: {LEAST_RATIO} times as fast as {peer}", file=sys.stderr)
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
