"""Compares dimwise with ONNX Runtime on random graphs. Exits 1 on any disagreement."""

import argparse
import sys
import time
from dataclasses import replace
from pathlib import Path

import onnxruntime

from fuzz.differential import registry
from fuzz.differential.campaign import SOLE_CHECKS, Campaign, as_text
from fuzz.oracle.report import add_program_flag
from fuzz.oracle.sandbox import Sandbox


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m fuzz.differential", description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="of the first graph")
    parser.add_argument("--graphs", type=int, default=1000)
    parser.add_argument("--seeds", type=int, nargs="+", metavar="N", help="just these graphs")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="stop early after this")
    parser.add_argument(
        "--only", nargs="+", default=[], metavar="NAME", help="operators, or generator modules"
    )
    parser.add_argument("--examples", type=int, default=1, help="failures to show of each kind")
    parser.add_argument("--save", type=Path, metavar="FOLDER", help="write shrunk models here")
    parser.add_argument("--show", action="store_true", help="print each graph as it is generated")
    parser.add_argument("--list", action="store_true", help="end with figures for each generator")
    parser.add_argument(
        "--rewrites", action="store_true", help="check only rewrites, half on exporters' idioms"
    )
    parser.add_argument("--shapes", action="store_true", help="check no rewrites")
    for name, what in SOLE_CHECKS.items():
        parser.add_argument(
            f"--{name}",
            dest="sole_check",
            action="store_const",
            const=name,
            help=f"check only {what}",
        )
    release = "onnxruntime-" + ".".join(onnxruntime.__version__.split(".")[:2])
    parser.add_argument(
        "--runtime",
        choices=["onnxruntime", release, "onnx"],
        default="onnxruntime",
        help="what dimwise answers for; a release must be the one that Python imports",
    )
    dry = "--dry-run"
    parser.add_argument(dry, action="store_true", help="only run the graphs; needs no dimwise")
    if dry not in sys.argv:
        add_program_flag(parser)
    args = parser.parse_args()
    try:
        registry.select(tuple(args.only))
    except ValueError as error:
        parser.error(str(error))
    return args


def main() -> int:
    args = _arguments()
    only = tuple(args.only)
    start = time.monotonic()
    with Sandbox() as sandbox:
        dimwise = None if args.dry_run else replace(args.dimwise, runtime=args.runtime)
        campaign = Campaign(
            dimwise,
            sandbox,
            only,
            args.examples,
            args.rewrites,
            args.shapes,
            args.sole_check,
        )
        for seed in args.seeds or range(args.seed, args.seed + args.graphs):
            if args.show:
                print(as_text(campaign.case(seed).model))
            for failure in campaign.fuzz(seed):
                print(failure, flush=True)
                if args.save:
                    failure.save(args.save)
            if time.monotonic() - start > args.seconds:
                break
    if args.list:
        print(campaign.coverage())
    print(campaign.summary())
    print(f"{time.monotonic() - start:9,.0f} seconds")
    return int(bool(campaign.failed_seeds))


if __name__ == "__main__":
    sys.exit(main())
