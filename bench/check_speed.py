"""Times the whole `dimwise check` process against onnx's load and shape inference.

Run it from the repository's root: python -m bench.check_speed [MODEL...]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

LEAST_RATIO = 10
# Text also acts out a session at example sizes.
LEAST_TEXT_RATIO = 4
MOST_MEGABYTES = 100
MOST_GROWTH = 1.2  # of the time per node, from the small model of a pair to the large one


@dataclass(frozen=True)
class Timing:
    nodes: int
    onnx_seconds: float
    seconds: float
    megabytes: float
    text_seconds: float

    @property
    def ratio(self) -> float:
        return self.onnx_seconds / self.seconds


# A child's peak memory starts at its parent's, so only a worker process ever imports onnx.
def generate(folder: Path, depth: int) -> list[tuple[Path, Path]]:
    from bench.graphs import write_pairs

    return write_pairs(folder, depth)


def time_onnx(model: Path) -> tuple[int, float]:
    """The number of nodes, and the seconds taken without starting Python or importing onnx."""
    import onnx

    start = time.perf_counter()
    inferred = onnx.shape_inference.infer_shapes(onnx.load(model), data_prop=True)
    return len(inferred.graph.node), time.perf_counter() - start


def time_dimwise(program: Path, model: Path, *flags: str) -> tuple[float, float]:
    """Seconds from the start of the process to its end, and its peak resident megabytes."""
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        process = subprocess.Popen(
            [program, "check", model, *flags], stdout=subprocess.DEVNULL, stderr=log
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != 0:
            log.seek(0)
            sys.exit(f"dimwise check {model} failed:\n{log.read().decode(errors='replace')}")
    return seconds, usage.ru_maxrss * 1024 / 1e6


def measure(program: Path, model: Path, rounds: int, worker: ProcessPoolExecutor) -> Timing:
    """The sides take turns, so that both meet the same load; the best run of each counts."""
    theirs, ours, texts = [], [], []
    for _ in range(rounds):
        theirs.append(worker.submit(time_onnx, model).result())
        ours += [time_dimwise(program, model, "--json") for _ in range(3)]
        texts += [time_dimwise(program, model) for _ in range(3)]
    peak = max(megabytes for _, megabytes in ours)
    timing = Timing(*min(theirs), min(ours)[0], peak, min(texts)[0])
    print(
        f"{model.name:28}{timing.nodes:8}{timing.onnx_seconds * 1e3:10.1f}"
        f"{timing.seconds * 1e3:12.1f}{timing.ratio:8.1f}{timing.megabytes:9.0f}"
        f"{timing.text_seconds * 1e3:9.1f}{max(megabytes for _, megabytes in texts):9.0f}",
        flush=True,
    )
    return timing


def judge(small: Timing, large: Timing, name: str, scaling_only: bool) -> list[str]:
    """Prints how a pair scales, and gives the targets that it misses."""
    nodes, seconds = large.nodes / small.nodes, large.seconds / small.seconds
    print(f"  {nodes:.1f} times the nodes take {seconds:.1f} times the time")
    targets = {f"at most {MOST_GROWTH} times the time per node": seconds <= MOST_GROWTH * nodes}
    if not scaling_only:
        targets[f"at least {LEAST_RATIO} times faster than onnx"] = large.ratio >= LEAST_RATIO
        text_ratio = large.onnx_seconds / large.text_seconds
        targets[f"as text, at least {LEAST_TEXT_RATIO} times"] = text_ratio >= LEAST_TEXT_RATIO
        targets[f"at most {MOST_MEGABYTES} MB"] = large.megabytes <= MOST_MEGABYTES
    return [f"{name} misses its target: {target}" for target, met in targets.items() if not met]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, help="to time, with no targets")
    parser.add_argument(
        "--pair",
        nargs=2,
        action="append",
        default=[],
        type=Path,
        metavar=("SMALL", "LARGE"),
        help="one model at two depths; the first pair must meet all targets, the rest must scale",
    )
    parser.add_argument("--dimwise", type=Path, default=Path("build/release/dimwise"))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--depth", type=int, default=640, help="layers in the generated graphs")
    arguments = parser.parse_args()
    for path in [
        arguments.dimwise,
        *arguments.models,
        *(p for pair in arguments.pair for p in pair),
    ]:
        if not path.is_file():
            parser.error(f"{path} does not exist")
    if arguments.rounds < 1 or arguments.depth < 10:
        parser.error("--rounds must be at least 1, and --depth at least 10")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    program = arguments.dimwise.resolve()
    misses = []
    with ProcessPoolExecutor(1) as worker, tempfile.TemporaryDirectory() as folder:
        pairs = arguments.pair
        if not pairs and not arguments.models:
            pairs = worker.submit(generate, Path(folder), arguments.depth).result()
        print(
            f"{'model':28}{'nodes':>8}{'onnx ms':>10}{'--json ms':>12}{'ratio':>8}{'peak MB':>9}"
            f"{'text ms':>9}{'peak MB':>9}"
        )
        for model in arguments.models:
            measure(program, model, arguments.rounds, worker)
        for pair in pairs:
            small, large = (measure(program, model, arguments.rounds, worker) for model in pair)
            misses += judge(small, large, pair[1].name, scaling_only=pair is not pairs[0])
    for miss in misses:
        print(miss, file=sys.stderr)
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
