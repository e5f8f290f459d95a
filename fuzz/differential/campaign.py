"""Fuzzes a range of seeds and sums up."""

import copy
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import onnx
from fuzz.differential import graphs
from fuzz.differential.case import Case, generate
from fuzz.differential.compare import Finding, compare
from fuzz.differential.shrink import shrink
from fuzz.oracle.report import Dimwise
from fuzz.oracle.sandbox import Sandbox, WorkerLostError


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
        finding = self.finding
        sizes = f" at {dict(finding.run.sizes)}" if finding.run else ""
        return (
            f"== seed {self.seed}: {finding.signature}{sizes}\n"
            f"dimwise {finding.command} MODEL {' '.join(finding.flags)}\n"
            f"{finding.disagreement.detail.strip()}\n{as_text(self.case.model)}\n"
        )


@dataclass
class Campaign:
    dimwise: Dimwise | None
    sandbox: Sandbox
    only: tuple[str, ...] = ()
    # How many failures of each signature are shrunk and shown.
    examples: int = 1
    only_folding: bool = False

    counts: Counter[str] = field(default_factory=Counter)
    exclusions: Counter[str] = field(default_factory=Counter)
    operators: Counter[str] = field(default_factory=Counter)
    open_operators: Counter[str] = field(default_factory=Counter)
    steps: dict[str, Counter[str | None]] = field(default_factory=dict)
    failed_seeds: dict[str, list[int]] = field(default_factory=dict)

    def fuzz(self, seed: int) -> Iterator[Failure]:
        """Yields the seed's failure, if it has one of a kind not yet shown."""
        self.counts["graphs"] += 1
        try:
            case = self.sandbox.call(generate, seed, self.only, self.only_folding)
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
        outcome = compare(case, self.dimwise, self.sandbox, self.only_folding)
        self.counts.update(outcome.counts)
        self.exclusions.update(outcome.exclusions)
        self.operators.update(outcome.operators)
        self.open_operators.update(outcome.open_operators)
        for finding in outcome.findings[:1]:
            seeds = self.failed_seeds.setdefault(finding.signature, [])
            seeds.append(seed)
            if len(seeds) <= self.examples:
                yield Failure(seed, *shrink(case, finding, self._examine, self.sandbox))

    def summary(self) -> str:
        lines = [f"{count:9,} {what}" for what, count in self.counts.items()]
        if self.operators:
            lines.append(f"{len(self.operators):9,} operators in graphs that ran")
        lines += (f"{count:9,} left out: {what}" for what, count in (+self.exclusions).items())
        failures = sorted(self.failed_seeds.items(), key=lambda entry: -len(entry[1]))
        lines.append(f"{sum(len(seeds) for _, seeds in failures):9,} graphs with a disagreement")
        lines += (f"{len(seeds):9,}   {kind}: seeds {seeds[:5]}" for kind, seeds in failures)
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

    def _examine(self, case: Case) -> list[Finding]:
        return compare(case, self.dimwise, self.sandbox, self.only_folding).findings
