"""Times einops beside memcpy, NumPy, PyTorch and candle-einops; see docs/performance.md."""

import argparse
import os
import statistics
import subprocess
import sys
from pathlib import Path

from bench.einops_peers import ROOT, build_candle, python_times
from bench.einops_workload import Workload, read_workloads, with_odd_sizes, with_other_batch

PROGRAM = ROOT / "build/release/bench_einops"
# A rearrangement shorter than this is mostly the cost of the call.
SMALL_SECONDS = 1e-6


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


def report(workloads: list[Workload], peers: dict[str, list[float]], env: dict[str, str]) -> int:
    """Prints a table in microseconds, and returns the number of targets missed."""
    header = ["workload", "memcpy", "into", "new", *peers, "into/memcpy", "peer/new", "misses"]
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    ratios: dict[str, list[float]] = {}
    missed = 0
    for index, work in enumerate(workloads):
        memcpy, into, new = our_times(work, env)
        theirs = [times[index] for times in peers.values()]
        limit = {"reduce": 0.9, "rearrange": 2}.get(work.kind) if memcpy > SMALL_SECONDS else None
        misses = ["memcpy"] if limit and into > limit * memcpy else []
        misses += ["peer"] if theirs and new > min(theirs) else []
        missed += len(misses)
        if limit and work.kind == "rearrange":
            ratios.setdefault(work.name.partition("/")[2] or "given", []).append(into / memcpy)
        cells = [f"{1e6 * t:.{2 if t < 1e-5 else 0}f}" for t in (memcpy, into, new, *theirs)]
        cells += [f"{into / memcpy:.2f}", f"{min(theirs) / new:.2f}" if theirs else ""]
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
    parser.add_argument("--numpy", default=sys.executable, help="a Python with NumPy and einops")
    parser.add_argument("--torch", default=sys.executable, help="a Python with PyTorch and einops")
    parser.add_argument("--alone", action="store_true", help="leave out the peers")
    options = parser.parse_args()

    given = read_workloads(options.workloads)
    workloads = given + [vary(w) for vary in (with_other_batch, with_odd_sizes) for w in given]
    subprocess.run(["cmake", "--build", PROGRAM.parent, "--target", PROGRAM.name], check=True)
    candle = None if options.alone else build_candle(workloads)
    missed = 0
    for threads in options.threads:
        env = environment(threads)
        print(f"\nthreads: {threads}; times in µs\n")
        peers = {}
        for library in () if options.alone else ("numpy", "torch"):
            if times := python_times(getattr(options, library), library, workloads, env):
                peers[library] = times
            else:
                print(f"skipped {library}: give --{library} a Python that has it and einops")
        if candle:
            peers["candle"] = numbers_from([str(candle)], env)
        missed += report(workloads, peers, env)
    subprocess.run([PROGRAM], check=True)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
