"""Plans a rearrangement in the part of Python that TorchScript compiles, for sizes of any kind.

A tensor is a list of groups, each the numbers of the axes that it joins. -1 stands for `...` or
`*`, and -2 for `...` in parentheses.
"""


def product(sizes: list[int]) -> int:
    if len(sizes) == 0:
        return 1
    result = sizes[0]
    for size in sizes[1:]:
        # In a trace a size is a tensor, which `*=` would change.
        result = result * size
    return result


def spelt_out(groups: list[list[int]], run: list[int]) -> list[list[int]]:
    """With these axes in the place of `...`."""
    result: list[list[int]] = []
    for group in groups:
        if group == [-1]:
            result.extend([[axis] for axis in run])
        else:
            axes: list[int] = []
            for axis in group:
                axes.extend(run if axis < 0 else [axis])
            result.append(axes)
    return result


def sizes_of(groups: list[list[int]], sizes: dict[int, int]) -> list[int]:
    result: list[int] = []
    for group in groups:
        factors = [sizes[axis] for axis in group]
        result.append(product(factors))
    return result


def solve(shape: list[int], groups: list[list[int]], sizes: dict[int, int]) -> None:
    """Adds to `sizes` each axis that is the only unknown one of its group."""
    for position, group in enumerate(groups):
        known: list[int] = []
        unknown: list[int] = []
        for axis in group:
            if axis in sizes:
                known.append(sizes[axis])
            else:
                unknown.append(axis)
        if len(unknown) == 1:
            length = shape[position]
            sizes[unknown[0]] = length // product(known) if len(known) > 0 else length


def flat(groups: list[list[int]]) -> list[int]:
    axes: list[int] = []
    for group in groups:
        axes.extend(group)
    return axes


def plan(
    left: list[list[int]], right: list[list[int]], sizes: dict[int, int]
) -> tuple[list[int], list[int], int, list[int], list[int]]:
    """The split shape, the permutation, how many of the last axes are then reduced, and the shape
    with new axes of size 1 and with them repeated. Both sides are spelt out."""
    before, after = flat(left), flat(right)
    permutation: list[int] = []
    unsqueezed: list[int] = []
    for axis in after:
        unsqueezed.append(sizes[axis] if axis in before else 1)
        if axis in before:
            permutation.append(before.index(axis))
    kept = len(permutation)
    for position, axis in enumerate(before):
        if axis not in after:
            permutation.append(position)
    split = [sizes[axis] for axis in before]
    return split, permutation, len(before) - kept, unsqueezed, [sizes[axis] for axis in after]


def regroups(groups: list[list[int]]) -> bool:
    return any(len(group) != 1 for group in groups)
