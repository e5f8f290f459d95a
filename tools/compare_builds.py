"""Runs two builds of the program on the same models. Exits 1 if any byte of a result differs."""

import argparse
import os
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

COMMANDS = {
    "shapes": ["--json"],
    "check": ["--verbose"],
    "report": ["-o", "-"],
    "annotate": ["-o", "-"],
    "fold": ["-o", "-"],
    "free": ["-o", "-"],
}


def outcome(program: Path, command: str, model: Path) -> tuple[int, bytes, bytes]:
    words = [str(program), command, str(model), *COMMANDS[command]]
    done = subprocess.run(words, capture_output=True, timeout=1800, check=False)
    return done.returncode, done.stdout, done.stderr


def differences(
    first: Path, second: Path, models: Sequence[Path], commands: Sequence[str] = tuple(COMMANDS)
) -> list[str]:
    def differs(job: tuple[str, Path]) -> bool:
        return outcome(first, *job) != outcome(second, *job)

    jobs = [(command, model) for model in models for command in commands]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        found = zip(jobs, pool.map(differs, jobs), strict=True)
        return [f"{command} {model}" for (command, model), is_other in found if is_other]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, nargs=2, metavar="PROGRAM")
    parser.add_argument("folders", type=Path, nargs="+", metavar="FOLDER")
    parser.add_argument("--commands", nargs="+", choices=COMMANDS, default=list(COMMANDS))
    args = parser.parse_args()
    models = sorted(model for folder in args.folders for model in folder.rglob("*.onnx"))
    if not models:
        parser.error("these folders have no model")
    first, second = (program.resolve() for program in args.programs)
    found = differences(first, second, models, args.commands)
    print(*found, f"{len(found)} of {len(models) * len(args.commands)} results differ", sep="\n")
    return int(bool(found))


if __name__ == "__main__":
    sys.exit(main())
