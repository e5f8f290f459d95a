"""What a look at one case brings: its faults, and figures for the summary."""

import re
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from fuzz.differential.case import Trial
from fuzz.differential.command import Command
from fuzz.differential.sessions import Session
from fuzz.oracle.judge import Fault
from fuzz.oracle.report import HangError, NoReportError


@dataclass(frozen=True)
class Finding:
    fault: Fault
    detail: str
    operator: str = ""
    trial: Trial | None = None
    # A rewrite, or else the flags of `dimwise shapes`.
    command: Command | Sequence[str] = ()
    session: Session | None = None

    @staticmethod
    def unanswered(error: NoReportError, command: Command | Sequence[str]) -> "Finding":
        if isinstance(error, HangError):
            return Finding(Fault.HANG, str(error), command=command)
        cause = re.sub(r"\d+", "#", str(error))[:80]
        return Finding(Fault.NO_REPORT, str(error), cause, command=command)

    @property
    def command_name(self) -> str:
        return self.command.name if isinstance(self.command, Command) else "shapes"

    @property
    def has_size_zero(self) -> bool:
        return self.trial is not None and 0 in self.trial.sizes.values()

    @property
    def kind(self) -> str:
        """What shrinking preserves."""
        session = f", {self.session} session" if self.session else ""
        return f"{self.command_name}{session}: {self.fault} {self.operator}".rstrip()

    @property
    def signature(self) -> str:
        """Findings with one signature probably have one cause."""
        is_at_zero = self.has_size_zero and self.session is None
        return self.kind + " (a size is 0)" * is_at_zero

    def __str__(self) -> str:
        lines = [self.signature]
        if isinstance(self.command, Command):
            lines.append(str(self.command))
        else:
            lines.append(shlex.join(["dimwise", "shapes", "MODEL", *self.command]))
        if self.trial:
            shapes = (f"{name}{list(shape)}" for name, shape in self.trial.shapes.items())
            lines.append(f"inputs: {' '.join(shapes)}")
        return "\n".join([*lines, self.detail.strip()[:1500]])


@dataclass
class Outcome:
    findings: list[Finding] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    exclusions: Counter[str] = field(default_factory=Counter)
    # The operators of top-level nodes, if the graph ran at some size.
    operators: set[str] = field(default_factory=set)
    # Those that turned fully stated inputs into an output that is not.
    open_operators: set[str] = field(default_factory=set)
