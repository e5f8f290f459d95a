"""Checking a model's inputs before a run, and its outputs after it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, SupportsIndex

from . import _model
from ._arguments import dtype_name, encoded, entries, formulas, integer, items
from ._errors import ArgumentError, ArgumentTypeError, ShapeError, UnknownNameError
from ._origin import Origin
from ._tensors import (
    Float8Bytes,
    describe,
    describe_with_elements,
    from_list,
    is_tensor,
    with_memory,
)

Axis = SupportsIndex | str | tuple[str, SupportsIndex] | None
TensorSpec = tuple[Any, Sequence[Axis]]
_Fault = tuple[str, str, dict[str, object]]


def _present(tensors: Mapping[str, Any], what: str) -> dict[str, Any]:
    """None is an optional value that is left out."""
    return {name: value for name, value in entries(tensors, what) if value is not None}


def _exception(fault: _Fault, tensors: Mapping[str, Any]) -> Exception:
    message, code, details = fault
    name = details["tensor"]
    if code == "wrong-dtype" and name in tensors and not is_tensor(given := tensors[str(name)]):
        return ArgumentTypeError(
            f"{name!r} must be an array with a dtype and a shape, not {type(given).__name__}",
            "not-a-tensor",
        )
    return ShapeError(message, code, **details)


def _require_finite(tensors: Mapping[str, Any], *, are_inputs: bool) -> None:
    floating = [found for name, value in tensors.items() for found in with_memory(name, value)]
    if fault := _model.check_finite(floating, are_inputs):
        raise _exception(fault, tensors)


def _axis(given: Axis) -> tuple[int | None, bytes, int | None]:
    if given is None or isinstance(given, str):
        return None, encoded(given or ""), None
    if isinstance(given, tuple | list) and len(given) == 2:
        return None, encoded(given[0]), integer(given[1], "a maximum")
    return integer(given, "an axis that is not a name"), b"", None


def _spec(
    name: str, given: TensorSpec, is_optional: bool
) -> tuple[bytes, bytes | None, list[tuple[int | None, bytes, int | None]], bool]:
    parts = items(given, f"the description of {name!r}")
    if len(parts) != 2:
        raise ArgumentError(f"describe {name!r} as (dtype, axes)", "invalid-descriptor")
    dtype = None if parts[0] is None else dtype_name(parts[0])
    axes = [_axis(axis) for axis in items(parts[1], f"the axes of {name!r}")]
    return encoded(name), dtype, axes, is_optional


class Guard:
    """Checks named tensors. It is immutable. Threads may share it, and it can be pickled.

    `Analysis.guard` makes one for a model. Without a model, describe each tensor as its dtype (None
    for any) and its axes. An axis is a size, a name, `(name, maximum)`, or None for any size.

        Guard({"ids": ("int64", ["batch", ("seq", 512)])}, conditions="seq % 8 == 0")
    """

    def __init__(
        self,
        inputs: Mapping[str, TensorSpec],
        outputs: Mapping[str, TensorSpec] | None = None,
        *,
        conditions: str | Iterable[str] | None = None,
        optional: Iterable[str] = (),
    ) -> None:
        """`optional` names the tensors that a run may leave out."""
        groups = [dict(entries(inputs, "inputs")), dict(entries(outputs, "outputs"))]
        may_lack = items(optional, "optional")
        for name in may_lack:
            if not any(name in group for group in groups):
                raise UnknownNameError(f"no tensor is named {name!r}", "unknown-name")
        ins, outs = ([_spec(n, s, n in may_lack) for n, s in group.items()] for group in groups)
        self._set_up(None, ins, outs, formulas(conditions, "conditions"))
        self._read_inputs: set[str] = set()
        self._input_types, self._output_types = (
            {
                name: dtype.decode() if dtype else None
                for name, (_, dtype, _, _) in zip(group, specs, strict=True)
            }
            for group, specs in zip(groups, (ins, outs), strict=True)
        )
        names = (name for _, _, axes, _ in ins + outs for _, name, _ in axes if name)
        self._symbols = [name.decode(errors="surrogateescape") for name in dict.fromkeys(names)]

    @classmethod
    def _of_model(cls, origin: Origin, *options: object) -> Guard:
        """`options` are passed on to the library."""
        guard = cls.__new__(cls)
        guard._set_up(origin, *options)
        analysis = origin.native
        inputs = [value for value in analysis.inputs() if value.kind == "tensor"]
        guard._read_inputs = {x.name for x in inputs if guard._native().reads_data(encoded(x.name))}
        guard._input_types = {value.name: value.dtype for value in inputs}
        guard._output_types = {value.name: value.dtype for value in analysis.outputs()}
        guard._symbols = [symbol.name for symbol in analysis.symbols()]
        return guard

    def _set_up(self, origin: Origin | None, *arguments: Any) -> None:
        self._origin = origin
        self._arguments = arguments
        # The library's guard, and the analysis that it was made of.
        self._made: tuple[_model.Guard, _model.Analysis | None] | None = None
        self._native()

    def _native(self) -> _model.Guard:
        """It is made again after unpickling, and whenever its analysis was."""
        analysis = None if self._origin is None else self._origin.native
        made = self._made
        if made is None or made[1] is not analysis:
            if analysis is None:
                made = _model.guard_tensors(*self._arguments), None
            else:
                made = _model.guard_model(analysis, *self._arguments), analysis
            self._made = made
        return made[0]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_made": None}

    def check(self, feeds: Mapping[str, Any], *, finite: bool = False) -> Bindings:
        """Raises ShapeError unless the inputs fit, and with `finite`, hold no NaN or infinity.

        `feeds` is what ONNX Runtime's `run` takes. An array is anything with a `dtype` and a
        `shape`, an `OrtValue`, or a nested list. Its elements are read if they are indices or
        divisors, choose a branch, or were given as `values`.
        """
        tensors = _present(feeds, "the feeds")
        described = []
        for name, value in tensors.items():
            if isinstance(value, list) and name in self._input_types:
                tensors[name] = from_list(name, value, self._input_types[name])
            read = describe_with_elements if name in self._read_inputs else describe
            described.append(read(name, tensors[name]))
        has_rules = False
        if self._origin is not None:
            self._origin.require_no_rule_running()
            has_rules = bool(self._origin.settings.rules)
        native, sizes = self._native(), _model.Bindings()
        if fault := native.check_inputs(described, sizes, has_rules):
            raise _exception(fault, tensors)
        if finite:
            _require_finite(tensors, are_inputs=True)
        return Bindings(self, native, sizes)


class Bindings(Mapping[str, int]):
    """The sizes of one run by name, from inputs that have passed a guard."""

    def __init__(self, guard: Guard, checked_by: _model.Guard, native: _model.Bindings) -> None:
        """Use `Guard.check`."""
        self._guard = guard
        self._checked_by = checked_by
        self._native = native

    def output_shape(self, name: str) -> tuple[int, ...] | None:
        """The shape that an output will have, or None if the sizes so far do not determine it."""
        return self._checked_by.output_shape(encoded(name), self._native)

    def check_outputs(
        self,
        outputs: Mapping[str, Any] | Sequence[Any],
        *,
        partial: bool = False,
        finite: bool = False,
    ) -> None:
        """Raises ShapeError unless the outputs fit these sizes, to which it adds their own.

        `outputs` is a dict, or a list of all of them in the model's order, as ONNX Runtime's `run`
        returns it. With `partial`, a dict may leave some out.
        """
        if not isinstance(outputs, Mapping):
            names, listed = list(self._guard._output_types), items(outputs, "the outputs")
            if len(listed) != len(names):
                raise ShapeError(
                    f"there must be {len(names)} outputs, not {len(listed)}: to check only some, "
                    "give a dict and partial=True",
                    "missing-tensor" if len(listed) < len(names) else "unexpected-tensor",
                )
            outputs = dict(zip(names, listed, strict=True))
        tensors = _present(outputs, "the outputs")
        for name, value in tensors.items():
            stated = self._guard._output_types.get(name) or ""
            if stated.startswith("float8") and str(getattr(value, "dtype", "")) == "uint8":
                tensors[name] = Float8Bytes(value, stated)
        described = [describe(name, value) for name, value in tensors.items()]
        if fault := self._checked_by.check_outputs(described, self._native, not partial):
            raise _exception(fault, tensors)
        if finite:
            _require_finite(tensors, are_inputs=False)

    def __getitem__(self, name: str) -> int:
        size = self._checked_by.size(encoded(name), self._native)
        if size is None:
            raise UnknownNameError(f"no tensor has given the size {name!r}", "unknown-symbol")
        return size

    def __iter__(self) -> Iterator[str]:
        return (name for name in self._guard._symbols if name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __bool__(self) -> bool:
        # The inputs have passed, even if they have no named size.
        return True

    def __repr__(self) -> str:
        return f"<Bindings {dict(self)}>"
