"""Holds annotate, fix and fold to their promises, by running the results in ONNX Runtime.

Each folder holds NAME.onnx.gz beside NAME.truth.json.gz, which records sizes that the model runs
at. Exits 1 on any fault.
"""

import argparse
import gzip
import json
import math
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort

import onnx
from fuzz.oracle.feeds import Feeder
from fuzz.oracle.formula import Sizes
from fuzz.oracle.report import Dimwise, Json, Report, add_program_flag, dim_flags
from fuzz.oracle.runtime import Feeds, RuntimeRefusalError, execute

COMMANDS = ("annotate", "fix", "fold")
# Optimizations may fuse other nodes in the result, which rounds differently.
_TOLERANCES = {"float16": 2e-2, "float32": 1e-3, "float64": 1e-6}


def open_session(model: bytes, is_optimized: bool) -> Any:
    """With the default planning of buffers, which is what trusts the shapes in a file."""
    levels = ort.GraphOptimizationLevel
    options = ort.SessionOptions()
    options.graph_optimization_level = (
        levels.ORT_ENABLE_ALL if is_optimized else levels.ORT_DISABLE_ALL
    )
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    try:
        return ort.InferenceSession(model, options, ["CPUExecutionProvider"], enable_fallback=False)
    except Exception as error:  # Its error classes share no other base.
        raise RuntimeRefusalError(str(error)) from error


def are_same(expected: Any, actual: Any, is_exact: bool) -> bool:
    if isinstance(expected, list):
        pairs = zip(expected, actual, strict=False)
        return len(expected) == len(actual) and all(are_same(*pair, is_exact) for pair in pairs)
    if not isinstance(expected, np.ndarray):
        return bool(expected == actual)
    if (expected.dtype, expected.shape) != (actual.dtype, actual.shape):
        return False
    if expected.dtype.name not in _TOLERANCES:
        return bool(np.array_equal(expected, actual))
    if is_exact:
        return bool(expected.tobytes() == actual.tobytes())
    scale = max(1.0, float(np.abs(expected[np.isfinite(expected)]).max(initial=0)))
    tolerance = _TOLERANCES[expected.dtype.name] * scale
    return bool(np.allclose(expected, actual, rtol=0, atol=tolerance, equal_nan=True))


def checker_fault(model: bytes, is_full: bool) -> str | None:
    try:
        onnx.checker.check_model(model, full_check=is_full)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        return str(error)
    return None


def has_stray_elements(graph: onnx.GraphProto, values: Json) -> bool:
    """Whether a Concat leaves part of its output unwritten, as the kernel does for empty inputs."""

    def count(names: Iterable[str]) -> int:
        return sum(math.prod(values[name]["shape"]) for name in names)

    return any(
        node.op_type == "Concat"
        and values.keys() >= {*node.input, *node.output}
        and count(node.input) != count(node.output)
        for node in graph.node
    )


@dataclass(frozen=True)
class Sample:
    """A run of the original."""

    sizes: Sizes
    feeds: Feeds
    # Without and with optimizations; None where ONNX Runtime fails on the original.
    outputs: tuple[list[Any], list[Any] | None]
    # The shapes of top-level values, where they were recorded.
    values: Json


class Trial:
    """One model, and the faults of its rewrites."""

    def __init__(self, dimwise: Dimwise, model: bytes, truth: Json, with_probes: bool) -> None:
        self.counts: Counter[str] = Counter()
        self._dimwise = dimwise
        self._model = model
        self._report = dimwise.shapes(model)
        self._checks = [full for full in (False, True) if checker_fault(model, full) is None]
        self._plain = open_session(model, is_optimized=False)
        try:
            self._optimized = open_session(model, is_optimized=True)
        except RuntimeRefusalError:
            self._optimized = None
        proto = onnx.load_from_string(model)
        self._graph = proto.graph
        self._feeder = Feeder(proto, self._report, {})
        self._recorded = [self._sample(run) for run in truth["runs"]]
        probes = [probe for probe in truth["probes"] if with_probes and probe["runs"]]
        self._samples = self._recorded + [self._sample(probe) for probe in probes]

    def _sample(self, run: Json) -> Sample:
        symbols = self._report.symbols
        sizes = {x: run["bind"][symbols[x].get("dim_param", x)] for x in self._feeder.symbols}
        feeds = self._feeder.feeds(sizes)
        # Equal tokens would hide a mix-up of positions.
        rng = np.random.default_rng(0)
        feeds = {
            name: rng.integers(0, 2, x.shape).astype(x.dtype) if name.endswith("ids") else x
            for name, x in feeds.items()
        }
        try:
            plain = execute(self._plain, feeds)
        except RuntimeRefusalError:
            # Contents can put an index out of range.
            feeds = {
                name: x if x.dtype.kind == "f" else np.zeros_like(x) for name, x in feeds.items()
            }
            plain = execute(self._plain, feeds)
        try:
            optimized = execute(self._optimized, feeds) if self._optimized else None
        except RuntimeRefusalError:
            optimized = None
        return Sample(sizes, feeds, (plain, optimized), run.get("values", {}))

    def faults(self, command: str) -> Iterator[str]:
        if command != "fix":
            yield from self._judge(command, {})
            return
        pins = [dict(sample.sizes) for sample in self._recorded]
        first_only = dict(list(pins[0].items())[:1])
        for sizes in [*pins, first_only] if len(pins[0]) > 1 else pins:
            yield from (f"at {sizes}: {fault}" for fault in self._judge(command, sizes))

    def _rewrite(self, command: str, model: bytes, flags: Sequence[str]) -> bytes | str:
        """The result, or else why there is none."""
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.onnx")
            path.write_bytes(model)
            words = [str(self._dimwise.program), command, str(path), "-o", str(path), *flags]
            done = subprocess.run(words, capture_output=True, text=True, check=False)
            if done.returncode != 0:
                return f"exit {done.returncode}: {done.stderr}"
            return path.read_bytes()

    def _judge(self, command: str, pins: Sizes) -> Iterator[str]:
        result = self._rewrite(command, self._model, dim_flags(pins))
        if isinstance(result, str):
            yield result
            return
        self.counts["rewrites"] += 1
        if self._rewrite("annotate" if pins else command, result, ()) != result:
            yield "a second rewrite changes it again"
        yield from self._complaints(self._dimwise.shapes(result))
        for is_full in self._checks:
            if fault := checker_fault(result, is_full):
                yield f"the checker (full: {is_full}) says: {fault}"
        samples = [x for x in self._samples if pins.items() <= x.sizes.items()]
        if command != "fold":
            yield from self._false_claims(onnx.load_from_string(result).graph, samples)
        for is_optimized in (False, True) if self._optimized else (False,):
            try:
                yield from self._differences(result, samples, is_optimized)
            except RuntimeRefusalError as error:
                yield f"ONNX Runtime (optimized: {is_optimized}) says: {error}"

    def _complaints(self, report: Report) -> Iterator[str]:
        known = {entry["code"] for entry in self._report.diagnostics}
        # These show only at particular sizes, of the original too.
        known |= {"differs-from-specification", "caution-broken"}
        for entry in report.diagnostics:
            if entry["severity"] != "note" and entry["code"] not in known:
                yield f"check says: {entry['message']}"

    @staticmethod
    def _false_claims(graph: onnx.GraphProto, samples: list[Sample]) -> Iterator[str]:
        """Numbers must be right, and one text must be one size."""
        for sample in samples:
            sizes: dict[str, int] = {}
            for value in (*graph.input, *graph.value_info, *graph.output):
                tensor = value.type.tensor_type
                if value.name not in sample.values or not tensor.HasField("shape"):
                    continue
                shape = sample.values[value.name]["shape"]
                stated = [
                    x.dim_value
                    if x.HasField("dim_value")
                    else sizes.setdefault(x.dim_param, size)
                    if x.dim_param
                    else size
                    for x, size in zip(tensor.shape.dim, shape, strict=False)
                ]
                if stated != shape or len(tensor.shape.dim) != len(shape):
                    yield f"{value.name} is stated wrongly at {sample.sizes}"
                    return

    def _differences(
        self, result: bytes, samples: list[Sample], is_optimized: bool
    ) -> Iterator[str]:
        session = open_session(result, is_optimized)
        for sample in samples:
            expected = sample.outputs[is_optimized]
            if expected is None:
                continue
            self.counts["runs"] += 1
            actual = execute(session, sample.feeds)
            if has_stray_elements(self._graph, sample.values):
                # The original's elements then come from whatever its buffers held before.
                self.counts["of them by shape only"] += 1
                expected, actual = ([np.zeros_like(x) for x in xs] for xs in (expected, actual))
            if not are_same(expected, actual, is_exact=not is_optimized):
                yield f"other outputs (optimized: {is_optimized}) at {sample.sizes}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", metavar="FOLDER")
    parser.add_argument("--only", action="append", metavar="NAME", help="repeatable")
    parser.add_argument("--command", action="append", choices=COMMANDS, help="default: all")
    parser.add_argument("--probes", action="store_true", help="also at every other size that ran")
    add_program_flag(parser)
    arguments = parser.parse_args()
    ort.set_default_logger_severity(4)

    totals: Counter[str] = Counter(faults=0, models=0, rewrites=0, runs=0)
    for path in sorted(x for folder in arguments.folders for x in folder.glob("*.onnx.gz")):
        name = path.name.removesuffix(".onnx.gz")
        if arguments.only and name not in arguments.only:
            continue
        truth = json.loads(gzip.decompress(path.with_name(f"{name}.truth.json.gz").read_bytes()))
        totals["models"] += 1
        try:
            model = gzip.decompress(path.read_bytes())
            trial = Trial(arguments.dimwise, model, truth, arguments.probes)
        except RuntimeRefusalError as error:
            totals["faults"] += 1
            print(f"{name}: the original does not run: {error}")
            continue
        for command in arguments.command or COMMANDS:
            for fault in trial.faults(command):
                totals["faults"] += 1
                print(f"{name}: {command}: {' '.join(fault.split())[:400]}", flush=True)
        totals.update(trial.counts)
    print(", ".join(f"{count} {what}" for what, count in totals.items()))
    return 1 if totals["faults"] or not totals["models"] else 0


if __name__ == "__main__":
    sys.exit(main())
