"""Seeded random calls of einops' functions, and the comparison of ours with einops itself."""

import math
import random
from dataclasses import dataclass, field, replace

import dimwise
import numpy as np

import einops

REDUCTIONS = ["sum", "mean", "min", "max", "prod", "any", "all"]


@dataclass
class Call:
    function: str
    pattern: str
    shapes: list
    sizes: dict = field(default_factory=dict)
    reduction: tuple = ()
    is_list: bool = False

    def run(self, module, arrays):
        function = getattr(module, self.function)
        if self.function == "einsum":
            return function(*arrays, self.pattern)
        if self.function == "pack":
            return function(arrays, self.pattern)[0]
        tensor = list(arrays) if self.is_list else arrays[0]
        return function(tensor, self.pattern, *self.reduction, **self.sizes)


def grouped(draw, names, may_group_ellipsis):
    groups = []
    for name in names:
        is_free = may_group_ellipsis or "..." not in (name, *(groups[-1] if groups else ()))
        if groups and is_free and draw.random() < 0.35:
            groups[-1].append(name)
        else:
            groups.append([name])
    if draw.random() < 0.2:
        groups.insert(draw.randint(0, len(groups)), draw.choice([[], ["1"]]))
    return groups


def text_of(groups):
    return " ".join(g[0] if len(g) == 1 else f"({' '.join(g)})" for g in groups)


def random_transform(draw, function):
    size = {name: draw.randint(1, 4) for name in "abcdexy"} | {"1": 1}
    left = draw.sample("abcde", draw.randint(0, 5)) + ["..."] * (draw.random() < 0.3)
    draw.shuffle(left)
    right = [name for name in left if function != "reduce" or draw.random() < 0.6]
    added = draw.sample("xy", draw.randint(0, 2)) if function == "repeat" else []
    right += added
    if draw.random() < 0.7:
        draw.shuffle(right)
    groups = grouped(draw, left, False)
    shape, sizes = [], {name: size[name] for name in added}
    for group in groups:
        if group == ["..."]:
            shape += [draw.randint(1, 3) for _ in range(draw.randint(0, 2))]
        else:
            shape.append(math.prod(size[name] for name in group))
            sizes |= {name: size[name] for name in draw.sample(group, max(len(group) - 1, 0))}
    pattern = f"{text_of(groups)} -> {text_of(grouped(draw, right, True))}"
    reduction = (draw.choice(REDUCTIONS),) if function == "reduce" else ()
    if shape and draw.random() < 0.2:
        return Call(function, pattern, [shape[1:]] * shape[0], sizes, reduction, is_list=True)
    return Call(function, pattern, [shape], sizes, reduction)


def random_einsum(draw):
    size = {name: draw.randint(1, 4) for name in "abcd"}
    terms = [draw.choices("abcd", k=draw.randint(0, 3)) for _ in range(draw.randint(1, 3))]
    used = sorted({name for term in terms for name in term})
    result = draw.sample(used, draw.randint(0, len(used)))
    run, lead = (["..."], [2]) if draw.random() < 0.2 else ([], [])
    pattern = ", ".join(" ".join(run + term) for term in terms) + " -> " + " ".join(run + result)
    return Call("einsum", pattern, [lead + [size[name] for name in term] for term in terms])


def random_pack(draw):
    def some_sizes():
        return [draw.randint(1, 3) for _ in range(draw.randint(0, 2))]

    before, after = some_sizes(), some_sizes()
    pattern = " ".join([*"ab"[: len(before)], "*", *"cd"[: len(after)]])
    return Call("pack", pattern, [before + some_sizes() + after for _ in range(draw.randint(1, 3))])


def random_calls(function, count):
    """Each call comes with the generator that made it, for drawing its arrays."""
    for seed in range(count):
        draw = random.Random(f"{function} {seed}")
        maker = {"einsum": random_einsum, "pack": random_pack}.get(function)
        yield (maker(draw) if maker else random_transform(draw, function)), draw


def values(draw, shape, dtype):
    """Sums and products of these are exact, so their order does not matter."""
    numbers = np.array(draw.choices([0, 1, 1, 1, 2, -1, -1], k=math.prod(shape))).reshape(shape)
    return numbers.astype(dtype)


def relaid(draw, x, may_reverse=True):
    """The same elements with the axes in another order, with gaps, and perhaps backwards."""
    if x.ndim == 0 or draw.random() < 0.3:
        return x
    order = draw.sample(range(x.ndim), x.ndim)
    steps = [draw.choice([1, 1, 2, -1 if may_reverse else 1]) for _ in order]
    room = np.zeros([x.shape[a] * abs(step) for a, step in zip(order, steps, strict=True)], x.dtype)
    view = room[tuple(slice(None, None, step) for step in steps)].transpose(np.argsort(order))
    view[...] = x
    return view


def mean(x, axes):
    is_torch_integer = hasattr(x, "is_complex") and not x.is_complex()
    return (x.double() if is_torch_integer else x).mean(axes)


def both(call, arrays):
    """Our result and einops'. That takes the mean of only some types, and we take any."""
    try:
        expected = call.run(einops, arrays)
    except NotImplementedError:
        expected = replace(call, reduction=(mean,)).run(einops, arrays)
    return call.run(dimwise, arrays), expected
