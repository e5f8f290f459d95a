"""Times the peers of the einops benchmark. Each makes a new, contiguous result."""

import importlib
import json
import os
import re
import shutil
import string
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path

from bench.einops_workload import Workload

ROOT = Path(__file__).resolve().parents[1]
BUDGET = 0.05

CARGO = """[package]
name = "candle_peer"
version = "0.0.0"
edition = "2021"

[dependencies]
candle-core = { version = "=0.11.1", default-features = false }
candle-einops = "=0.2.0"
"""

RUST = """use candle_core::{DType, Device, Result, Tensor};
use std::time::Instant;

fn input(shape: &[usize], dtype: DType) -> Result<Tensor> {
    Tensor::ones(shape, dtype, &Device::Cpu)?.contiguous()
}

fn time(call: &dyn Fn() -> Result<Tensor>) -> Result<()> {
    let (begin, mut best, mut rounds) = (Instant::now(), f64::MAX, 0);
    while rounds < 2 || begin.elapsed().as_secs_f64() < BUDGET {
        let start = Instant::now();
        std::hint::black_box(call()?.contiguous()?);
        best = best.min(start.elapsed().as_secs_f64());
        rounds += 1;
    }
    println!("{best}");
    Ok(())
}

fn main() -> Result<()> {
CALLS
    Ok(())
}
"""


def seconds_for(call: Callable[[], object]) -> float:
    times: list[float] = []
    end = time.perf_counter() + BUDGET
    while len(times) < 2 or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def time_here(library: str, work: Workload) -> float:
    einops, module = importlib.import_module("einops"), importlib.import_module(library)
    inputs = [module.ones(shape, dtype=getattr(module, work.dtype)) for shape in work.shapes]
    contiguous = module.ascontiguousarray if library == "numpy" else module.Tensor.contiguous
    if work.kind != "einsum":
        rest = [work.reduction] if work.reduction else []
        call = partial(getattr(einops, work.kind), inputs[0], work.pattern, *rest, **work.sizes)
        return seconds_for(lambda: contiguous(call()))
    names = list(dict.fromkeys(re.findall(r"\w+", work.pattern)))
    letters = re.sub(r"\w+", lambda m: string.ascii_letters[names.index(m[0])], work.pattern)
    call = partial(module.einsum, letters.replace(" ", ""), *inputs)
    if library == "torch":
        return seconds_for(call)
    # NumPy's plain loop wins on small matrices, and is hopeless on three operands.
    choices = [True] if len(inputs) > 2 else [True, False]
    return min(seconds_for(partial(call, optimize=choice)) for choice in choices)


def serve(library: str) -> None:
    for row in json.load(sys.stdin):
        print(time_here(library, Workload(**row)))


def python_times(
    python: str, library: str, workloads: list[Workload], env: dict[str, str]
) -> list[float] | None:
    """None if that Python lacks the library or einops."""
    code = f"from bench.einops_peers import serve; serve({library!r})"
    rows = json.dumps([asdict(work) for work in workloads])
    done = subprocess.run(
        [python, "-c", code],
        input=rows,
        capture_output=True,
        text=True,
        cwd=ROOT,
        env=env,
        check=False,
    )
    if "ModuleNotFoundError" in done.stderr:
        return None
    if done.returncode:
        sys.exit(done.stderr)
    return [float(line) for line in done.stdout.split()]


def candle_pattern(work: Workload) -> str:
    """With sizes and reductions inline."""
    left, right = work.pattern.split("->")

    def inline(found: re.Match[str]) -> str:
        name, size = found[0], work.sizes.get(found[0])
        if name not in re.findall(r"\w+", right):
            return f"{work.reduction}({size or name})"
        return f"{name}:{size}" if size else name

    left = re.sub(r"\w+", inline, left)
    neighbours = r"\b(sum|mean|min|max|prod)\(([^()]*)\) \1\("
    while re.search(neighbours, left):
        left = re.sub(neighbours, r"\1(\2 ", left)
    return f"{left}->{right}"


def build_candle(workloads: list[Workload]) -> Path | None:
    """Its patterns are macros, so the program is generated. None without cargo."""
    if not shutil.which("cargo"):
        return None
    calls = []
    for work in workloads:
        dtype = work.dtype[0].upper() + work.dtype.lstrip(string.ascii_lowercase)
        calls += [f"let x{i} = input(&{s}, DType::{dtype})?;" for i, s in enumerate(work.shapes)]
        operands = ", ".join(f"&x{i}" for i in range(len(work.shapes)))
        is_einsum = work.kind == "einsum"
        macro, pattern = ("einsum", work.pattern) if is_einsum else ("einops", candle_pattern(work))
        call = f"time(&|| candle_einops::{macro}!({json.dumps(pattern)}, {operands}))?;"
        calls.append(call + "".join(f" drop(x{i});" for i in range(len(work.shapes))))
    folder = ROOT / "build/candle"
    (folder / "src").mkdir(parents=True, exist_ok=True)
    source = RUST.replace("BUDGET", str(BUDGET)).replace("CALLS", "\n".join(calls))
    for path, text in ((folder / "Cargo.toml", CARGO), (folder / "src/main.rs", source)):
        if not path.exists() or path.read_text() != text:
            path.write_text(text)
    subprocess.run(["cargo", "build", "--release", "--quiet"], cwd=folder, check=True)
    return Path(os.environ.get("CARGO_TARGET_DIR", folder / "target")) / "release/candle_peer"
