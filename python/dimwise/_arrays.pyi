"""The native half of contracts and einops. Only Match and DLArray are public."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeAlias, final

from ._libraries import Library

_Shape: TypeAlias = tuple[int, ...]
_Sizes: TypeAlias = dict[str, Any]
_PackPlan: TypeAlias = tuple[int, list[tuple[_Shape, _Shape, int]]]

@final
class Match(Mapping[str, Any]):
    """The sizes that `match` found or was given, as a read-only mapping.

    A size is an int, and a run of axes a tuple. Pass it to a later `match` to carry them over.
    """

    def __getitem__(self, name: str, /) -> Any: ...
    def __iter__(self) -> Iterator[str]: ...
    def __len__(self) -> int: ...
    def __bool__(self) -> bool: ...

@final
class DLArray:
    """The result for an array that offers only DLPack.

    Pass it to any library's `from_dlpack`, which shares its memory.
    """

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def strides(self) -> tuple[int, ...]:
        """In elements."""
    @property
    def dtype(self) -> str:
        """NumPy's name for the element type, or "unknown"."""
    def __dlpack__(self, **options: Any) -> Any: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...
    def __array__(self, *arguments: Any, **options: Any) -> Any: ...

@final
class Operator:
    """One operation or reduction, with the patterns that it has seen."""

    def __init__(self, name: str, /) -> None: ...

# Those that take a library run the kernels, on NumPy's arrays if it is None. They give None, or
# False, for arrays that are left to the library's own methods.
def apply(
    operator: Operator, x: object, pattern: str, sizes: _Sizes, library: Library | None, /
) -> Any: ...
def apply_into(
    operator: Operator,
    out: object,
    x: object,
    pattern: str,
    sizes: _Sizes,
    library: Library | None,
    /,
) -> bool: ...
def convert_into(
    operator: Operator,
    out: object,
    x: object,
    pattern: str,
    sizes: _Sizes,
    library: Library | None,
    along_scale_bias: tuple[str, tuple[float, ...], tuple[float, ...]],
    /,
) -> bool: ...
def einsum(
    operator: Operator, xs: tuple[object, ...], pattern: str, library: Library | None, /
) -> Any: ...
def pack(
    operator: Operator, xs: tuple[object, ...], pattern: str, library: Library | None, /
) -> tuple[Any, list[_Shape]] | None: ...
def unpack(
    operator: Operator,
    x: object,
    shapes: Iterable[Iterable[int]],
    pattern: str,
    library: Library | None,
    /,
) -> list[Any] | None: ...
def parse_shape(operator: Operator, x: object, pattern: str, /) -> dict[str, int]: ...
def plan(
    operator: Operator, x: object, pattern: str, sizes: _Sizes, /
) -> tuple[_Shape | None, _Shape | None, int, _Shape | None, _Shape | None, _Shape | None]:
    """The split shape, the permutation, how many of the last axes are reduced, the shape with
    new axes of size 1, that with them repeated, and the result's. None skips a step."""

def plan_einsum(
    operator: Operator, xs: tuple[object, ...], pattern: str, /
) -> tuple[list[_Shape], str, _Shape, bool]:
    """The operands' shapes, the subscripts, the result's shape, and whether it sums."""

def describe(
    operator: Operator, pattern: str, given: tuple[str, ...], /
) -> tuple[list[tuple[str, int]], list[list[list[int]]]]:
    """Each axis's name and size or -1; and for each axis of each tensor, the axes that it joins."""

def plan_pack(operator: Operator, xs: tuple[object, ...], pattern: str, /) -> _PackPlan:
    """The packed axis, and for each piece the shape to give it, its packed shape and length."""

def plan_unpack(
    operator: Operator, x: object, shapes: Iterable[Iterable[int]], pattern: str, /
) -> _PackPlan: ...
def shortcut(operator: Operator, function: Callable[..., Any], /) -> Callable[..., Any]:
    """A native `rearrange`, which calls the function for all but plain NumPy arrays."""

def match(pattern: str, tensors: tuple[object, ...], sizes: _Sizes, /) -> Match: ...
def outline(pattern: str, /) -> tuple[list[tuple[str, str, str, str]], list[str], dict[str, bool]]:
    """Each tensor's name, types, `$T` and axes; the conditions; and whether each name is a run."""

def program(
    pattern: str, givens: tuple[tuple[str, bool, bool], ...], /
) -> tuple[tuple[tuple[Any, ...], ...], int, tuple[str, ...], tuple[str, ...]]:
    """The instructions, the number of tensors, and the names of the sizes and of the runs. A given
    is a name, whether it is a run, and whether it comes from an earlier match."""

def doubled_type(methods: dict[str, Any], /) -> type: ...
def doubled(kind: type, native: Callable[..., Any], stand_in: Callable[..., Any], /) -> Any: ...
def require_solvable(pattern: str, known: dict[str, bool], /) -> None: ...
def thread_limit() -> int: ...
def set_thread_limit(count: int, /) -> None: ...
