"""Scores dimwise on ONNX files by running them in ONNX Runtime. Exits 1 on any disagreement."""

import argparse
import random
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import onnx
from fuzz.oracle.feeds import Feeder, Fills, add_fill_flag, named_list
from fuzz.oracle.formula import Sizes
from fuzz.oracle.judge import applies, broken_cautions, is_exact, is_stated, judge, refusal
from fuzz.oracle.report import Dimwise, NoReportError, Report, add_program_flag
from fuzz.oracle.runtime import ExposedModel, Run, RuntimeRefusalError

_USUAL_SIZES = (1, 2, 3, 5, 8, 13, 16, 32, 33, 48, 64)
_MOST_INPUT_ELEMENTS = 100_000
_RUNS = 4

# For a symbol, or an INPUT:POSITION, the sizes to choose from.
Choices = Mapping[str, Sequence[int]]


@dataclass
class Score:
    counts: Counter[str] = field(default_factory=Counter)
    faults: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def row(self, name: str) -> str:
        c = self.counts
        return (
            f"{name:32} exact {c['exact']}/{c['values']}  with data symbols {c['data']}  "
            f"open {c['open']}  runs {c['good']}  "
            f"failing sizes foreseen {c['foreseen']}/{c['bad']}  wrong {len(self.faults)}"
        )


def _sizes_to_try(feeder: Feeder, report: Report, choices: Choices) -> list[Sizes]:
    """Some that the report accepts and some that it refuses, so as to test both answers."""
    rng = random.Random(0)
    groups: dict[bool, list[Sizes]] = {True: [], False: []}
    for _ in range(2000):
        sizes = {name: rng.choice(choices.get(name, _USUAL_SIZES)) for name in feeder.symbols}
        if applies(report, sizes) and (not sizes or feeder.count(sizes) <= _MOST_INPUT_ELEMENTS):
            group = groups[not (refusal(report, sizes) or broken_cautions(report, sizes))]
            if len(group) < _RUNS and sizes not in group:
                group.append(sizes)
    return groups[True] + groups[False]


def _count_values(report: Report, run: Run, score: Score) -> None:
    for name, tensor in run.tensors.items():
        claim = report.values.get(name, {})
        kind = "exact" if is_exact(report, name) else "data" if is_stated(claim) else "open"
        score.counts.update(("values", kind))
        if kind == "open":
            score.notes.append(f"open: {name} is {tensor}, stated as {claim}")


def score_model(dimwise: Dimwise, path: Path, choices: Choices, fills: Fills) -> Score:
    score = Score()
    try:
        report = dimwise.shapes(path)
        model = onnx.load(path)
        feeder = Feeder(model, report, fills)
        choices = {feeder.symbol(axis): sizes for axis, sizes in choices.items()}
        exposed = ExposedModel(model)
    except (NoReportError, RuntimeRefusalError, ValueError) as error:
        return Score(faults=[f"not scored: {error}"])
    for sizes in _sizes_to_try(feeder, report, choices):
        run = exposed.run(sizes, feeder.feeds(sizes))
        score.faults += (f"{d.fault} at {sizes}: {d.detail}" for d in judge(report, run))
        score.counts["bad" if run.error else "good"] += 1
        if run.error is None:
            if not score.counts["values"]:
                _count_values(report, run, score)
        elif refusal(report, sizes) or broken_cautions(report, sizes):
            score.counts["foreseen"] += 1
        else:
            score.notes.insert(0, f"not foreseen at {sizes}: {run.error}")
    if not score.counts["good"]:
        score.faults.append("not scored: no size ran; choose others with --dim, or use --fill")
    return score


def print_scores(scores: Mapping[str, Score], *, explain: bool) -> int:
    """Returns the exit code."""
    total = Score()
    for name, score in scores.items():
        print(score.row(name))
        for line in score.faults[:5] + score.notes[: 5 * explain]:
            print(f"    {line[:500].strip()}")
        total.counts += score.counts
        total.faults += score.faults
    print(total.row("total"))
    return int(bool(total.faults))


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.score_models", description=__doc__)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument(
        "--dim",
        type=named_list,
        action="append",
        default=[],
        metavar="AXIS=A,B,...",
        help="sizes to try; AXIS is a symbol or INPUT:POSITION",
    )
    parser.add_argument("--explain", action="store_true", help="show the first open values")
    add_fill_flag(parser)
    add_program_flag(parser)
    args = parser.parse_args()
    choices = {name: [int(size) for size in sizes] for name, sizes in args.dim}
    fills = dict(args.fill)
    scores = {str(path): score_model(args.dimwise, path, choices, fills) for path in args.models}
    return print_scores(scores, explain=args.explain)


if __name__ == "__main__":
    sys.exit(main())
