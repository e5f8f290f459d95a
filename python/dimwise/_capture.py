"""What lets torch.compile, torch.export, torch.jit.trace and jax.export see through a call.

Native code needs numbers. So each native function has a double in Python, which computes with
whatever a size is, and which only tracers ever run.
"""

from __future__ import annotations

import functools
import operator
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

from . import _arrays
from ._errors import Error

Function = TypeVar("Function", bound=Callable[..., Any])


def _follow(self: Any, /, *args: Any, **kwargs: Any) -> Any:
    return self.__wrapped__(*args, **kwargs)


_DOUBLED = _arrays.doubled_type(
    {
        "__call__": _follow,
        "__reduce__": lambda self: self.__qualname__,
        "__repr__": lambda self: repr(self.__wrapped__),
        # By this, `inspect` and `help` know a function.
        "__get__": lambda self, owner, kind=None: self,
    }
)


def doubled(native: Function, double: Callable[..., Any]) -> Function:
    """Calls `native`; but `double` if that meets a symbolic size, and under torch.compile."""
    both = _arrays.doubled(_DOUBLED, native, double)
    return cast("Function", functools.update_wrapper(both, double))


def constant(function: Function) -> Function:
    """For a function of a pattern, which torch.compile then calls instead of tracing it."""
    cached = functools.lru_cache(1024)(function)

    def unless_refused(*args: Any) -> Any:
        try:
            return cached(*args)
        except Error:
            return None

    # What torch.compiler.assume_constant_result does, without importing torch.
    unless_refused.__dict__["_dynamo_marked_constant"] = True

    def double(*args: Any) -> Any:
        result = unless_refused(*args)
        # From within the compiler, an error would come out as one of the compiler's own.
        return function(*args) if result is None else result

    return cast("Function", doubled(cached, double))


class Traced:
    """The base of what holds symbolic sizes."""


def is_symbolic(size: object) -> bool:
    torch = sys.modules.get("torch")
    if torch and isinstance(size, torch.Tensor):
        return bool(torch.jit.is_tracing())
    if torch and isinstance(size, torch.SymInt):
        return True
    jax = sys.modules.get("jax")
    return isinstance(size, Traced) or bool(jax and jax.export.is_symbolic_dim(size))


def is_recorded(size: Any) -> bool:
    """Whether it is a tensor, as torch.jit.trace makes of a size."""
    return not isinstance(size, (int, float)) and hasattr(size, "requires_grad")


def holds(claim: Any) -> bool:
    """A compiler keeps the answer as a guard. A trace is only checked, which needs no warning."""
    return bool(operator.index(claim) if is_recorded(claim) else claim)


def shape_of(x: Any) -> list[Any]:
    """Its `.shape`, or its items if it is a plain shape."""
    return list(x if isinstance(x, (list, tuple)) else x.shape)
