"""The workloads of the einops benchmark, and variants of them with other sizes."""

import csv
import json
import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path


@dataclass(frozen=True)
class Workload:
    name: str
    op: str
    pattern: str
    shapes: list[list[int]]
    sizes: dict[str, int]
    dtype: str

    @property
    def kind(self) -> str:
        return self.op.partition(":")[0]

    @property
    def reduction(self) -> str:
        return self.op.partition(":")[2]

    def inputs(self) -> list[list[list[str]]]:
        """The names in each axis of each input."""
        sides = self.pattern.split("->")[0].split(",")
        return [[a.strip("()").split() for a in re.findall(r"\(.*?\)|\S+", s)] for s in sides]

    def resized(self, suffix: str, change: Callable[[int, int], int]) -> "Workload":
        """With `change(position, size)` applied to each size that follows from the shapes."""
        sizes = dict(self.sizes)
        for axes, shape in zip(self.inputs(), self.shapes, strict=True):
            for names, size in zip(axes, shape, strict=True):
                given = math.prod(self.sizes.get(name, 1) for name in names)
                for name in names:
                    sizes.setdefault(name, change(len(sizes) - len(self.sizes), size // given))
        shapes = [[math.prod(sizes[n] for n in names) for names in axes] for axes in self.inputs()]
        return replace(self, name=f"{self.name}{suffix}", shapes=shapes)


def read_workloads(path: Path) -> list[Workload]:
    with path.open(newline="") as file:
        rows = list(csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE))[1:]
    return [Workload(r[0], r[1], r[2], json.loads(r[3]), json.loads(r[4]), r[5]) for r in rows]


def with_other_batch(workload: Workload) -> Workload:
    return workload.resized("/batch", lambda at, size: size if at else max(size * 5 // 8, 2))


def with_odd_sizes(workload: Workload) -> Workload:
    return workload.resized("/odd", lambda _, size: size - 1 if size % 2 == 0 else size)
