"""Fuzzes a range of seeds and sums up."""

import copy
import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

import onnx
from fuzz.differential import graphs, sessions
from fuzz.differential.case import Case, generate
from fuzz.differential.command import Command
from fuzz.differential.compare import compare
from fuzz.differential.disturb import disturbed
from fuzz.differential.finding import Finding, Outcome
from fuzz.differential.promise import Promise
from fuzz.differential.rewrites import check_rewrites
from fuzz.differential.shrink import shrink
from fuzz.differential.strict import check_strict
from fuzz.differential.variation import varied
from fuzz.oracle.report import Dimwise
from fuzz.oracle.sandbox import Sandbox, WorkerLostError

SOLE_CHECKS = {
    "strict": "--strict, on odd and invalid graphs",
    "guard": "the guard and the everyday sizes",
    "free": "free and independent samples",
    "static": "fix --static",
    "diff": "diff, against a changed copy of each graph",
}


def as_text(model: onnx.ModelProto) -> str:
    """The model in ONNX's text form, without node names, and with large weights cut short."""
    plain = copy.deepcopy(model)
    for node in graphs.model_nodes(plain):
        node.ClearField("name")
    lines = onnx.printer.to_text(plain).splitlines()
    return "\n".join(line if len(line) < 1500 else f"{line[:1500]}..." for line in lines)


@dataclass(frozen=True)
class Failure:
    seed: int
    case: Case
    finding: Finding

    def __str__(self) -> str:
        return f"== seed {self.seed}: {self.finding}\n{as_text(self.case.model)}\n"

    def save(self, folder: Path) -> None:
        """The model, this text, and the inputs if the fault depends on them."""
        folder.mkdir(parents=True, exist_ok=True)
        stem = folder / f"{self.seed}-{self.finding.command_name}"
        stem.with_suffix(".onnx").write_bytes(self.case.model.SerializeToString())
        stem.with_suffix(".txt").write_text(str(self))
        if trial := self.finding.trial:
            np.savez(stem.with_suffix(".npz"), allow_pickle=True, **trial.feeds)


@dataclass
class Campaign:
    dimwise: Dimwise | None
    sandbox: Sandbox
    only: tuple[str, ...] = ()
    # How many failures of each signature are shrunk and shown.
    examples: int = 1
    only_rewrites: bool = False
    only_shapes: bool = False
    # One of `SOLE_CHECKS`, in the place of all others.
    sole_check: str | None = None

    counts: Counter[str] = field(default_factory=Counter)
    exclusions: Counter[str] = field(default_factory=Counter)
    operators: Counter[str] = field(default_factory=Counter)
    open_operators: Counter[str] = field(default_factory=Counter)
    steps: dict[str, Counter[str | None]] = field(default_factory=dict)
    failed_seeds: dict[str, list[int]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        sessions.warm_up()

    def case(self, seed: int) -> Case:
        with_idioms = (self.only_rewrites and seed % 2 == 0) or (
            self.sole_check not in (None, "guard") and seed % 4 == 0
        )
        case = self.sandbox.call(generate, seed, self.only, with_idioms)
        return self.sandbox.call(disturbed, case, seed) if self.sole_check == "strict" else case

    def fuzz(self, seed: int) -> Iterator[Failure]:
        """Yields the seed's failures that are of a kind not yet shown."""
        self.counts["graphs"] += 1
        try:
            case = self.case(seed)
        except WorkerLostError as error:
            self.exclusions[f"graphs during whose making {error}"] += 1
            return
        except Exception as error:  # It fails the campaign, but must not end a long one.
            self.failed_seeds.setdefault(f"fault in a generator: {error!r}", []).append(seed)
            return
        for name, rejection in case.steps:
            self.steps.setdefault(name, Counter())[rejection] += 1
        if not case.model.graph.node:
            self.exclusions["graphs of which ONNX Runtime ran no node"] += 1
            return
        if alone := self._check_alone(case):
            yield from self._record(seed, case, alone)
            return
        if not self.only_rewrites:
            outcome = compare(case, self.dimwise, self.sandbox)
            del outcome.findings[1:]
            yield from self._record(seed, case, outcome)
            if outcome.findings:
                return  # Rewrites rest on the shapes, and would show the same fault again.
        # What a rewrite promises is judged in sessions of ONNX Runtime.
        if self.dimwise and self.dimwise.runtime != "onnx" and not self.only_shapes:
            rng = random.Random(f"rewrites {seed}")
            case = varied(case, rng)
            outcome = check_rewrites(case, self.dimwise, self.sandbox, rng)
            yield from self._record(seed, case, outcome)

    def summary(self) -> str:
        lines = [f"{count:9,} {what}" for what, count in self.counts.items()]
        if self.operators:
            lines.append(f"{len(self.operators):9,} operators in graphs that ran")
        lines += (f"{count:9,} left out: {what}" for what, count in (+self.exclusions).items())
        failures = sorted(self.failed_seeds.items(), key=lambda entry: -len(entry[1]))
        failed = {seed for _, seeds in failures for seed in seeds}
        lines.append(f"{len(failed):9,} graphs with a disagreement")
        for kind, seeds in failures:
            lines.append(f"{len(seeds):9,}   {kind}: --seeds {' '.join(map(str, seeds[:10]))}")
        return "\n".join(lines)

    def coverage(self) -> str:
        """How often each generator's step is kept, and how often each operator ran."""
        lines = []
        for name, results in sorted(self.steps.items()):
            reasons = [reason for reason, _ in results.most_common() if reason]
            reason = " ".join(reasons[0].split())[-150:] if reasons else ""
            lines.append(f"{name:50} kept {results[None]:5}/{results.total():<5} {reason}")
        for title, counts in (("ran", self.operators), ("left open", self.open_operators)):
            lines.append(f"{title}: " + ", ".join(f"{op} {n}" for op, n in counts.most_common()))
        return "\n".join(lines)

    def _record(self, seed: int, case: Case, outcome: Outcome) -> Iterator[Failure]:
        self.counts.update(outcome.counts)
        self.exclusions.update(outcome.exclusions)
        self.operators.update(outcome.operators)
        self.open_operators.update(outcome.open_operators)
        for finding in outcome.findings:
            seeds = self.failed_seeds.setdefault(finding.signature, [])
            seeds.append(seed)
            if len(seeds) <= self.examples:
                examine = partial(self._examine, finding)
                yield Failure(seed, *shrink(case, finding, examine, self.sandbox))

    def _check_alone(self, case: Case) -> Outcome | None:
        if not (self.dimwise and self.sole_check):
            return None
        if self.sole_check == "strict":
            return check_strict(case, self.dimwise, self.sandbox)
        # Only these need the Python package.
        from fuzz.differential import batching, guarded, pairs, static

        if self.sole_check == "guard":
            return guarded.check_guard(case, self.dimwise.runtime, self.sandbox)
        checks = {
            "free": batching.check_batching,
            "static": static.check_static,
            "diff": pairs.check_pair,
        }
        return checks[self.sole_check](case, self.sandbox)

    def _examine(self, finding: Finding, case: Case) -> list[Finding]:
        """Looks at a smaller case in the way that gave the finding."""
        if alone := self._check_alone(case):
            return alone.findings
        if not (self.dimwise and isinstance(finding.command, Command)):
            return compare(case, self.dimwise, self.sandbox).findings
        command = replace(finding.command, given=finding.command.given.adapted_to(case))
        again = Promise(case, self.dimwise, self.sandbox, Outcome()).check(command)
        return [again] if again else []
