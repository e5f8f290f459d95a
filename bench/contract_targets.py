"""Holds contracts to their targets: run time beside a hand-written check and the bimm-contracts
crate, and compile time beside hand-written checks. Exits with 1 if one is missed."""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
COMPILE = [os.environ.get("CXX", "c++"), "-std=c++20", "-O2", f"-I{ROOT / 'include'}"]

BY_HAND = """#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>
using std::to_string;
"""
BY_CONTRACT = "#include <dimwise/contract.hpp>\nusing namespace dimwise::literals;\n"


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def refuse(when: str, what: str, value: str) -> str:
    return f'if ({when}) throw std::invalid_argument("{what} is " + to_string({value}));\n'


def function_pair(number: int, draw: random.Random) -> tuple[str, str]:
    """One check of four to six axes, written both ways. By hand, an error names one size."""
    rank = draw.randint(4, 6)
    terms = ["b", "(h p)"]
    checks = refuse(f"x.size() != {rank}", "the rank", "x.size()") + refuse("p <= 0", "p", "p")
    checks += refuse("x[0] < 0", "axis 0", "x[0]")
    checks += refuse("x[1] < 0 || x[1] % p != 0", "axis 1", "x[1]")
    for axis in range(2, rank):
        size, k = f"x[{axis}]", number + axis
        term, wrong = draw.choice(
            [
                (f"{k}", f"{size} != {k}"),
                (f"c{axis}", f"{size} < 0"),
                (f"(w{axis} p)", f"{size} < 0 || {size} % p != 0"),
                (f"(n{axis} + {k})", f"{size} < {k}"),
            ]
            if axis > 2
            else [(f"{k}", f"{size} != {k}")]
        )
        terms.append(term)
        checks += refuse(wrong, f"axis {axis}", size)
    head = f"std::int64_t f{number}(std::span<const std::int64_t> x, std::int64_t p) {{\n"
    match = f'auto d = dimwise::match<"{" ".join(terms)}">(x, "p"_d = p);\n'
    return (
        f"{head}{checks}return x[0] + x[1] / p;\n}}\n",
        f'{head}{match}return d["b"_d] + d["h"_d];\n}}\n',
    )


def compile_seconds(source: str, folder: Path) -> float:
    (folder / "unit.cpp").write_text(source)
    start = time.perf_counter()
    output(*COMPILE, "-c", folder / "unit.cpp", "-o", folder / "unit.o")
    return time.perf_counter() - start


def run_times(folder: Path) -> dict[str, float]:
    """Nanoseconds of processor time a call, the best of several rounds."""
    program = folder / "contract"
    output(*COMPILE, ROOT / "bench/contract.cpp", "-o", program, "-lbenchmark_main", "-lbenchmark")
    flags = ["--benchmark_format=json", "--benchmark_repetitions=7", "--benchmark_min_time=0.05"]
    best: dict[str, float] = {}
    for run in json.loads(output(program, *flags))["benchmarks"]:
        if run["run_type"] == "iteration":
            best[run["name"]] = min(run["cpu_time"], best.get(run["name"], float("inf")))
    target = os.environ.get("CARGO_TARGET_DIR", ROOT / "build/bimm")
    crate = ["--manifest-path", ROOT / "bench/bimm/Cargo.toml", "--target-dir", target]
    best["bimm-contracts"] = float(output("cargo", "run", "--quiet", "--release", *map(str, crate)))
    return best


def main() -> int:
    draw = random.Random(0)
    pairs = [function_pair(number, draw) for number in range(100)]
    with tempfile.TemporaryDirectory() as name:
        ns = run_times(Path(name))
        by_hand = compile_seconds(BY_HAND + "".join(hand for hand, _ in pairs), Path(name))
        by_contract = compile_seconds(BY_CONTRACT + "".join(c for _, c in pairs), Path(name))
    for what, value in ns.items():
        print(f"{what:24}{value:9.2f} ns")
    print(f"100 checks compile in {by_contract:.2f} s, and by hand in {by_hand:.2f} s")
    targets = [
        ("match / by hand", ns["match"] / ns["by_hand"], 1.25),
        ("match / bimm-contracts", ns["match"] / ns["bimm-contracts"], 1 / 20),
        ("periodic, ns", max(ns["periodic/threads:1"], ns["periodic/threads:2"]), 1.0),
        ("compile time / by hand", by_contract / by_hand, 3.0),
    ]
    for what, value, most in targets:
        print(f"{what:24}{value:9.3f}  at most {most}{'' if value <= most else '  MISSED'}")
    return 0 if all(value <= most for _, value, most in targets) else 1


if __name__ == "__main__":
    sys.exit(main())
