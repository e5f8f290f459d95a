"""The double of the native `match`: it runs the same plan on symbolic sizes.

include/dimwise/contract/program.hpp describes the instructions.
"""

from __future__ import annotations

import math
import operator
import struct
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from . import _arrays
from ._capture import Traced, constant, holds, is_recorded, shape_of
from ._errors import ShapeError, UnknownNameError


class TracedMatch(Traced, Mapping[str, Any]):
    """A Match whose sizes may be symbolic."""

    def __init__(self, sizes: dict[str, Any]) -> None:
        self.sizes = sizes

    def __getitem__(self, name: str) -> Any:
        if name not in self.sizes:
            raise UnknownNameError(f"the match has no name {name!r}", "unknown-name")
        return self.sizes[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.sizes)

    def __len__(self) -> int:
        return len(self.sizes)

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return f"Match({self.sizes})"


@constant
def _program(pattern: str, givens: tuple[tuple[str, bool, bool], ...]) -> Any:
    return _arrays.program(pattern, givens)


def _choose(claim: Any, yes: Any, no: Any) -> Any:
    if is_recorded(claim):
        return no + claim * (yes - no)
    return yes if claim else no


def _minimum(a: Any, b: Any) -> Any:
    return _choose(a < b, a, b) if is_recorded(a) or is_recorded(b) else min(a, b)


def _maximum(a: Any, b: Any) -> Any:
    return _choose(a < b, b, a) if is_recorded(a) or is_recorded(b) else max(a, b)


def _real(a: Any) -> Any:
    return a.double() if is_recorded(a) else a * 1.0


def _whole(name: str, a: Any) -> Any:
    return getattr(a, name)().long() if is_recorded(a) else getattr(math, name)(a)


def _single(a: Any) -> Any:
    return a.float().double() if is_recorded(a) else struct.unpack("f", struct.pack("f", a))[0]


_OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "floor_divide": operator.floordiv,
    "modulo": operator.mod,
    "power": operator.pow,
    "min": _minimum,
    "max": _maximum,
    "broadcast": lambda a, b: _choose(a == 1, b, a),
    "less": lambda a, b: int(holds(a < b)),
    "less_equal": lambda a, b: int(holds(a <= b)),
    "equal": lambda a, b: int(holds(a == b)),
    "not_equal": lambda a, b: int(holds(a != b)),
    "logical_and": lambda a, b: int(holds(a != 0) and holds(b != 0)),
    "logical_or": lambda a, b: int(holds(a != 0) or holds(b != 0)),
    "sqrt": lambda a, _: a**0.5,
    "floor": lambda a, _: _whole("floor", a),
    "ceil": lambda a, _: _whole("ceil", a),
    "trunc": lambda a, _: _whole("trunc", a),
    "f32": lambda a, _: _single(a),
    "f64": lambda a, _: a,
}


def _dtype_of(tensor: Any) -> str | None:
    if isinstance(tensor, (tuple, list)) or not hasattr(tensor, "dtype"):
        return None
    return str(tensor.dtype).split(".")[-1]


def _is_same(a: list[Any], b: list[Any]) -> bool:
    return len(a) == len(b) and all(holds(size == b[i]) for i, size in enumerate(a))


def _padded(run: list[Any], length: int) -> list[Any]:
    return [1] * (length - len(run)) + run


class _Machine:
    """Each step gives the code of its fault, or None."""

    def __init__(self, tensors: list[Any], given: list[Any]) -> None:
        self.tensors = tensors
        self.shapes = [shape_of(x) for x in tensors]
        self.given_sizes = [size for size in given if not isinstance(size, (tuple, list))]
        self.given_runs = [list(run) for run in given if isinstance(run, (tuple, list))]
        self.sizes: dict[int, Any] = {}
        self.runs: dict[int, list[Any]] = {}

    def step(self, opcode: str, op: str, target: int, a: int, b: int, value: Any) -> str | None:
        if opcode in ("rank_is", "rank_at_least", "same_dtype", "dtype_in"):
            return self._check_tensor(opcode, a, b, value)
        if "run" in opcode:
            return self._step_on_runs(opcode, op, target, a, b, value)
        if opcode in ("same_size", "expect", "expect_or_one", "require"):
            return self._check_size(opcode, a, b, value)
        if opcode in ("quotient", "root", "logarithm"):
            return self._undo(opcode, target, self.sizes[a], self.sizes[b])
        return self._compute(opcode, op, target, a, b, value)

    def _check_tensor(self, opcode: str, a: int, b: int, value: Any) -> str | None:
        if "dtype" not in opcode:
            rank = len(self.shapes[a])
            fits = rank == value if opcode == "rank_is" else rank >= value
            return None if fits else "wrong-rank"
        dtype = _dtype_of(self.tensors[a])
        allowed = value if opcode == "dtype_in" else (_dtype_of(self.tensors[b]),)
        return None if dtype is not None and dtype in allowed else "wrong-dtype"

    def _check_size(self, opcode: str, a: int, b: int, value: int) -> str | None:
        if opcode == "require":
            return None if holds(self.sizes[a] != 0) else "broken-condition"
        if opcode == "same_size":
            return None if holds(self.sizes[a] == self.sizes[b]) else "binding-conflict"
        size = self.shapes[a][value]
        if opcode == "expect_or_one" and holds(size == 1):
            return None
        return None if holds(size == self.sizes[b]) else "wrong-size"

    def _step_on_runs(
        self, opcode: str, op: str, target: int, a: int, b: int, value: int
    ) -> str | None:
        runs = self.runs
        if opcode == "given_run":
            runs[target] = self.given_runs[a]
        elif opcode == "run":
            runs[target] = self.shapes[a][value : len(self.shapes[a]) - b]
        elif opcode == "first_run":
            left = len(self.shapes[a]) - (value >> 32) - len(runs[b])
            if left < 0:
                return "wrong-rank"
            runs[target] = self.shapes[a][value & 0xFFFF :][
                : len(runs[b]) if op == "equal" else left
            ]
        elif opcode == "same_run":
            return None if _is_same(runs[a], runs[b]) else "wrong-size"
        else:
            length = max(len(runs[a]), len(runs[b]))
            pairs = list(zip(_padded(runs[a], length), _padded(runs[b], length), strict=True))
            if opcode == "broadcast_run":
                runs[target] = [_choose(x == 1, y, x) for x, y in pairs]
            elif length > len(runs[a]) or not all(holds(y == 1) or holds(y == x) for x, y in pairs):
                return "wrong-size"
        return None

    def _undo(self, opcode: str, target: int, goal: Any, known: Any) -> str | None:
        if opcode == "quotient":
            if holds(known == 0):
                return "undetermined" if holds(goal == 0) else "no-solution"
            found = goal // known
            again = found * known
        elif opcode == "root":
            if holds(known == 0):
                return "undetermined" if holds(goal == 1) else "no-solution"
            sign = -1 if holds(goal < 0) else 1
            found = sign * _whole("floor", _real(sign * goal) ** (1 / known) + 0.5)
            again = found**known
        else:
            found = round(math.log2(goal) / math.log2(known)) if holds(goal > 0) else 0
            again = known**found
        self.sizes[target] = found
        return None if holds(again == goal) else "no-solution"

    def _compute(self, opcode: str, op: str, target: int, a: int, b: int, value: Any) -> str | None:
        sizes = self.sizes
        if opcode == "axis":
            sizes[target] = self.shapes[a][value]
        elif opcode == "constant":
            sizes[target] = value
        elif opcode == "to_real":
            sizes[target] = _real(sizes[a])
        elif opcode == "given_size":
            sizes[target] = self.given_sizes[a]
            return None if holds(sizes[target] >= 0) else "negative-size"
        elif opcode == "solution":
            sizes[target] = sizes[a]
            return None if holds(sizes[a] >= 0) else "no-solution"
        elif op == "select":
            sizes[target] = sizes[b if holds(sizes[a] != 0) else value]
        elif op in ("divide", "floor_divide", "modulo") and holds(sizes[b] == 0):
            return "division-by-zero"
        elif op in ("power", "sqrt") and holds(sizes[b] < 0):
            return "out-of-domain"
        else:
            sizes[target] = _OPERATIONS[op](sizes[a], sizes[b])
        return None


def match(pattern: str, arguments: tuple[Any, ...], sizes: dict[str, Any]) -> TracedMatch:
    tensors = []
    given: list[tuple[str, Any, bool]] = []
    for argument in arguments:
        if isinstance(argument, (TracedMatch, _arrays.Match)):
            given += [(name, argument[name], True) for name in argument]
        elif argument is None:
            raise ShapeError(f"None is no tensor\n  pattern  {pattern}", "not-a-tensor")
        else:
            tensors.append(argument)
    given += [(name, size, False) for name, size in sizes.items()]
    code, tensor_count, size_names, run_names = _program(
        pattern,
        tuple((name, isinstance(size, (tuple, list)), carried) for name, size, carried in given),
    )
    if len(tensors) != tensor_count:
        raise ShapeError(f"'{pattern}' has {tensor_count} tensors", "tensor-count")

    machine = _Machine(tensors, [size for _, size, _ in given])
    for opcode, op, target, a, b, value, guard, past, subject in code:
        # What a guard has ruled out is not used, except by the step that chooses.
        if guard is not None and op != "select" and holds(machine.sizes[guard] == 0):
            machine.sizes[target] = 0
            continue
        shifted = value if past is None else value + len(machine.runs[past])
        fault = machine.step(opcode, op, target, a, b, shifted)
        if fault is not None:
            shapes = "".join(f"\n  shape    {shape}" for shape in machine.shapes)
            raise ShapeError(f"'{subject}' does not hold\n  pattern  {pattern}{shapes}", fault)
    found = {name: machine.sizes[i] for i, name in enumerate(size_names)}
    found.update({name: tuple(machine.runs[i]) for i, name in enumerate(run_names)})
    return TracedMatch(found)
