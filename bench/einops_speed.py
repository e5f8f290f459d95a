"""Times einops beside memcpy, NumPy, PyTorch and candle-einops; see docs/performance.md."""

import argparse
import os
import statistics
import subprocess
import sys
from pathlib import Path

from bench.einops_peers import ROOT, build_candle, python_times
from bench.einops_workload import Workload, read_workloads, with_odd_sizes, with_other_batch
from bench.plan import TORCH_PYTHON

PROGRAM = ROOT / "build/release/bench_einops"
# A rearrangement shorter than this is mostly the cost of the call.
SMALL_SECONDS = 1e-6
OURS = ("memcpy", "into", "new")

Columns = dict[str, list[float]]


def numbers_from(command: list[str], env: dict[str, str]) -> list[float]:
    return [float(word) for word in subprocess.check_output(command, env=env).split()]


def our_times(work: Workload, env: dict[str, str]) -> list[float]:
    shapes = ["x".join(map(str, shape)) for shape in work.shapes]
    sizes = [f"{name}={size}" for name, size in work.sizes.items()]
    return numbers_from([str(PROGRAM), work.op, work.pattern, work.dtype, *shapes, *sizes], env)


def environment(threads: int) -> dict[str, str]:
    # A pinned kernel would slow the OpenBLAS inside NumPy.
    pinned = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    env = {name: value for name, value in os.environ.items() if name not in pinned}
    return env | {
        f"{pool}_NUM_THREADS": str(threads) for pool in ("OMP", "OPENBLAS", "MKL", "RAYON")
    }


def measure(
    workloads: list[Workload], options: argparse.Namespace, candle: Path | None, threads: int
) -> Columns:
    """The sides take turns and the best round counts, since a shared machine's speed drifts."""
    env = environment(threads)
    best: Columns = {}
    for _ in range(options.rounds):
        ours = zip(*(our_times(work, env) for work in workloads), strict=True)
        found = dict(zip(OURS, map(list, ours), strict=True))
        for library in () if options.alone else ("numpy", "torch"):
            if times := python_times(getattr(options, library), library, workloads, env):
                found[library] = times
        if candle:
            found["candle"] = numbers_from([str(candle)], env)
        best = {side: list(map(min, row, best.get(side, row))) for side, row in found.items()}
    return best


def report(workloads: list[Workload], columns: Columns) -> int:
    """Prints a table in microseconds, and returns the number of targets missed."""
    header = ["workload", *columns, "into/memcpy", "peer/new", "misses"]
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    ratios: dict[str, list[float]] = {}
    missed = 0
    for index, work in enumerate(workloads):
        memcpy, into, new, *theirs = (times[index] for times in columns.values())
        limit = {"reduce": 0.9, "rearrange": 2}.get(work.kind) if memcpy > SMALL_SECONDS else None
        misses = ["memcpy"] if limit and into > limit * memcpy else []
        misses += ["peer"] if theirs and new > min(theirs) else []
        missed += len(misses)
        if limit and work.kind == "rearrange":
            ratios.setdefault(work.name.partition("/")[2] or "given", []).append(into / memcpy)
        cells = [f"{1e6 * t:.{2 if t < 1e-5 else 0}f}" for t in (memcpy, into, new, *theirs)]
        cells.append(f"{into / memcpy:.2f}" if work.kind != "einsum" else "")
        cells.append(f"{min(theirs) / new:.2f}" if theirs else "")
        print("| " + " | ".join([work.name, *cells, ", ".join(misses)]) + " |", flush=True)
    for sizes, values in ratios.items():
        mean = statistics.geometric_mean(values)
        print(f"rearranging, {sizes} sizes: {mean:.2f} times memcpy, at worst {max(values):.2f}")
        missed += mean > 1.4
    return missed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    default = Path(__file__).with_name("einops_workloads.tsv")
    parser.add_argument("workloads", nargs="?", type=Path, default=default)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--numpy", default=sys.executable, help="a Python with NumPy and einops")
    torch = str(TORCH_PYTHON) if TORCH_PYTHON.exists() else sys.executable
    parser.add_argument("--torch", default=torch, help="a Python with PyTorch and einops")
    parser.add_argument("--alone", action="store_true", help="leave out the peers")
    options = parser.parse_args()

    given = read_workloads(options.workloads)
    workloads = given + [vary(w) for vary in (with_other_batch, with_odd_sizes) for w in given]
    subprocess.run(["cmake", "--build", PROGRAM.parent, "--target", PROGRAM.name], check=True)
    candle = None if options.alone else build_candle(workloads)
    missed = 0
    for threads in options.threads:
        columns = measure(workloads, options, candle, threads)
        print(f"\nthreads: {threads}; times in µs\n")
        missed += report(workloads, columns)
        if absent := [peer for peer in ("numpy", "torch", "candle") if peer not in columns]:
            print(f"left out: {', '.join(absent)}; see --help")
    subprocess.run([PROGRAM], check=True)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
