"""What an analysis finds, as plain data.

The extension module fills these in, field by field in the order given here.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

Size = int | str | None
"""A number, a formula that Python can evaluate, or None if it is unknown."""


@dataclass(frozen=True, slots=True)
class Unknown:
    """Where and why knowledge was lost. `why` continues the node's name."""

    node: str | None
    op: str | None
    why: str


@dataclass(frozen=True, slots=True)
class ShapeCase:
    """One of the shapes of a value whose rank depends on a branch."""

    when: str
    shape: tuple[Size, ...] | None


@dataclass(frozen=True, slots=True, repr=False)
class Value:
    """The type and the shape of a value, on every run that succeeds."""

    name: str
    dtype: str | None
    """NumPy's name. For a sequence or an optional, of its tensors; for a map, of its keys."""
    shape: tuple[Size, ...] | None
    """None if the rank is unknown."""
    kind: Literal["unknown", "tensor", "sequence", "optional", "map"]
    length: Size
    """The items in a sequence."""
    cases: tuple[ShapeCase, ...]
    unknown: Unknown | None
    is_declared: bool
    """The shape is only what the file claims, because its producer has no rule."""
    has_default: bool
    """An input that a run may leave out."""
    text: str
    """As the command line prints it: "float32 [batch, 3, height, width]"."""

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<Value {self.name!r}: {self.text}>"


@dataclass(frozen=True, slots=True)
class Symbol:
    """A name in formulas: an input size, a size that contents decide, or a loop's counter."""

    name: str
    origin: Literal["input", "data", "iteration"]
    min: Size
    max: Size
    dim_param: str | None
    """Of an input size, as the file spells it."""
    node: str | None
    """Where any other symbol arises."""
    op: str | None


@dataclass(frozen=True, slots=True, repr=False)
class Condition:
    """A condition or a caution. `holds` is its formula, and `why` continues the node's name."""

    holds: str
    node: str | None
    op: str | None
    why: str
    from_kernel: bool
    """ONNX Runtime's CPU kernel demands it, and the specification does not."""
    cause: str = field(default="", compare=False)
    """A sentence on the weight or the constant that its bound comes from, or empty."""

    def __str__(self) -> str:
        return self.holds

    def __repr__(self) -> str:
        return f"<Condition {self.holds}, from {self.node!r}>"


@dataclass(frozen=True, slots=True)
class ElementLimit:
    """What the elements of an input must be, because a node takes them as indices or divisors."""

    input: str
    min: Size
    """Both ends are included. None sets no limit."""
    max: Size
    is_nonzero: bool
    axis: int | None
    """If it holds only for `count` positions on one axis, from `first` on."""
    first: Size
    count: Size
    when: str | None
    """The input sizes at which it holds; None for all."""
    node: str | None
    op: str | None


@dataclass(frozen=True, slots=True)
class FlagCase:
    """A model under some values of the inputs that choose its branches."""

    when: str
    ok: bool
    """Some size runs."""
    complete: bool
    outputs: tuple[Value, ...]
    conditions: tuple[Condition, ...]
    cautions: tuple[Condition, ...]
    element_limits: tuple[ElementLimit, ...]


@dataclass(frozen=True, slots=True)
class Samples:
    """Whether each sample of a batch gets what it would get alone."""

    along: str | None
    """The input size that counts them. None if the model has no dynamic batch."""
    independent: bool | None
    """True is a proof for every size and all contents. None if there is none either way."""
    node: str | None
    op: str | None
    why: str
    """Unless they are independent: why the proof ends there."""
    output_axes: dict[str, int]
    """For the outputs that are known to have the batch on one axis."""


@dataclass(frozen=True, slots=True)
class Diagnostic:
    """A fault or a remark. `code` is stable; `detail` is a second sentence, or empty."""

    severity: Literal["note", "warning", "error"]
    code: str
    node: str | None
    op: str | None
    message: str
    detail: str

    def __str__(self) -> str:
        return f"{self.message}\n  {self.detail}" if self.detail else self.message


@dataclass(frozen=True, slots=True)
class Nearest:
    """Changes that make refused sizes run. It is false if there are none to make.

    `below` and `above` name only the symbols that change. Either is empty if nothing runs in that
    direction.
    """

    below: dict[str, int]
    above: dict[str, int]
    needs_both: bool
    """Neither suffices alone: one size is too large and another too small."""

    def __bool__(self) -> bool:
        return bool(self.below or self.above)


@dataclass(frozen=True, slots=True)
class TraceStep:
    """A point at which a size arises or changes."""

    size: Size
    node: str | None
    """None for an input or a weight."""
    op: str | None
    value: str
    axis: int | None
    """None if the size is one of the value's elements."""


@dataclass(frozen=True, slots=True, repr=False)
class Explanation:
    """How a value's axes follow from the inputs, and what its node reads, gives and demands."""

    value: Value | None
    """None if a node was asked about."""
    axes: tuple[tuple[TraceStep, ...], ...]
    symbols: tuple[Symbol, ...]
    """The sizes in the value's shape that depend on contents."""
    node: str | None
    op: str | None
    inputs: tuple[Value, ...]
    outputs: tuple[Value, ...]
    conditions: tuple[Condition, ...]
    """What the node demands beyond the conditions of earlier ones."""
    cautions: tuple[Condition, ...]
    on_contents: tuple[Condition, ...]
    """Its demands on sizes that depend on contents."""
    text: str
    """What `dimwise explain` prints."""

    def __repr__(self) -> str:
        return self.text.rstrip("\n")


@dataclass(frozen=True, slots=True)
class Figure:
    """An amount of memory or arithmetic, on every run that succeeds."""

    amount: Size
    is_upper_bound: bool
    """A run may need less."""
    at_most: int | None
    """A number that no sizes within the ranges and conditions exceed."""
    unknown: Unknown | None


@dataclass(frozen=True, slots=True)
class Peak:
    """The bytes held while one node runs, or with no node, at the start."""

    bytes: Size
    node: str | None
    op: str | None


@dataclass(frozen=True, slots=True)
class Cost:
    """What a model costs in memory and arithmetic."""

    weight_bytes: Figure
    parameters: Figure
    macs: Figure
    """Multiply-accumulates in matrix products, convolutions, recurrent layers and attention."""
    peak_bytes: Figure
    """The most held at once by tensors other than weights, if nodes run in file order."""
    peaks: tuple[Peak, ...]
    """`peak_bytes` is the greatest of these. The first is the greatest at large sizes."""
    scratch_bytes: Figure
    """An estimate of the most that one node needs within itself."""
    copied_bytes: Figure
    """An estimate of the weights that a runtime copies into a layout of its own."""
    total_bytes: Figure
    """Weights, peak, scratch and copies together: what a runtime of one's own would need."""
    session_bytes: Figure
    """The peak rise in resident memory of a default CPU session that serves these sizes."""
    session_bytes_without_pattern: Figure
    """The same with `enable_mem_pattern` off."""
    session_bytes_with_changing_sizes: Figure
    """The same if requests have any sizes up to these."""


@dataclass(frozen=True, slots=True)
class MemoryFit:
    """How a model compares with `max_memory`."""

    limit: int
    always: bool
    """Every size within the ranges and conditions provably fits."""
    largest: dict[str, int]
    """For the one input size that was left free: the largest that fits and runs, if any does."""


@dataclass(frozen=True, slots=True)
class PolicyViolation:
    """A rule of a policy that does not provably hold."""

    key: str
    """As a policy file spells it: "max_rank", "operators.Conv.attributes.strides"."""
    node: str | None
    op: str | None
    value: str | None
    message: str
    remedy: str
    sizes: dict[str, int]
    """Input sizes that break the rule, if it takes particular ones and they were found."""
    is_unproved: bool
    """The rule may hold, but that cannot be proved."""

    def __str__(self) -> str:
        return self.message


@dataclass(frozen=True, slots=True)
class NodeCount:
    """How many nodes of one operator were added, or were removed for the reason `kind`."""

    op: str
    count: int
    kind: str | None


@dataclass(frozen=True, slots=True, repr=False)
class RewriteSummary:
    """What a rewrite changed, and what its result relies on."""

    changed: bool
    """False if the result is the original, byte for byte."""
    nodes_before: int
    nodes_after: int
    shape_nodes_before: int
    """Shape and Size nodes, and those computed from them and from constants alone."""
    shape_nodes_after: int
    branches_inlined: int
    removed: tuple[NodeCount, ...]
    added: tuple[NodeCount, ...]
    initializers_removed: int
    initializers_added: int
    types_added: int
    types_replaced: int
    types_dropped: int
    pinned: dict[str, int]
    """The input sizes that `fix` made constants."""
    dynamic: tuple[str, ...]
    """Those that `fix` left dynamic, or that `free` made so."""
    inputs: tuple[Value, ...]
    """For `free`: those of the result, like `outputs` and `conditions`."""
    outputs: tuple[Value, ...]
    assumptions: tuple[str, ...]
    conditions: tuple[Condition, ...]
    """Demanded by nodes of the original, which the result may no longer have."""
    values: dict[str, tuple[str, ...]]
    """The elements of inputs that the result relies on."""
    input_shapes: dict[str, tuple[int, ...]]
    """The shapes that it relies on, of inputs that declare none."""
    checks: tuple[str, ...]
    """What the nodes that were added to the result check on each run."""
    text: str
    """What the command prints."""

    def __repr__(self) -> str:
        return self.text.rstrip("\n")


@dataclass(frozen=True, slots=True)
class Evidence:
    """A request that the old model serves, and that shows a change."""

    sizes: dict[str, int]
    """Those of the old model's input sizes that matter."""
    input_shapes: dict[str, tuple[int, ...]]
    values: dict[str, tuple[str, ...]]
    """The elements of the inputs that choose a branch, as far as they matter."""


@dataclass(frozen=True, slots=True)
class Change:
    """One way in which a new model differs from an old one."""

    kind: Literal["breaks", "unproved", "note"]
    code: str
    subject: str
    message: str
    """It continues the subject."""
    evidence: Evidence | None


@dataclass(frozen=True, slots=True, repr=False)
class Diff:
    """Whether the callers of an old model will work with a new one. It is true only if proved."""

    compatible: bool | None
    """None if there is no proof either way."""
    changes: tuple[Change, ...]
    text: str
    """What the command prints."""

    def __bool__(self) -> bool:
        return self.compatible is True

    def __repr__(self) -> str:
        return self.text.rstrip("\n")


@dataclass(frozen=True, slots=True, repr=False)
class Config:
    """Settings for Triton or TensorRT."""

    text: str
    diagnostics: tuple[Diagnostic, ...]
    """What the settings cannot say, and what they rest on."""
    max_batch_size: int | None
    """For Triton."""
    min_shapes: dict[str, tuple[int, ...]]
    """For TensorRT, by each dynamic input, like `opt_shapes` and `max_shapes`."""
    opt_shapes: dict[str, tuple[int, ...]]
    max_shapes: dict[str, tuple[int, ...]]

    def __repr__(self) -> str:
        return self.text.rstrip("\n")
