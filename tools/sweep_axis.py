"""Runs a model at every size of one axis, and checks that dimwise foresees each outcome."""

import argparse
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import onnx
from fuzz.oracle.feeds import Feeder, Fills, add_fill_flag, named_list
from fuzz.oracle.formula import Sizes
from fuzz.oracle.judge import applies, broken_cautions, judge, refusal
from fuzz.oracle.report import Dimwise, add_program_flag
from fuzz.oracle.runtime import ExposedModel


@dataclass
class Sweep:
    ran: list[int] = field(default_factory=list)
    refused: list[int] = field(default_factory=list)
    cautioned: list[int] = field(default_factory=list)
    disagreements: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Axis:
    symbol: str
    sizes: Iterable[int]


def sweep(dimwise: Dimwise, path: Path, axis: Axis, others: Sizes, fills: Fills) -> Sweep:
    """Symbols that `others` leaves out are 1."""
    report = dimwise.shapes(path)
    model = onnx.load(path)
    feeder, exposed = Feeder(model, report, fills), ExposedModel(model)
    fixed = dict.fromkeys(feeder.symbols, 1) | {feeder.symbol(x): others[x] for x in others}
    result = Sweep()
    for size in axis.sizes:
        sizes = fixed | {feeder.symbol(axis.symbol): size}
        if not applies(report, sizes):
            raise ValueError(f"{sizes} is outside the assumptions {report.assumptions}")
        run = exposed.run(sizes, feeder.feeds(sizes))
        if found := judge(report, run):
            result.disagreements.append(f"{size}: {found[0].fault}: {found[0].detail}")
        elif run.error is None:
            result.ran.append(size)
        elif refusal(report, sizes):
            result.refused.append(size)
        elif broken_cautions(report, sizes):
            result.cautioned.append(size)
        else:
            result.disagreements.append(f"{size}: accepted, but: {run.error}")
    return result


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.sweep_axis", description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("axis", help="the symbol to sweep")
    parser.add_argument("--first", type=int, default=1)
    parser.add_argument("--last", type=int, default=300)
    parser.add_argument(
        "--dim",
        type=named_list,
        action="append",
        default=[],
        metavar="SYMBOL=SIZE",
        help="the size of another axis; default: 1",
    )
    add_fill_flag(parser)
    add_program_flag(parser)
    args = parser.parse_args()
    try:
        others = {name: int(size) for name, (size,) in args.dim}
        axis = Axis(args.axis, range(args.first, args.last + 1))
        result = sweep(args.dimwise, args.model, axis, others, dict(args.fill))
    except ValueError as error:
        parser.error(str(error))
    print(*result.disagreements[:10], sep="\n", end="\n" * bool(result.disagreements))
    print(
        f"{args.model.name} {args.axis}={args.first}..{args.last}: {len(result.ran)} run, "
        f"{len(result.refused)} fail and are refused, {len(result.cautioned)} fail past a caution, "
        f"{len(result.disagreements)} disagree"
    )
    return int(bool(result.disagreements))


if __name__ == "__main__":
    sys.exit(main())
