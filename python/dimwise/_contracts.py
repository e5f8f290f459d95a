"""Contracts: `match`, and the decorator that applies it to a function's arguments and result."""

from __future__ import annotations

import copyreg
import functools
import inspect
import os
from collections.abc import Callable, Sequence
from typing import Any, SupportsIndex, TypeVar, cast

from ._arrays import Match
from ._checker import Checker, match_all, match_of
from ._errors import ArgumentTypeError

__all__ = ["Match", "contract", "match", "set_contract_checks"]

Function = TypeVar("Function", bound=Callable[..., Any])
Size = SupportsIndex | Sequence[int]

_is_checking = os.environ.get("DIMWISE_CONTRACTS", "").strip().lower() not in (
    "0",
    "off",
    "false",
    "no",
)


def match(pattern: str, /, *tensors: object, **sizes: Size) -> Match:
    """Checks shapes against a pattern, and names their parts: `match("b (h p) w", x, p=4)["h"]`.

    A tensor is anything with a `.shape`, or a tuple or list of sizes; it needs a `.dtype` if
    the pattern names types. An earlier Match among the tensors carries its sizes over. Keywords
    give sizes, or tuples for runs of axes such as `*batch`.

    Raises ShapeError if the shapes do not fit, and PatternError if the pattern is malformed or
    cannot be solved from what is given.
    """
    return match_all(pattern, tensors, sizes)


copyreg.pickle(Match, lambda found: (match_of, (dict(found),)))


def set_contract_checks(enabled: bool) -> None:
    """Turns every `contract` off or on. With `DIMWISE_CONTRACTS=0` they start off."""
    global _is_checking
    _is_checking = enabled


def contract(
    pattern: str, /, **sizes: Size | str | type[int] | type[tuple[Any, ...]]
) -> Callable[[Function], Function]:
    """Checks a function's arguments and result on every call, with one size for each name.

        @contract("q: b n d, k: b m d, mask: #b n m -> b n m")
        def scores(q, k, mask=None): ...

    Before `->`, each tensor has the name of a parameter. After it, if it is there, comes the
    result; several tensors stand for a tuple, in which an item written `...` may be anything. Each
    side may end with `where` and conditions. A name may go on to fields, keys and items, as in
    `batch.images` and `cache.*.0`.

    A keyword gives a size, as to `match`; `p=int` takes it from the argument `p`, `batch=tuple` a
    run of axes, and `d="self.dim"` either from a field. None is not checked where the default is
    None or the annotation allows it.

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
        checker = Checker(function, pattern, sizes)

        if inspect.iscoroutinefunction(function):

            @functools.wraps(function)
            async def awaited(*args: Any, **kwargs: Any) -> Any:
                if not _is_checking:
                    return await function(*args, **kwargs)
                state = checker.before(args, kwargs)
                return checker.after(await function(*args, **kwargs), *state)

            return awaited

        @functools.wraps(function)
        def called(*args: Any, **kwargs: Any) -> Any:
            if not _is_checking:
                return function(*args, **kwargs)
            state = checker.before(args, kwargs)
            return checker.after(function(*args, **kwargs), *state)

        return called

    return cast("Callable[[Function], Function]", decorate)
