"""Measures the manual's figures beside the peers, and exits with 1 if a target is missed.

What each benchmark prints is also kept in build/bench/NAME.txt.
"""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from bench.plan import BUILD, ROOT, Arguments, Benchmark, Data, benchmarks

LOGS = ROOT / "build/bench"


@dataclass(frozen=True)
class Outcome:
    name: str
    has_passed: bool
    seconds: float
    output: str


def run(name: str, command: Arguments, is_alone: bool) -> Outcome:
    """Output is shown as it comes if nothing else runs, and otherwise in one piece at the end."""
    start = time.perf_counter()
    lines = [f"\n== {name}: {shlex.join(map(str, command))}\n"]
    if is_alone:
        print(lines[0], end="", flush=True)
    with subprocess.Popen(
        command,
        cwd=ROOT,
        env=os.environ | {"PYTHONUNBUFFERED": "1"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        for line in process.stdout or ():
            lines.append(line)
            if is_alone:
                print(line, end="", flush=True)
    if not is_alone:
        print("".join(lines), end="", flush=True)
    return Outcome(name, process.returncode == 0, time.perf_counter() - start, "".join(lines))


def run_all(chosen: dict[str, Benchmark], runs: dict[str, list[Arguments]]) -> list[Outcome]:
    jobs = [(name, one, one.command(each)) for name, one in chosen.items() for each in runs[name]]
    outcomes = [run(name, command, True) for name, one, command in jobs if one.is_timed]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        counts = [
            pool.submit(run, name, command, False)
            for name, one, command in jobs
            if not one.is_timed
        ]
        return outcomes + [count.result() for count in counts]


def summarise(names: list[str], outcomes: list[Outcome]) -> None:
    LOGS.mkdir(parents=True, exist_ok=True)
    print()
    for name in names:
        own = [outcome for outcome in outcomes if outcome.name == name]
        (LOGS / f"{name}.txt").write_text("".join(outcome.output for outcome in own))
        verdict = "ok" if all(one.has_passed for one in own) else "missed a target, or failed"
        seconds = sum(outcome.seconds for outcome in own)
        print(f"{name:20}{seconds:6.0f} s  {verdict if own else 'skipped: it needs --data'}")


def parse_arguments() -> argparse.Namespace:
    names = list(benchmarks(is_full=False))
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--full", action="store_true", help="50,000 random graphs, not 2,500")
    parser.add_argument(
        "--data",
        type=Path,
        default=ROOT.parent / "shared",
        metavar="FOLDER",
        help="exported models and workloads; without them, the repository's own are used",
    )
    parser.add_argument("name", nargs="?", choices=names, metavar="NAME", help=", ".join(names))
    parser.add_argument(
        "arguments", nargs=argparse.REMAINDER, metavar="ARGS", help="in place of its usual ones"
    )
    return parser.parse_args()


def main() -> int:
    options = parse_arguments()
    known = benchmarks(options.full)
    chosen = {name: one for name, one in known.items() if options.name in (None, name)}
    targets = {one.program if one.is_native else "python" for one in chosen.values()}
    subprocess.run(["cmake", "--build", BUILD, "--target", "dimwise", *targets], check=True)
    with tempfile.TemporaryDirectory() as unpacked:
        data = Data(options.data.resolve(), Path(unpacked))
        runs = {
            name: [options.arguments] if options.arguments else one.runs(data)
            for name, one in chosen.items()
        }
        outcomes = run_all(chosen, runs)
    summarise(list(chosen), outcomes)
    return 0 if all(outcome.has_passed for outcome in outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
