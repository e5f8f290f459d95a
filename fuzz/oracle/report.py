"""Runs the dimwise program and reads its JSON."""

import argparse
import json
import os
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fuzz.oracle.formula import Formulas, Sizes

Json = dict[str, Any]


class NoReportError(Exception):
    """dimwise crashed, hung, or refused the file or the flags."""


class HangError(NoReportError):
    """dimwise did not answer in time."""


class DeclinedError(Exception):
    """dimwise found an error in the model, and did not rewrite it."""


class Report:
    """What `dimwise shapes --json` printed."""

    def __init__(self, document: Json) -> None:
        self.ok: bool = document["ok"]
        self.complete: bool = document.get("complete", False)
        self.values: dict[str, Json] = document.get("values", {})
        self.symbols: dict[str, Json] = document.get("symbols", {})
        self.conditions: list[Json] = document.get("conditions", [])
        self.cautions: list[Json] = document.get("cautions", [])
        self.assumptions: list[str] = document.get("assumptions", [])
        self.everyday: list[str] = document.get("everyday", [])
        self.diagnostics: list[Json] = document.get("diagnostics", [])
        self.formulas = Formulas(document.get("where", {}))
        self.data_symbols = {
            name for name, symbol in self.symbols.items() if symbol["from"] != "input"
        }
        # In the shape of a sequence's items, these stand for the item's index.
        self.counters = {name for name, symbol in self.symbols.items() if symbol.get("counter")}

    @property
    def errors(self) -> list[Json]:
        return [entry for entry in self.diagnostics if entry["severity"] == "error"]


def dim_flags(sizes: Mapping[str, int | str] | Sizes) -> list[str]:
    """`--dim` for each size, or range such as "0.."."""
    return [word for name, size in sizes.items() for word in ("--dim", f"{name}={size}")]


@dataclass(frozen=True)
class Dimwise:
    program: Path
    seconds: float = 20
    runtime: str = "onnxruntime"

    def _run(
        self, verb: str, model: Path | bytes, flags: Iterable[str]
    ) -> subprocess.CompletedProcess[bytes]:
        source, piped = ("-", model) if isinstance(model, bytes) else (str(model), b"")
        command = [str(self.program), verb, source, "--runtime", self.runtime, *flags]
        try:
            done = subprocess.run(
                command, input=piped, capture_output=True, timeout=self.seconds, check=False
            )
        except subprocess.TimeoutExpired as error:
            raise HangError(f"no answer in {self.seconds} s") from error
        if done.returncode not in (0, 1):
            said = (done.stderr or done.stdout).decode(errors="replace")
            raise NoReportError(f"exit {done.returncode}: {' '.join(said.split())[:600]}")
        return done

    def rewrite(self, verb: str, model: Path | bytes, flags: Iterable[str] = ()) -> bytes:
        done = self._run(verb, model, ["-o", "-", *flags])
        if done.returncode:
            raise DeclinedError(done.stderr.decode(errors="replace"))
        return done.stdout

    def fold(self, model: Path | bytes, flags: Iterable[str] = ()) -> bytes | None:
        """The folded model, or None if dimwise finds that the original cannot run."""
        try:
            return self.rewrite("fold", model, flags)
        except DeclinedError:
            return None

    def shapes(self, model: Path | bytes, flags: Iterable[str] = ()) -> Report:
        done = self._run("shapes", model, ["--json", *flags])
        try:
            report = Report(json.loads(done.stdout))
        except (ValueError, KeyError) as error:
            raise NoReportError(f"unreadable JSON: {error}: {done.stderr[:600]!r}") from error
        if report.ok != (done.returncode == 0):
            raise NoReportError(f"exit {done.returncode} although ok is {report.ok}")
        return report


def add_program_flag(parser: argparse.ArgumentParser) -> None:
    """Adds `--dimwise`, which is parsed into a `Dimwise`."""

    def existing(text: str) -> Dimwise:
        if not Path(text).is_file():
            raise argparse.ArgumentTypeError(f"{text} does not exist; build it first")
        return Dimwise(Path(text).resolve())

    parser.add_argument(
        "--dimwise",
        type=existing,
        default=os.environ.get("DIMWISE", "build/release/dimwise"),
        metavar="PROGRAM",
        help="default: $DIMWISE, or else build/release/dimwise",
    )
