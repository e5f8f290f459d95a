"""einops' layers for PyTorch. They can be scripted, traced, compiled, exported and pickled."""

# TorchScript reads annotations, so this file cannot postpone them.
import math
from typing import Any

import torch

from .. import _steps
from .._einops import rearrange, reduce
from .._errors import PatternError
from .._operators import REDUCE, no_such_reduction
from .._traced_einops import Groups, Layout

__all__ = ["EinMix", "Rearrange", "Reduce"]


def _scripted(
    x: torch.Tensor,
    pattern: str,
    tensors: list[list[list[int]]],
    given: dict[int, int],
    axis_count: int,
    reduction: str,
) -> torch.Tensor:
    shape = x.size()
    run_length = max(len(shape) - len(tensors[0]) + 1, 0)
    run = [axis_count + i for i in range(run_length)]
    left, right = _steps.spelt_out(tensors[0], run), _steps.spelt_out(tensors[1], run)
    sizes = given.copy()
    if len(left) == len(shape):
        _steps.solve(shape, left, sizes)
    if len(left) != len(shape) or _steps.sizes_of(left, sizes) != shape:
        raise ValueError(f'the shape {shape} does not fit "{pattern}"')
    split, permutation, reduced, _, _ = _steps.plan(left, right, sizes)
    x = x.reshape(split).permute(permutation)
    if reduced > 0:
        x = _reduced(x.flatten(-reduced), reduction)
    return x.reshape(_steps.sizes_of(right, sizes))


def _reduced(x: torch.Tensor, reduction: str) -> torch.Tensor:
    if reduction == "sum":
        return x.sum(-1)
    if reduction == "mean":
        return x.mean(-1) if x.is_floating_point() or x.is_complex() else x.double().mean(-1)
    if reduction == "min":
        return x.amin(-1)
    if reduction == "max":
        return x.amax(-1)
    if reduction == "prod":
        return x.prod(-1)
    if reduction == "any":
        return x.any(-1)
    if reduction == "all":
        return x.all(-1)
    raise ValueError("only a named reduction can be scripted")


class _Transform(torch.nn.Module):  # type: ignore[misc]
    _tensors: list[list[list[int]]]
    _given: dict[int, int]

    def __init__(self, pattern: str, reduction: Any, axes_lengths: dict[str, Any]) -> None:
        super().__init__()
        self.pattern = pattern
        self.reduction = reduction
        self.axes_lengths = axes_lengths
        self._parse()

    def _parse(self) -> None:
        operation = "rearrange" if self.reduction is None else "sum"
        layout = Layout(operation, self.pattern, self.axes_lengths)
        self._tensors = layout.tensors
        self._given = {axis: int(size) for axis, size in layout.sizes.items()}
        self._axis_count = len(layout.names)
        self._named_reduction = self.reduction if isinstance(self.reduction, str) else ""

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        if torch.jit.is_scripting():
            return _scripted(
                input,
                self.pattern,
                self._tensors,
                self._given,
                self._axis_count,
                self._named_reduction,
            )
        else:
            return self._called(input)

    @torch.jit.unused  # type: ignore[untyped-decorator]
    def _called(self, x: torch.Tensor) -> torch.Tensor:
        if self.reduction is None:
            return rearrange(x, self.pattern, **self.axes_lengths)
        return reduce(x, self.pattern, self.reduction, **self.axes_lengths)

    def extra_repr(self) -> str:
        arguments = [self.pattern] if self.reduction is None else [self.pattern, self.reduction]
        sizes = [f"{name}={size}" for name, size in self.axes_lengths.items()]
        return ", ".join([*map(repr, arguments), *sizes])

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        # Another release may have stored it, and number the axes in another way.
        self._parse()


class Rearrange(_Transform):
    """`rearrange` as a layer: `Rearrange("b c h w -> b (c h w)")`."""

    _tensors: list[list[list[int]]]
    _given: dict[int, int]

    def __init__(self, pattern: str, **axes_lengths: int) -> None:
        super().__init__(pattern, None, axes_lengths)


class Reduce(_Transform):
    """`reduce` as a layer: `Reduce("b c (h 2) (w 2) -> b c h w", "max")`."""

    _tensors: list[list[list[int]]]
    _given: dict[int, int]

    def __init__(self, pattern: str, reduction: Any, **axes_lengths: int) -> None:
        if not callable(reduction) and reduction not in REDUCE:
            raise no_such_reduction(reduction)
        super().__init__(pattern, reduction, axes_lengths)


class EinMix(torch.nn.Module):  # type: ignore[misc]
    """A linear layer over named axes: `EinMix("b t c -> b t d", "c d", "d", c=64, d=32)`.

    It is an einsum of the input with a weight of `weight_shape`, plus a bias of `bias_shape`. Its
    parameters have the shapes that einops gives them, so state dicts carry over.
    """

    def __init__(
        self, pattern: str, weight_shape: str, bias_shape: str | None = None, **axes_lengths: int
    ) -> None:
        super().__init__()
        self.pattern = pattern
        self.weight_shape = weight_shape
        self.bias_shape = bias_shape
        self.axes_lengths = axes_lengths

        left, arrow, right = pattern.partition("->")
        layout = Layout("einsum", f"{left}, {weight_shape} {arrow}{right}", axes_lengths)
        if len(layout.tensors) != 3:
            raise self._mistake("it takes one input and one weight")
        before, weight, after = layout.tensors
        inputs, outputs = _steps.flat(before), _steps.flat(after)
        weights = self._parameter_axes(layout, weight, "the weight")
        if not set(weights) <= {*inputs, *outputs}:
            raise self._mistake("the weight has an axis that is on neither side")

        self.einsum_pattern = layout.subscripts(layout.tensors)
        self.split = self.join = None
        if _steps.regroups(before) or set(inputs) & layout.sizes.keys() - set(weights):
            named = {_word(layout, a): layout.sizes[a] for a in inputs if a in layout.sizes}
            self.split = _regrouping(layout, before, [[axis] for axis in inputs], named)
        if _steps.regroups(after) or -2 in outputs:
            self.join = _regrouping(layout, [[max(a, -1)] for a in outputs], after, {})

        # Uniform values within these bounds keep the variance, as einops' do.
        fan_in = math.prod(layout.sizes[axis] for axis in weights if axis not in outputs)
        self.weight = _uniform([layout.sizes[axis] for axis in weights], math.sqrt(3 / fan_in))
        self.bias = None
        if bias_shape is not None:
            self.bias = _uniform(self._bias_sizes(layout, outputs), math.sqrt(1 / fan_in))

    def _mistake(self, problem: str) -> PatternError:
        return PatternError(f'EinMix "{self.pattern}": {problem}', "bad-pattern")

    def _parameter_axes(self, layout: Layout, groups: Groups, owner: str) -> list[int]:
        axes = _steps.flat(groups)
        if _steps.regroups(groups) or -1 in axes:
            raise self._mistake(f"{owner} takes only names")
        for axis in axes:
            if axis not in layout.sizes:
                raise self._mistake(f"give the size of '{layout.names[axis]}', as {owner} has it")
        return axes

    def _bias_sizes(self, layout: Layout, outputs: list[int]) -> list[int]:
        own = Layout("parse_shape", self.bias_shape or "", {})
        numbers = {layout.names[axis]: axis for axis in outputs if axis >= 0}
        if not set(own.names) <= numbers.keys() - {""}:
            raise self._mistake("the bias takes only names that the result has")
        groups = [[numbers[own.names[axis]] for axis in group] for group in own.tensors[0]]
        axes = self._parameter_axes(layout, groups, "the bias")
        runs = [position for position, axis in enumerate(outputs) if axis < 0]
        if runs and set(outputs[: runs[0]]) & set(axes):
            raise self._mistake("the bias's axes must follow '...' in the result")
        return [layout.sizes[axis] if axis in axes else 1 for axis in outputs if axis >= 0]

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        x = input if self.split is None else self.split(input)
        x = torch.einsum(self.einsum_pattern, x, self.weight)
        if self.bias is not None:
            x = x + self.bias
        return x if self.join is None else self.join(x)

    def extra_repr(self) -> str:
        shapes = [self.pattern, self.weight_shape, self.bias_shape]
        sizes = [f"{name}={size}" for name, size in self.axes_lengths.items()]
        return ", ".join([*(repr(shape) for shape in shapes if shape is not None), *sizes])


def _uniform(shape: list[int], bound: float) -> Any:
    return torch.nn.Parameter(torch.empty(shape).uniform_(-bound, bound))


def _word(layout: Layout, axis: int) -> str:
    return "..." if axis < 0 else layout.names[axis] or f"unnamed{axis}"


def _regrouping(layout: Layout, left: Groups, right: Groups, sizes: dict[str, int]) -> Rearrange:
    def side(groups: Groups) -> str:
        words = [" ".join(_word(layout, axis) for axis in group) for group in groups]
        return " ".join(
            word if len(group) == 1 and group != [-2] else f"({word})"
            for word, group in zip(words, groups, strict=True)
        )

    return Rearrange(f"{side(left)} -> {side(right)}", **sizes)
