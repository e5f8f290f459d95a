"""Contracts: `match`, and the decorator that applies it to a function's arguments and result."""

from __future__ import annotations

import copyreg
import functools
import inspect
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, SupportsIndex, TypeVar, cast

from . import _arrays
from ._arrays import Match
from ._errors import ArgumentTypeError, Error, PatternError, ShapeError

__all__ = ["Match", "contract", "match"]

Function = TypeVar("Function", bound=Callable[..., Any])
Size = SupportsIndex | Sequence[int]


def match(pattern: str, /, *tensors: object, **sizes: Size) -> Match:
    """Checks shapes against a pattern, and names their parts: `match("b (h p) w", x, p=4)["h"]`.

    A tensor is anything with a `.shape`, or a tuple or list of sizes; its `.dtype` is checked if
    the pattern names types. An earlier Match among the tensors carries its sizes over. Keywords
    give sizes, or tuples for runs of axes such as `*batch`.

    Raises ShapeError if the shapes do not fit, and PatternError if the pattern is malformed or
    cannot be solved from what is given.
    """
    return _arrays.match(pattern, tensors, sizes)


def _match_of(sizes: dict[str, Any]) -> Match:
    """A Match with these sizes. Raises what `match` would for one that is no size."""
    runs = {name for name, size in sizes.items() if isinstance(size, tuple | list)}
    pattern = ", ".join(f"[*{name}]" if name in runs else f"[{name}]" for name in sizes)
    shapes = [size if name in runs else (size,) for name, size in sizes.items()]
    return _arrays.match(pattern, tuple(shapes or [()]), sizes)


copyreg.pickle(Match, lambda found: (_match_of, (dict(found),)))


def contract(
    pattern: str, /, **sizes: Size | type[int] | type[tuple[Any, ...]]
) -> Callable[[Function], Function]:
    """Checks a function's arguments and result on every call, with one size for each name.

        @contract("q: b n d, k: b m d, mask: #b n m -> b n m")
        def scores(q, k, mask=None): ...

    Before `->`, each tensor has the name of a parameter. After it, if it is there, comes the
    result; several tensors stand for a tuple, in which an item written `...` may be anything. Each
    side may end with `where` and conditions.

    A keyword gives a size, as to `match`; `p=int` takes it from the argument `p`, and `batch=tuple`
    a run of axes. None is not checked where the default is None or the annotation allows it.

    A call raises ShapeError. Decorating raises PatternError if the pattern is malformed, cannot be
    solved, or names a parameter that the function lacks.
    """
    if not isinstance(pattern, str):
        raise ArgumentTypeError(
            f"a pattern must be a str, not {type(pattern).__name__}", "wrong-type"
        )

    def decorate(function: Any) -> Any:
        if isinstance(function, staticmethod | classmethod):
            return type(function)(decorate(function.__func__))
        checker = _Checker(function, pattern, sizes)

        if inspect.iscoroutinefunction(function):

            @functools.wraps(function)
            async def awaited(*args: Any, **kwargs: Any) -> Any:
                state = checker.before(args, kwargs)
                return checker.after(await function(*args, **kwargs), *state)

            return awaited

        @functools.wraps(function)
        def called(*args: Any, **kwargs: Any) -> Any:
            state = checker.before(args, kwargs)
            return checker.after(function(*args, **kwargs), *state)

        return called

    return cast("Callable[[Function], Function]", decorate)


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


class _Side:
    """One side of the `->`, which is matched without the tensors that a call leaves out."""

    def __init__(self, text: str, is_result: bool) -> None:
        tensors, self.conditions, self.names = _arrays.outline(text)
        if not is_result and tensors == [("", "", "")]:
            tensors = []
        self.labels = [label for label, _, _ in tensors]
        self.is_free = [not types and axes in ("...", "..") for _, types, axes in tensors]
        self.tensors = []
        for position, (label, types, axes) in enumerate(tensors):
            unnamed = "result" if len(tensors) == 1 else f"result{position}"
            self.tensors.append(" ".join(filter(None, (f"{label or unnamed}:", types, axes))))
        self.variant = functools.lru_cache(64)(self._variant)

    def _variant(self, absent: tuple[int, ...], known: tuple[str, ...]) -> tuple[str, set[str]]:
        """The pattern without those tensors and the conditions that need them, and its names."""
        text = ", ".join(part for i, part in enumerate(self.tensors) if i not in absent)
        bound = {*known, *_names_in(text)}
        kept = [c for c in self.conditions if _names_in(f"where {c}").keys() <= bound]
        text += " where " + " and ".join(kept) if kept else ""
        return text, set(_names_in(text))

    def match(
        self, values: Sequence[Any], absent: tuple[int, ...], given: dict[str, Any], *earlier: Match
    ) -> Match:
        if absent:
            values = [value for i, value in enumerate(values) if i not in absent]
        # Only conditions make the pattern depend on which names are known.
        known = (*given, *(earlier[0] if earlier else ())) if self.conditions else ()
        text, names = self.variant(absent, known)
        sizes = {name: size for name, size in given.items() if name in names} if given else given
        # A pattern without tensors describes one scalar.
        return _arrays.match(text, (*(values or [()]), *earlier), sizes)


class _Checker:
    """A contract, fitted to one function."""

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

        self.tensors = [self._parameter(label) for label in self.arguments.labels]
        self.passed = {n: self._parameter(n) for n, v in sizes.items() if v is int or v is tuple}
        self.fixed = {name: size for name, size in sizes.items() if name not in self.passed}

        known = {name: v is tuple or isinstance(v, tuple | list) for name, v in sizes.items()}
        mentioned = self.arguments.names | (self.result.names if self.result else {})
        for name in known.keys() - mentioned.keys():
            raise PatternError(f"'{name}' is given, but the pattern lacks it", "unsolvable")
        _match_of(self.fixed)
        _arrays.require_solvable(left, known)
        if self.result:
            _arrays.require_solvable(right.strip(), self.arguments.names | known)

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

    def before(self, args: tuple[Any, ...], kwargs: dict[Any, Any]) -> tuple[Match, dict[str, Any]]:
        values: list[Any] = []
        absent: tuple[int, ...] = ()
        for parameter in self.tensors:
            value = parameter.read(args, kwargs)
            if value is None and parameter.is_optional:
                absent += (len(values),)
            values.append(value)
        given = self.fixed
        for name, parameter in self.passed.items():
            value = parameter.read(args, kwargs)
            if value is not None or not parameter.is_optional:
                given = {**given, name: value}
        try:
            return self.arguments.match(values, absent, given), given
        except Error as error:
            failure = error
        try:
            self.signature.bind(*args, **kwargs)
        except TypeError as error:
            # A missing argument is the first thing to put right.
            raise TypeError(f"{self.name}(): {error}") from None
        failure.add_note(f"in the arguments of {self.name}")
        raise failure

    def after(self, result: Any, found: Match, given: dict[str, Any]) -> Any:
        side = self.result
        if side is None or (result is None and self.result_is_optional):
            return result
        try:
            if len(side.tensors) == 1:
                side.match((result,), (), given, found)
            else:
                side.match(result, self._unchecked_items(side, result), given, found)
        except Error as error:
            error.add_note(f"in the result of {self.name}")
            raise
        return result

    def _unchecked_items(self, side: _Side, result: object) -> tuple[int, ...]:
        count = len(side.tensors)
        if not isinstance(result, tuple | list) or len(result) != count:
            length = f" of {len(result)}" if isinstance(result, tuple | list) else ""
            raise ShapeError(
                f"the result is a {type(result).__name__}{length}, but must be a tuple of {count}",
                "tensor-count",
            )
        return tuple(
            i
            for i, item in enumerate(result)
            if side.is_free[i] or (item is None and self.result_is_optional)
        )
