"""A contract, fitted to one function: where its tensors are, and the pattern for each call."""

from __future__ import annotations

import inspect
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from . import _arrays, _traced_match
from ._arrays import Match
from ._capture import constant, doubled
from ._errors import ArgumentTypeError, Error, PatternError, ShapeError
from ._paths import follow

_Sizes = dict[str, Any]
_Found = tuple[int, str, Any]
"""A tensor's position in the pattern, its path, and itself."""
_State = tuple[Match, _Sizes, tuple[tuple[str, Any], ...]]

match_all = doubled(_arrays.match, _traced_match.match)


def match_of(sizes: dict[str, Any]) -> Match:
    """A Match with these sizes. Raises what `match` would for one that is no size."""
    runs = {name for name, size in sizes.items() if isinstance(size, tuple | list)}
    pattern = ", ".join(f"[*{name}]" if name in runs else f"[{name}]" for name in sizes)
    shapes = [size if name in runs else (size,) for name, size in sizes.items()]
    return _arrays.match(pattern, tuple(shapes or [()]), sizes)


@dataclass(frozen=True)
class _Parameter:
    """Where to find an argument, which is much faster than binding a whole signature."""

    position: int
    keyword: str | None
    default: object
    is_optional: bool

    def read(self, args: tuple[Any, ...], kwargs: dict[str | None, Any]) -> Any:
        if self.position < len(args):
            return args[self.position]
        return kwargs.get(self.keyword, self.default)


def _allows_none(annotation: object) -> bool:
    # The text is searched, since an annotation may be a string that cannot be evaluated yet.
    return re.search(r"\b(None|Optional)\b", str(annotation)) is not None


def _signature(function: Callable[..., Any]) -> inspect.Signature:
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        return inspect.signature(function, annotation_format=Format.STRING)
    return inspect.signature(function)


def _names_in(pattern: str) -> dict[str, bool]:
    return _arrays.outline(pattern)[2]


@constant
def _variant(
    tensors: tuple[str, ...], conditions: tuple[str, ...], known: tuple[str, ...]
) -> tuple[str, tuple[str, ...]]:
    """The pattern of these tensors and the conditions that they suffice for, and its names."""
    text = ", ".join(tensors)
    bound = {*known, *_names_in(text)}
    kept = [c for c in conditions if _names_in(f"where {c}").keys() <= bound]
    text += " where " + " and ".join(kept) if kept else ""
    return text, tuple(_names_in(text))


class _Side:
    """One side of the `->`, which is matched without the tensors that a call leaves out."""

    def __init__(self, text: str, is_result: bool) -> None:
        tensors, conditions, self.names = _arrays.outline(text)
        if not is_result and tensors == [("", "", "", "")]:
            tensors = []
        self.conditions = tuple(conditions)
        self.roots = [label.split(".")[0] for label, *_ in tensors]
        self.paths = [tuple(label.split(".")[1:]) for label, *_ in tensors]
        self.has_paths = any(self.paths)
        self.shared = [shared for _, _, shared, _ in tensors]
        self.demands = [" ".join(filter(None, parts)) for _, *parts in tensors]
        self.labels = [
            root or ("result" if len(tensors) == 1 else f"result{position}")
            for position, root in enumerate(self.roots)
        ]
        self.tensors = tuple(
            f"{label}: {demand}" for label, demand in zip(self.labels, self.demands, strict=True)
        )

    def present(self, values: Sequence[Any], is_skipped: Sequence[bool]) -> list[_Found]:
        """The tensors to check. A field that is None is left out, as no default can allow it."""
        return [
            (position, label, tensor)
            for position, value in enumerate(values)
            if not is_skipped[position]
            for label, tensor in follow(self.labels[position], value, self.paths[position])
            if tensor is not None or label == self.labels[position]
        ]

    def spelt(self, found: list[_Found]) -> tuple[tuple[str, ...], list[Any]]:
        texts = [f"{label}: {self.demands[position]}" for position, label, _ in found]
        return tuple(texts), [tensor for _, _, tensor in found]

    def match(
        self, tensors: tuple[str, ...], values: Sequence[Any], given: _Sizes, *earlier: Match
    ) -> Match:
        # Only conditions make the pattern depend on which names are known.
        known = (*given, *(earlier[0] if earlier else ())) if self.conditions else ()
        text, names = _variant(tensors, self.conditions, known)
        sizes = {name: size for name, size in given.items() if name in names} if given else given
        # A pattern without tensors describes one scalar.
        return match_all(text, (*(values or [()]), *earlier), sizes)


class Checker:
    def __init__(self, function: Any, pattern: str, sizes: dict[str, Any]) -> None:
        if not callable(function) or isinstance(function, type):
            raise ArgumentTypeError(f"contract decorates functions, not {function!r}", "wrong-type")
        self.name = getattr(function, "__qualname__", repr(function))
        self.signature = _signature(function)
        left, arrow, right = pattern.partition("->")
        self.arguments = _Side(left, is_result=False)
        self.result = _Side(right.strip(), is_result=True) if arrow else None
        if arrow and (
            inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)
        ):
            raise PatternError(f"{self.name} is a generator, so it has no result", "bad-pattern")
        self.result_is_optional = _allows_none(self.signature.return_annotation)

        # `-> result.a: n, result.b: n` are fields of one value, and no tuple.
        roots = self.result.roots if self.result else []
        self.result_is_whole = len(roots) == 1 or set(roots) == {"result"}
        self.is_plain = not self.arguments.has_paths and not any(self.arguments.shared)

        self.tensors = [self._parameter(root) for root in self.arguments.roots]
        self.passed = {
            name: self._source(source if isinstance(source, str) else name)
            for name, source in sizes.items()
            if source is int or source is tuple or isinstance(source, str)
        }
        self.fixed = {name: size for name, size in sizes.items() if name not in self.passed}

        mentioned = self.arguments.names | (self.result.names if self.result else {})
        for name in sizes.keys() - mentioned.keys():
            raise PatternError(f"'{name}' is given, but the pattern lacks it", "unsolvable")
        known = {
            name: mentioned[name]
            if isinstance(v, str)
            else v is tuple or isinstance(v, tuple | list)
            for name, v in sizes.items()
        }
        match_of(self.fixed)
        _arrays.require_solvable(left, known)
        if self.result:
            _arrays.require_solvable(right.strip(), self.arguments.names | known)

    def _source(self, text: str) -> tuple[_Parameter, str, tuple[str, ...]]:
        root, *path = text.split(".")
        if not root or not all(step.isidentifier() or step.isdecimal() for step in path):
            raise PatternError(
                f"the contract of {self.name}: {text!r} is no path to a size, as 'self.dim' is",
                "bad-pattern",
            )
        return self._parameter(root), root, tuple(path)

    def _parameter(self, name: str) -> _Parameter:
        parameters = self.signature.parameters
        found = parameters.get(name)
        if not name:
            problem = 'give each tensor the name of its parameter, as in "x: b n"'
        elif found is None:
            problem = f"there is no parameter '{name}' among ({', '.join(parameters)})"
        elif found.kind in (found.VAR_POSITIONAL, found.VAR_KEYWORD):
            problem = f"'{name}' stands for any number of arguments; use match on each"
        else:
            return _Parameter(
                sys.maxsize if found.kind is found.KEYWORD_ONLY else list(parameters).index(name),
                None if found.kind is found.POSITIONAL_ONLY else name,
                found.default,
                found.default is None or _allows_none(found.annotation),
            )
        raise PatternError(f"the contract of {self.name}: {problem}", "bad-pattern")

    def before(self, args: tuple[Any, ...], kwargs: dict[Any, Any]) -> _State:
        side = self.arguments
        values = [parameter.read(args, kwargs) for parameter in self.tensors]
        is_plain = self.is_plain
        for value in values:
            is_plain = is_plain and value is not None
        try:
            given = self._given(args, kwargs) if self.passed else self.fixed
            if is_plain:
                return side.match(side.tensors, values, given), given, ()
            found = side.present(
                values, [v is None and self.tensors[i].is_optional for i, v in enumerate(values)]
            )
            return side.match(*side.spelt(found), given), given, self._typed(found)
        except Error as error:
            failure = error
        try:
            self.signature.bind(*args, **kwargs)
        except TypeError as error:
            # A missing argument is the first thing to put right.
            raise TypeError(f"{self.name}(): {error}") from None
        failure.add_note(f"in the arguments of {self.name}")
        raise failure

    def _given(self, args: tuple[Any, ...], kwargs: dict[Any, Any]) -> _Sizes:
        given = dict(self.fixed)
        for name, (parameter, root, path) in self.passed.items():
            value = parameter.read(args, kwargs)
            if path:
                value = follow(root, value, path)[0][1]
            if value is not None or not parameter.is_optional:
                given[name] = value
        return given

    def _typed(self, found: list[_Found]) -> tuple[tuple[str, Any], ...]:
        """For each `$T`, an argument that has it, to be matched again beside the result."""
        shared = self.arguments.shared
        typed = {shared[i]: (f"{label}: {shared[i]} ...", x) for i, label, x in found if shared[i]}
        return tuple(typed.values())

    def after(
        self, result: Any, sizes: Match, given: _Sizes, typed: tuple[tuple[str, Any], ...]
    ) -> Any:
        side = self.result
        if side is None or (result is None and self.result_is_optional):
            return result
        try:
            tensors, values = side.tensors, [result]
            if side.has_paths or len(tensors) != 1:
                tensors, values = side.spelt(side.present(*self._items(side, result)))
            if typed:
                tensors = (*[text for text, _ in typed], *tensors)
                values = [*[x for _, x in typed], *values]
            side.match(tensors, values, given, sizes)
        except Error as error:
            error.add_note(f"in the result of {self.name}")
            raise
        return result

    def _items(self, side: _Side, result: Any) -> tuple[Sequence[Any], list[bool]]:
        """What each of the result's tensors starts from, and whether it goes unchecked."""
        count = len(side.tensors)
        if self.result_is_whole:
            return [result] * count, [False] * count
        if not isinstance(result, (tuple, list)) or len(result) != count:
            length = f" of {len(result)}" if isinstance(result, (tuple, list)) else ""
            raise ShapeError(
                f"the result is a {type(result).__name__}{length}, but must be a tuple of {count}",
                "tensor-count",
            )
        return result, [
            side.demands[i] in ("...", "..") or (item is None and self.result_is_optional)
            for i, item in enumerate(result)
        ]
