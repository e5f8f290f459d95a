"""The options that `analyze`, `annotate`, `fix` and `fold` share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, SupportsIndex, TypedDict

from . import _model
from ._arguments import Path, encoded, entries, formulas, integer, items, wrong_type
from ._errors import ArgumentError, ArgumentTypeError
from ._policy import Policy, policy_from
from ._rules import Node, RuleCaller

SizeRange = SupportsIndex | tuple[SupportsIndex, SupportsIndex | None] | range
Element = SupportsIndex | float | str


class Options(TypedDict, total=False):
    """The keyword arguments of `analyze`, which describes them."""

    dims: Mapping[str, SizeRange] | None
    input_shapes: Mapping[str, Iterable[SupportsIndex | None]] | None
    assume: str | Iterable[str] | None
    values: Mapping[str, Element | Iterable[Element]] | None
    runtime: str | None
    freeze_initializers: bool
    stored_assumptions: bool
    strict: bool
    bodies: bool
    tie_axes: bool
    max_memory: SupportsIndex | str | None
    policy: Policy | Path | Mapping[str, Any] | None
    progress: Callable[[int, int], object] | None
    rules: Mapping[str, Callable[[Node], None]] | None


def _size_range(given: Any, what: str) -> tuple[int, int | None]:
    if isinstance(given, range):
        if given.step != 1:
            raise ArgumentError(f"{what} must be a range without a step", "invalid-option")
        given = (given.start, given.stop - 1)
    if isinstance(given, tuple | list):
        if len(given) != 2:
            raise ArgumentError(f"{what} must be a size or (least, most)", "invalid-option")
        least, most = given
        return integer(least, what), None if most is None else integer(most, what)
    size = integer(given, what)
    return size, size


def _elements(given: Any, what: str) -> list[bytes]:
    """The formulas for a number, a formula, an array, or lists of these."""
    if hasattr(given, "tolist"):
        given = given.tolist()
    if isinstance(given, str):
        return [encoded(given, what)]
    if isinstance(given, float):
        # The notation has no exponents.
        from decimal import Decimal

        return [format(Decimal(repr(given)), "f").encode()]
    if isinstance(given, Iterable):
        return [element for item in items(given, what) for element in _elements(item, what)]
    return [b"%d" % integer(given, what)]


def _byte_count(given: object) -> int | None:
    if isinstance(given, str):
        return _model.parse_byte_count(encoded(given, "max_memory"))
    return None if given is None else integer(given, "max_memory")


def _operator(name: object) -> tuple[bytes, bytes]:
    domain, _, op = encoded(name, "the operator of a rule").rpartition(b".")
    return domain, op


class Settings:
    """The options as the extension module reads them.

    The library borrows `rules`, so this must outlive all that is made with it.
    """

    def __init__(self, options: Options) -> None:
        for name in options:
            if name not in Options.__optional_keys__:
                known = ", ".join(Options.__annotations__)
                raise ArgumentTypeError(f"{name!r} is none of the options: {known}", "usage")
        self.dims = {
            encoded(name): _size_range(sizes, f"dims[{name!r}]")
            for name, sizes in entries(options.get("dims"), "dims")
        }
        self.input_shapes = {
            encoded(name): [
                -1 if size is None else integer(size, f"each size of {name!r}")
                for size in items(shape, f"the shape of {name!r}")
            ]
            for name, shape in entries(options.get("input_shapes"), "input_shapes")
        }
        self.assume = formulas(options.get("assume"), "assume")
        self.values = {
            encoded(name): _elements(elements, f"values[{name!r}]")
            for name, elements in entries(options.get("values"), "values")
        }
        runtime = options.get("runtime")
        self.runtime = encoded("onnxruntime" if runtime is None else runtime, "runtime")
        self.freeze_initializers = bool(options.get("freeze_initializers"))
        self.stored_assumptions = bool(options.get("stored_assumptions", True))
        self.strict = bool(options.get("strict"))
        self.bodies = bool(options.get("bodies"))
        self.tie_axes = bool(options.get("tie_axes"))
        self.max_memory = _byte_count(options.get("max_memory"))
        self.policy = policy_from(options.get("policy"))
        self.progress = options.get("progress")
        if self.progress is not None and not callable(self.progress):
            raise wrong_type("progress", "a function", self.progress)
        self.rules = {
            _operator(name): RuleCaller(name, rule)
            for name, rule in entries(options.get("rules"), "rules")
        }

    def forget_policy(self) -> None:
        """Call this once the model is analysed. A snapshot brings the policy's violations along."""
        self.policy = self.progress = None
