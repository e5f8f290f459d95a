"""Evaluates the formulas of a report with Python's own arithmetic, independently of dimwise."""

import ast
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from types import CodeType

import numpy as np

Number = int | float | Fraction
Sizes = Mapping[str, int]


class MalformedError(Exception):
    """The text is not in the formula language."""


class UndefinedError(Exception):
    """The formula has no value at these sizes, as after a division by zero."""


def _round_to_float32(x: Number) -> Fraction:
    with np.errstate(over="ignore"):
        return Fraction(float(np.float32(float(x))))


_FUNCTIONS: dict[str, Callable[..., Number]] = {
    "abs": abs,
    "broadcast": lambda a, b: b if a == 1 else a,
    "ceil": math.ceil,
    "f32": _round_to_float32,
    "f64": lambda x: Fraction(float(x)),
    "floor": math.floor,
    "max": max,
    "min": min,
    "sqrt": math.sqrt,
    "trunc": math.trunc,
}
_EXACT = "<exact>"  # No symbol can have this name.
_GLOBALS: dict[str, object] = {"__builtins__": {}, _EXACT: Fraction, **_FUNCTIONS}

_STRUCTURE = (ast.Expression, ast.Load, ast.Tuple, ast.Name, ast.IfExp)
_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow, ast.USub)
_LOGIC = (ast.BoolOp, ast.boolop, ast.Not, ast.Compare, ast.cmpop)


def _belongs(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        return isinstance(node.func, ast.Name) and node.func.id in _FUNCTIONS
    if isinstance(node, ast.Constant):
        return isinstance(node.value, int | float)
    return isinstance(node, (ast.BinOp, ast.UnaryOp, *_STRUCTURE, *_ARITHMETIC, *_LOGIC))


@dataclass(frozen=True)
class _Compiled:
    code: CodeType
    names: frozenset[str]


@lru_cache(maxsize=1 << 14)
def _compile(text: str) -> _Compiled:
    try:
        tree = ast.parse(text, mode="eval")
    except SyntaxError as error:
        raise MalformedError(f"{text!r} is not a formula") from error
    nodes = list(ast.walk(tree))
    if not all(map(_belongs, nodes)):
        raise MalformedError(f"{text!r} is not a formula")
    for node in nodes:
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
            node.left = ast.Call(ast.Name(_EXACT, ast.Load()), [node.left], [])
    names = {node.id for node in nodes if isinstance(node, ast.Name)} - _FUNCTIONS.keys()
    code = compile(ast.fix_missing_locations(tree), "<formula>", "eval")
    return _Compiled(code, frozenset(names))


class Formulas:
    """The formulas of one report, which share the shorthands under its `where`."""

    def __init__(self, shorthands: Mapping[str, str]) -> None:
        self._shorthands = shorthands
        self._symbols: dict[str, frozenset[str]] = {}

    def symbols(self, formula: int | str) -> frozenset[str]:
        """The symbols that the formula reads, directly or through shorthands."""
        if isinstance(formula, int):
            return frozenset()
        if formula not in self._symbols:
            found: set[str] = set()
            for name in _compile(formula).names:
                found |= (
                    self.symbols(self._shorthands[name]) if name in self._shorthands else {name}
                )
            self._symbols[formula] = frozenset(found)
        return self._symbols[formula]

    def evaluate(self, formula: int | str, sizes: Sizes) -> Number:
        if isinstance(formula, int):
            return formula
        try:
            return _Scope(self._shorthands, sizes).evaluate(formula)
        except NameError as error:
            raise MalformedError(f"{formula!r} reads {error.name!r}, which has no size") from error
        except TypeError as error:
            raise MalformedError(f"{formula!r}: {error}") from error
        except (ArithmeticError, ValueError) as error:
            raise UndefinedError(f"{formula!r}: {error}") from error


class _Scope(dict[str, Number]):
    """Evaluates a shorthand only when it is read, since it may be undefined in an unused arm."""

    def __init__(self, shorthands: Mapping[str, str], sizes: Sizes) -> None:
        super().__init__(sizes)
        self._shorthands = shorthands

    def __missing__(self, name: str) -> Number:
        self[name] = self.evaluate(self._shorthands[name])
        return self[name]

    def evaluate(self, formula: str) -> Number:
        # `_compile` lets through nothing but arithmetic and calls of `_FUNCTIONS`.
        result: Number = eval(_compile(formula).code, _GLOBALS, self)
        return result
